package machines

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/mpjgo/mpj/runtime/internal/device"
	placement "github.com/mpjgo/mpj/runtime/internal/hosts"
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
		if h.MaxSlots > 0 {
			line += fmt.Sprint(" max_slots=", h.MaxSlots)
		}
		if h.Port > 0 {
			line += fmt.Sprint(" port=", h.Port)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

var files = map[string]string{
	"localhost\nlocalhost":                           "localhost slots=2",
	"w.1.test\nw.2.test\n":                           "w.1.test\nw.2.test",
	"a:4\nb slots=2 max_slots=8\nc max-slots=3\na":   "a slots=5\nb slots=2 max_slots=8\nc slots=3 max_slots=3",
	"# list\n\n\tNode1 \t SLOTS = 2 # two\nnode1#\n": "node1 slots=3",
	"a : 4\nb: 2\nc\u00a0slots=1":                    "a slots=4\nb slots=2\nc slots=1",
	"me@a:2 Instances=2\nme@A\nb user=you":           "me@a slots=3 instances=2\nyou@b",
	"10.0.0.1:2\nFD00::1\n[fd00:0::1]:3\nme@[::1]":   "10.0.0.1 slots=2\nfd00::1 slots=4\nme@::1",
	"fe80::1%eth0 slots=2\nfd00:: slots=1":           "fe80::1%eth0 slots=2\nfd00:: slots=1",
	"rank\nrank slots=2\n17":                         "rank slots=3\n17",

	// Open MPI's.
	"a port=2222 user_name=me\nb user-name=you cpu=2 slots_max=4\nc count-max=3": "me@a port=2222\nyou@b slots=2 max_slots=4\nc slots=3 max_slots=3",
	"// c\na // d\n/* e\nf # */ b /* g */\n# /*\nc/**/":                          "a\nb\nc",
	"^me@b\na\nb:2\nc.test\nd\ne.one\n^c\n^d.test\n^e.two":                       "a\ne.one",
	"head slots=0\na\nb:0":      "a",
	"+n2 slots=1\n+e:1\nN1\n+E": "n2 slots=1\nn0 slots=4\nn1\nn3 slots=4",
	"^n1\n^n2":                  "n0 slots=4\nn3 slots=4",
	// SGE's and LSF's.
	"a.test 4 all.q@a.test UNDEFINED\nb 2 all.q@b <NULL>\nb 1 long.q@b 0,0:0,1": "a.test slots=4\nb slots=3",
	"a 4 b 2\nc 1\nd 2 instances=2":                                             "a slots=4\nb slots=2\nc slots=1\nd slots=2 instances=2",
}

var allocation, _ = parseSlurm("n[0-3]", "4(x4)")

func TestWhatIsIgnoredIsSaidOnce(t *testing.T) {
	for text, want := range map[string][2]string{
		"a:2 binding=user:0,1\nb binding=rr user=me": {"a slots=2\nme@b", "line 1: binding= is ignored"},
		"a\nb:2 ifhn=b-ib":                           {"a\nb slots=2", "line 2: ifhn= is ignored"},
		"a:2:ib0":                                    {"a slots=2", `line 1: ":ib0" is ignored`},
		"a:":                                         {"a", `line 1: ":" is ignored`},
		"a sockets=2 cores_per_socket=4":             {"a", "line 1: sockets= is ignored"},
		"a b c":                                      {"a", `line 1: "b" is ignored`},
		"a slots=2 4":                                {"a slots=2", `line 1: "4" is ignored`},
		"a\n/* b\nc":                                 {"a", "line 2: the comment has no */"},
		"rank 0=a slot=1:0-2\nrank 1 = +n1 slot=*\nrank 2=a": {"a slots=2\nn1 slots=1", "line 1: only the hosts of a rankfile"},
	} {
		f, err := Parse([]byte(text), allocation)
		if err != nil || show(f.Hosts) != want[0] || len(f.Warnings) != 1 || !strings.HasPrefix(f.Warnings[0], want[1]) {
			t.Errorf("%q gives %q, %q, %v; want %q", text, show(f.Hosts), f.Warnings, err, want)
		}
	}
}

func TestBatch(t *testing.T) {
	sge := filepath.Join(t.TempDir(), "pe_hostfile")
	if err := os.WriteFile(sge, []byte("a 2 all.q@a UNDEFINED\nb 1 all.q@b UNDEFINED\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const step = "SLURM_JOB_NODELIST=n[1-2];SLURM_TASKS_PER_NODE=1"
	for env, want := range map[string]string{
		"":                                      "",
		step:                                    "n1\nn2",
		step + ";SLURM_JOB_CPUS_PER_NODE=8(x2)": "n1 slots=8\nn2 slots=8",
		step + ",2;SLURM_JOB_CPUS_PER_NODE=8(x2)": "n1 slots=1\nn2 slots=2",
		"SLURM_JOB_NODELIST=a;SLURM_JOB_NODELIST_HET_GROUP_0=a;SLURM_TASKS_PER_NODE_HET_GROUP_0=2;" +
			"SLURM_JOB_NODELIST_HET_GROUP_1=b[1-2];SLURM_JOB_CPUS_PER_NODE_HET_GROUP_1=3(x2)": "a slots=2\nb1 slots=3\nb2 slots=3",
		"LSB_MCPU_HOSTS=a 1 b 4 a 2 ": "a slots=3\nb slots=4",
		"LSB_MCPU_HOSTS=a 1 b":        `LSB_MCPU_HOSTS: "a 1 b" is not a list of hosts and their slots, such as "a 4 b 2"`,
		"PE_HOSTFILE=" + sge:          "a slots=2\nb slots=1",
	} {
		hosts, err := FromBatch(func(name string) string {
			_, value, _ := strings.Cut(";"+env, ";"+name+"=")
			value, _, _ = strings.Cut(value, ";")
			return value
		})
		got := show(hosts)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", env, got, want)
		}
	}
}

func TestMaxSlots(t *testing.T) {
	for _, c := range []struct {
		text    string
		np      int
		want    []int
		warning string
	}{
		{"a:2 max_slots=3\nb:2\nc:2", 12, []int{3, 5, 4}, ""},
		{"a:2 max_slots=2\nb:2 max_slots=5\nc:2", 15, []int{2, 5, 8}, ""},
		{"a:2 max_slots=2\nb:2 max_slots=6", 8, []int{2, 6}, ""},
		{"a:2 max_slots=2\nb:2 max_slots=6", 9, []int{3, 6}, "a gets 3 ranks with max_slots=2: run fewer ranks, or add hosts"},
	} {
		f, err := Parse([]byte(c.text), nil)
		if err != nil {
			t.Fatal(err)
		}
		if p, err := placement.Place(f.Hosts, c.np, hybrid, 0); err != nil || !slices.Equal(ranksOf(p), c.want) || p.OverLimit != c.warning {
			t.Errorf("%d on %q: %+v, %v; want %v", c.np, c.text, p, err, c.want)
		}
	}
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
			if f, err := Parse([]byte(saved), allocation); err != nil || show(f.Hosts) != want || f.Warnings != nil {
				t.Errorf("%q gives %q, %q, %v; want %q", saved, show(f.Hosts), f.Warnings, err, want)
			}
		}
	}
}

func TestParseNamesTheBadLine(t *testing.T) {
	for line, want := range map[string]string{
		"b:x": "slots must be", "b port=65536": "port must be", "b slots=-1": "slots must be", "b:99999999999999999999": "slots must be",
		"b:2 slots=3": "given twice", "b instances=x": "instances must be", "a instances=3": "had instances=2 before",
		"b slot=4": `"slot=4" is unknown`, "+n0": "allocation", "+e": "allocation", "you@a": "one user",
		"-oProxyCommand=x": "not a host name", "-l@b": "not a user name", "b;c": "not a host name", "$(b)": "not a host name",
		"10.0.0.256": "not a host name", "[::1": "in brackets", "2001:1:2": "not a host name", "fe80::1%$x": "not a host name",
	} {
		_, err := Parse([]byte("a instances=2\r\n\r\n"+line), nil)
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v; want %q", line, err, want)
		}
	}
	for _, text := range []string{"# nothing\n", "a:0", "a\n^a", "+n4", "+e:5", "+e\n+e:1"} {
		if f, err := Parse([]byte(text), allocation); err == nil {
			t.Errorf("%q gives %+v", text, f)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data, allocation)
		if err != nil {
			return
		}
		hosts := file.Hosts
		if p, err := placement.Place(hosts, 1000, hybrid, 0); err != nil || p.Starts[len(p.Starts)-1] != 1000 {
			t.Fatalf("%+v, %v", p, err)
		}
		for _, h := range hosts {
			if h.Slots < 1 || h.Target()[0] == '-' || strings.ContainsAny(h.Target(), " \n\x00;$'\"`") {
				t.Fatalf("accepted %+v", h)
			}
		}
		if again, err := Parse([]byte(show(hosts)), nil); placement.Slots(hosts) <= 1<<24 && (err != nil || show(again.Hosts) != show(hosts)) {
			t.Fatalf("%q reads back as %q, %v", show(hosts), show(again.Hosts), err)
		}
	})
}

func TestSlurm(t *testing.T) {
	for input, want := range map[[2]string]string{
		{"a[08-10,7],b", "2(x4),1"}: "a08 slots=2\na09 slots=2\na10 slots=2\na7 slots=2\nb slots=1",
		{"r[1-2]n[1,3]", ""}:        "r1n1\nr1n3\nr2n1\nr2n3",
		{"a[1-2]", "4"}:             errOtherNodes.Error(),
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

func ranksOf(p *placement.Plan) []int {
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
		p, err := placement.Place(hosts, c.np, hybrid, 0)
		if err != nil || !reflect.DeepEqual(ranksOf(p), c.want) || (p.Oversubscribed != "") != c.warns {
			t.Errorf("%d on %s: %+v, %v; want %v", c.np, c.list, p, err, c.want)
		}
	}
}
