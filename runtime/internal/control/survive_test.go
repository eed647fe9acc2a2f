package control

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/runtime/settings"
)

// accusations returns the processes that are declared dead, in order, once each pair's first has accused its second.
func accusations(t *testing.T, home int, pairs ...[2]int) (dead []int) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := NewCoordinator(3, EchoWait, func(m Message) {
			if m.Kind == Recovery && m.Failure != nil {
				dead = append(dead, m.Failure.Dead...)
			}
		})
		c.Say = func(string) {}
		c.Place(&Setup{Job: settings.Job{Survive: true, Heartbeat: 0}, Starts: []int{0, 1, 2, 3}}, home)
		for process := range 3 {
			c.Handle(Message{Kind: Ready, Process: process})
		}
		for _, pair := range pairs {
			c.Handle(Message{Kind: Suspect, Process: pair[0], Failure: Failf(Echo, 1, "no path").Declaring(pair[1], 1)})
			time.Sleep(time.Millisecond)
		}
		time.Sleep(2 * EchoWait)
		synctest.Wait()
		for _, process := range dead {
			c.Handle(Message{Kind: Failed, Process: process, Failure: Failf(Direct, 7, "it came back and called Abort")})
		}
		if f := c.Failure(); f != nil {
			t.Errorf("the job ended: %s", f.Text)
		}
	})
	return dead
}

func TestOneOfTwoThatAccuseEachOtherDies(t *testing.T) {
	if dead := accusations(t, NoProcess, [2]int{1, 2}, [2]int{2, 1}, [2]int{2, 0}, [2]int{0, 2}); !slices.Equal(dead, []int{2}) {
		t.Errorf("the dead are %v, want only process 2", dead)
	}
	if dead := accusations(t, 0, [2]int{1, 0}, [2]int{0, 1}); !slices.Equal(dead, []int{1}) {
		t.Errorf("the dead are %v, want only process 1, since the coordinator is in process 0", dead)
	}
}

func TestDeathOfAProcessWhoseRanksHaveReturned(t *testing.T) {
	for cause, fails := range map[Cause]bool{Killed: false, Lost: false, Exited: true} {
		c := NewCoordinator(2, 0, func(Message) {})
		c.Say = func(string) {}
		c.Place(&Setup{Job: settings.Job{Survive: true, Heartbeat: 0}, Starts: []int{0, 1, 2}}, NoProcess)
		for process := range 2 {
			c.Handle(Message{Kind: Ready, Process: process})
		}
		c.Handle(Encoded(Recover, 1, recovery.Request{Returned: new(1)}))
		c.Fail(Failf(cause, 3, "it is gone").Declaring(1, 1))
		c.Handle(Message{Kind: Done, Process: 0})
		if f := c.Failure(); (f != nil) != fails || fails && f.Status != 3 {
			t.Errorf("%s: the job ended with %+v", cause, f)
		}
	}
}

func TestALostHostIsOneDeathAlthoughADeviceNoticesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said []string
		c := NewCoordinator(3, EchoWait, func(Message) {})
		c.Say = func(line string) { said = append(said, line) }
		c.Place(&Setup{Job: settings.Job{Survive: true, Heartbeat: 8 * time.Second}, Starts: []int{0, 1, 2, 3}}, NoProcess)
		for process := range 3 {
			c.Handle(Message{Kind: Ready, Process: process})
		}
		c.Handle(Message{Kind: Suspect, Process: 2, Failure: Failf(Echo, 1, "no path").Declaring(0, 1)})
		time.Sleep(2 * time.Second)
		c.Handle(Message{Kind: Failed, Failure: Failf(Lost, 1, "the host is silent").Declaring(0, 2)})
		time.Sleep(time.Minute)
		if !slices.Equal(said, []string{"died: the host is silent"}) {
			t.Errorf("the coordinator said %q", said)
		}
	})
}
