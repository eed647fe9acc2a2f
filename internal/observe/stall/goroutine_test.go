package stall

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// The monitor rests on the format of Go's stack dumps, which a release may change.
func TestParseDumpReadsThisGo(t *testing.T) {
	const monitor, rank = 1 << 40, 12345
	started, stop := make(chan struct{}), make(chan struct{})
	defer close(stop)
	go asRank(monitor, rank, func() {
		go func() {
			close(started)
			select {
			case <-stop:
			case <-t.Context().Done():
			}
		}()
		<-stop
	})
	<-started
	var seen []string
	for deadline := time.Now().Add(time.Minute); !slices.Equal(seen, []string{"chan receive", "select"}); {
		if time.Now().After(deadline) {
			t.Fatalf("the rank's blocked goroutines are %q", seen)
		}
		seen = nil
		for _, g := range takeDump(time.Now()).goroutines {
			if root := g.origin(); root != nil && root.monitor == monitor && root.rank == rank &&
				g.activity == blocked && strings.Contains(g.place, "goroutine_test.go:") {
				seen = append(seen, g.state)
			}
		}
		slices.Sort(seen)
	}
}

func FuzzParseDump(f *testing.F) {
	dump := make([]byte, 1<<12)
	f.Add(string(dump[:runtime.Stack(dump, true)]))
	f.Add("goroutine 1 [sleep, 3 minutes]:\ncreated by f in goroutine 2\n\ngoroutine 2 [select labels:{\"a\": \"b\"}]:\ncreated by f in goroutine 1")
	f.Fuzz(func(t *testing.T, dump string) {
		for _, g := range parseDump(dump) {
			if root := g.origin(); root != nil && root.monitor == 0 && !root.test || strings.ContainsAny(g.state, "\n") {
				t.Errorf("%+v, from %+v", g, root)
			}
		}
	})
}
