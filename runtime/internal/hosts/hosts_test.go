package hosts

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/runtime/internal/device"
)

// show writes hosts as a machines file would.
func show(hosts []Host) string {
	var lines []string
	for _, h := range hosts {
		h.Spelling = h.Name
		line := h.Target()
		if h.Counted {
			line += fmt.Sprint(" slots=", h.Slots)
		}
		if h.Instances > 0 {
			line += fmt.Sprint(" instances=", h.Instances)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var files = map[string]string{
	"localhost\nlocalhost":                           "localhost slots=2",
	"w.1.test\nw.2.test\n":                           "w.1.test\nw.2.test",
	"a:4\nb slots=2 max_slots=8\nc max-slots=3\na":   "a slots=5\nb slots=2\nc slots=3",
	"# list\n\n\tNode1 \t SLOTS = 2 # two\nnode1#\n": "node1 slots=3",
	"a : 4\nb: 2\nc\u00a0slots=1":                    "a slots=4\nb slots=2\nc slots=1",
	"me@a:2 Instances=2\nme@A\nb user=you":           "me@a slots=3 instances=2\nyou@b",
	"10.0.0.1:2\nFD00::1\n[fd00:0::1]:3\nme@[::1]":   "10.0.0.1 slots=2\nfd00::1 slots=4\nme@::1",
	"fe80::1%eth0 slots=2\nfd00:: slots=1":           "fe80::1%eth0 slots=2\nfd00:: slots=1",
}

func utf16Of(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestParse(t *testing.T) {
	for text, want := range files {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for _, saved := range []string{
			text, crlf, strings.ReplaceAll(text, "\n", "\r"), "\ufeff" + crlf, text + "\r\n\x1a",
			utf16Of("\ufeff"+crlf, binary.LittleEndian), utf16Of("\ufeff"+text, binary.BigEndian),
			utf16Of(text, binary.LittleEndian), utf16Of(text, binary.BigEndian),
		} {
			if hosts, err := Parse([]byte(saved)); err != nil || show(hosts) != want {
				t.Errorf("%q gives %q, %v; want %q", saved, show(hosts), err, want)
			}
		}
	}
}

func TestParseNamesTheBadLine(t *testing.T) {
	for line, want := range map[string]string{
		"b:0": "slots must be", "b:": "slots must be", "b slots=-1": "slots must be", "b:99999999999999999999": "slots must be",
		"b:2 slots=3": "given twice", "b instances=x": "instances must be", "a instances=3": "had instances=2 before",
		"b 4": `"4" is unknown`, "b c": "a line has one host", "you@a": "one user",
		"-oProxyCommand=x": "not a host name", "-l@b": "not a user name", "b;c": "not a host name", "$(b)": "not a host name",
		"10.0.0.256": "not a host name", "[::1": "in brackets", "b:1:2": "not a host name", "fe80::1%$x": "not a host name",
	} {
		_, err := Parse([]byte("a instances=2\r\n\r\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", line, err, want)
		}
	}
	if _, err := Parse([]byte("# nothing\n")); err == nil {
		t.Error("a file without hosts is accepted")
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		hosts, err := Parse(data)
		if err != nil {
			return
		}
		for _, h := range hosts {
			if h.Slots < 1 || h.Target()[0] == '-' || strings.ContainsAny(h.Target(), " \n\x00;$'\"`") {
				t.Fatalf("accepted %+v", h)
			}
		}
		if again, err := Parse([]byte(show(hosts))); Slots(hosts) <= 1<<24 && (err != nil || show(again) != show(hosts)) {
			t.Fatalf("%q reads back as %q, %v", show(hosts), show(again), err)
		}
	})
}

func TestSlurm(t *testing.T) {
	for input, want := range map[[2]string]string{
		{"a[08-10,7],b", "2(x4),1"}: "a08 slots=2\na09 slots=2\na10 slots=2\na7 slots=2\nb slots=1",
		{"r[1-2]n[1,3]", ""}:        "r1n1\nr1n3\nr2n1\nr2n3",
		{"a[1-2]", "4"}:             "there are 2 nodes and 1 counts",
		{"a[1-2", ""}:               "a bracket is not closed",
		{"a[0-999999999]", ""}:      `"0-999999999" is not a range of at most 1048576 nodes`,
		{"a", "1(x99999999999999)"}: `a repeat must be a whole number from 1 to 16777216, not "99999999999999"`,
	} {
		hosts, err := parseSlurm(input[0], input[1])
		got := show(hosts)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", input, got, want)
		}
	}
}

func FuzzSlurm(f *testing.F) {
	f.Add("a[08-10,7],b", "2(x4),1")
	f.Fuzz(func(t *testing.T, nodes, counts string) {
		hosts, _ := parseSlurm(nodes, counts)
		if slices.ContainsFunc(hosts, func(h Host) bool { return h.Slots < 1 || h.Target()[0] == '-' }) {
			t.Fatalf("accepted %+v", hosts)
		}
	})
}

func ranksOf(p *Plan) []int {
	var ranks []int
	for _, n := range p.Nodes {
		ranks = append(ranks, p.Starts[n.First+n.Count]-p.Starts[n.First])
	}
	return ranks
}

var hybrid = device.Choice{Device: device.Hybrid}

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		list  string
		np    int
		want  []int
		warns bool
	}{
		{"a,b,c,d", 10, []int{3, 3, 2, 2}, false},
		{"a,b,c,d", 2, []int{1, 1}, false},
		{"a:4,b:4,c", 6, []int{4, 2}, false},
		{"a,b,a", 3, []int{2, 1}, false},
		{"a:4,b:2", 12, []int{8, 4}, true},
		{"a:1,b:8", 10, []int{1, 9}, true},
		{"a:2,b:2,c:2", 8, []int{3, 3, 2}, true},
	} {
		hosts, err := ParseList(c.list)
		if err != nil {
			t.Fatal(err)
		}
		p, err := Place(hosts, c.np, hybrid, 0)
		if err != nil || !reflect.DeepEqual(ranksOf(p), c.want) || (p.Warning != "") != c.warns {
			t.Errorf("%d on %s: %+v, %v; want %v", c.np, c.list, p, err, c.want)
		}
	}
}

func TestPlaceIsCompleteAndProportional(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var hosts []Host
		for _, slots := range rapid.SliceOfN(rapid.IntRange(1, 40), 1, 12).Draw(t, "slots") {
			hosts = append(hosts, Host{Slots: slots, Counted: true})
		}
		np, instances, slots := rapid.IntRange(1, 2000).Draw(t, "np"), rapid.IntRange(1, 5).Draw(t, "instances"), Slots(hosts)
		p, err := Place(hosts, np, hybrid, instances)
		if err != nil || p.Starts[len(p.Starts)-1] != np || len(slices.Compact(slices.Clone(p.Starts))) != len(p.Starts) {
			t.Fatalf("%+v, %v", p, err)
		}
		for i, ranks := range ranksOf(p) {
			excess := ranks*slots - np*hosts[i].Slots
			if np <= slots && ranks > hosts[i].Slots || np > slots && max(excess, -excess) >= slots || p.Nodes[i].Count != min(instances, ranks) {
				t.Fatalf("host %d has %d ranks in %+v", i, ranks, p)
			}
		}
	})
}
