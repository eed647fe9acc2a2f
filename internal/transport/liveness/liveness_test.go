package liveness

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOurOwnSuspensionIsOnePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, began := 0, time.Now()
		silent := AwaitSilence(8*time.Second, nil, func() bool {
			if calls++; calls == 2 {
				time.Sleep(time.Hour)
			}
			return false
		})
		if took := time.Since(began); !silent || took != time.Hour+8*time.Second {
			t.Errorf("silent is %v after %v", silent, took)
		}
	})
}

func TestResponsiveNeedsAWholeTimeoutOfPromptSamples(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Scheduler
		for range 2 { // between the runs it takes no samples, as if it were stopped
			stop := make(chan struct{})
			go s.Run(8*time.Second, stop)
			if time.Sleep(7500 * time.Millisecond); s.Responsive() {
				t.Error("it is responsive too soon")
			}
			if time.Sleep(2 * time.Second); !s.Responsive() {
				t.Error("it is not responsive")
			}
			close(stop)
			if time.Sleep(2 * time.Second); s.Responsive() {
				t.Error("it is responsive without samples")
			}
		}
	})
}
