package launch

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

func TestSSHCommand(t *testing.T) {
	for text, want := range map[string][]string{
		"":                                {"ssh", "-T", "-x", "--"},
		"  ssh\t-p 22 ":                   {"ssh", "-p", "22"},
		`ssh -o 'A b "c"' -o"d e" '' $x;`: {"ssh", "-o", `A b "c"`, "-od e", "", "$x;"},
	} {
		if got, err := sshCommand(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestBootstrapSuitsEveryLoginShell(t *testing.T) {
	if strings.ContainsAny(bootstrap, "\n\\!") || strings.Count(bootstrap, "'") != 2 {
		t.Errorf("csh or fish would change %s", bootstrap)
	}
}

func TestPlatformOf(t *testing.T) {
	for uname, want := range map[string]string{
		"Linux x86_64": "linux/amd64", "Linux aarch64": "linux/arm64", "Darwin arm64": "darwin/arm64",
		"Linux armv7l": "linux/arm", "Linux ppc64le": "linux/ppc64le", "Linux ../x": "", "MINGW64_NT x86_64": "",
	} {
		if got, err := platformOf(uname); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", uname, got, err)
		}
	}
}

// However the pipes cut up and interleave what processes write, each line
// comes out whole, in its process's order, and with one tag.
func TestLinesSurviveAnyInterleaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const processes = 3
		var unsent [processes]string
		var want [processes][]string
		for p := range processes {
			for _, text := range rapid.SliceOfN(rapid.StringMatching(`[a-c \[\]\r]{0,9}`), 0, 6).Draw(t, "lines") {
				line := fmt.Sprintf("[%d-%d] %s\n", 2*p, 2*p+1, text)
				if rapid.Bool().Draw(t, "a rank's") {
					line = fmt.Sprintf("[%d] %s\n", 2*p, text)
					unsent[p] += control.RankMark + line
				} else {
					unsent[p] += text + "\n"
				}
				want[p] = append(want[p], line)
			}
		}
		var frames, printed bytes.Buffer
		for unsent != [processes]string{} {
			p := rapid.IntRange(0, processes-1).Draw(t, "process")
			for unsent[p] == "" {
				p = (p + 1) % processes
			}
			n := rapid.IntRange(1, len(unsent[p])).Draw(t, "bytes")
			if err := control.Write(&frames, control.Message{Kind: control.Output, Process: p, Data: []byte(unsent[p][:n])}); err != nil {
				t.Fatal(err)
			}
			unsent[p] = unsent[p][n:]
		}
		o := output{tagged: true}
		o.copy(&stream{w: &printed, screen: &screen{}}, &frames, []int{0, 2, 4, 6})

		var got [processes][]string
		for line := range strings.Lines(printed.String()) {
			p := (line[1] - '0') / 2
			got[p] = append(got[p], line)
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Fatalf("printed %q, want %q", got, want)
		}
	})
}

func TestEndlessLineIsPassedOn(t *testing.T) {
	var printed bytes.Buffer
	to := &stream{w: &printed, screen: &screen{}}
	long, other := source{to: to, tag: "[0] "}, source{to: to, tag: "[1] "}
	long.write(make([]byte, maxLine+1))
	long.write([]byte("end\nnext"))
	other.write([]byte("other\n"))
	long.flush()
	if got := printed.Bytes(); len(got) < maxLine+5 || string(got[:4])+string(got[maxLine+5:]) != "[0] end\n[1] other\n[0] next" {
		t.Errorf("printed %d bytes, ending in %q", len(got), got[max(len(got)-40, 0):])
	}
}
