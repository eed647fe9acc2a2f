package boot

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A stalling launcher answers a number of calls, and then none until the test ends.
type stalling struct {
	answers int
	end     <-chan struct{}
}

func (s *stalling) call() error {
	if s.answers--; s.answers < 0 {
		<-s.end
	}
	return nil
}

func (s *stalling) Put(string, []byte) error        { return s.call() }
func (s *stalling) Get(int, string) ([]byte, error) { return nil, s.call() }
func (s *stalling) Barrier() error                  { return s.call() }
func (s *stalling) Finalize() error                 { return s.call() }
func (s *stalling) Abort(int) error                 { return s.call() }

func TestJoiningGivesUpOnASilentLauncher(t *testing.T) {
	t.Setenv("MPJ_JOIN_TIMEOUT", "1h")
	for answers, want := range []struct {
		text  string
		after time.Duration
	}{
		{"has not answered a put within 1m", answerLimit},
		{"within 1h0m0s (MPJ_JOIN_TIMEOUT sets the limit): a process has not called", time.Hour},
		{"within 1h0m0s (MPJ_JOIN_TIMEOUT sets the limit): a process or the launcher", time.Hour},
		{"has not answered a get within 1m", answerLimit},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, _, err := joinLauncher(&stalling{answers, t.Context().Done()}, 2, 3)
			if took := time.Since(began); err == nil || !strings.Contains(err.Error(), want.text) || took < want.after || took > want.after*3/2 {
				t.Errorf("after %d answers and %v: %v; want %+v", answers, took, err, want)
			}
		})
	}
}

func TestLeavingGivesUpOnASilentLauncher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := func() launcher { return &timedLauncher{client: &stalling{end: t.Context().Done()}} }
		for _, err := range []error{silent().Finalize(), silent().Abort(1)} {
			if !errors.Is(err, errNoAnswer) {
				t.Errorf("got %v", err)
			}
		}
	})
}
