package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressLinesShow(t *testing.T) {
	type step struct {
		rank        int
		text, shown string // shown is what has come out 0.1 s later
	}
	for tag, steps := range map[string][]step{
		"": {
			{0, "half", ""}, {0, " line\n", "half line\n"},
			{0, "\r10%", "\r10%"}, {0, ".", "."}, {0, "20%\r", "20%\r"}, {0, "\n", "\n"}, {0, "held", ""},
			{1, "\r1%", "\r1%"}, {0, "\n", "\nheld\n"},
			{0, "\r2%", "\r2%"}, {1, "\r3%", "\r3%"},
		},
		"[0] ": {{0, "\r10%", "[0] 10%\n"}, {0, "\r20%", "[0] 20%\n"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			to := &stream{to: file, mu: new(sync.Mutex)}
			ranks, want := []*lineWriter{{to: to, tag: tag}, {to: to}}, ""
			for _, s := range steps {
				fmt.Fprint(ranks[s.rank], s.text)
				time.Sleep(100 * time.Millisecond)
				want += s.shown
				if got, err := os.ReadFile(file.Name()); string(got) != want {
					t.Fatalf("after %q: got %q, %v; want %q", s.text, got, err, want)
				}
			}
		})
	}
}
