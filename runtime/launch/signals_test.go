//go:build unix

package launch

import (
	"syscall"
	"testing"
	"time"
)

func TestOneSignalCountsOnce(t *testing.T) {
	type arrival struct {
		milliseconds  int
		direct, isNew bool
	}
	for name, c := range map[string]struct {
		signal   syscall.Signal
		arrivals []arrival
	}{
		"timeout(1), then the user":        {syscall.SIGTERM, []arrival{{0, true, true}, {100, true, false}, {600, true, true}}},
		"slow hosts":                       {syscall.SIGTERM, []arrival{{0, true, true}, {9000, false, false}}},
		"hosts, mpjrun, and then the user": {syscall.SIGTERM, []arrival{{0, false, true}, {3000, true, false}, {4000, true, true}}},
		"two warnings of a scheduler":      {syscall.SIGUSR1, []arrival{{0, false, true}, {900, false, false}, {950, true, false}, {5000, false, true}}},
		"Ctrl-C twice":                     {syscall.SIGINT, []arrival{{0, true, true}, {1, true, true}}},
	} {
		history := signalHistory{}
		for _, a := range c.arrivals {
			if got := history.isNew(c.signal, a.direct, time.UnixMilli(int64(a.milliseconds))); got != a.isNew {
				t.Errorf("%s: %+v gives %v", name, a, got)
			}
		}
	}
}
