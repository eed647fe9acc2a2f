package wait

import (
	"bytes"
	"runtime"
	"sync"
)

// followed holds a follower for each goroutine that has one, by its id. It is not a Waiter's,
// since a goroutine that works for a team parks on that of the team's leader.
var followed sync.Map

// A follower knows where one goroutine is parked.
type follower struct {
	mu      sync.Mutex
	sleeper *sleeper // nil while it is not
	told    []Goal   // see Tell
}

// Follow lets other goroutines ask what the calling one is parked for, until stop is called.
// They see its waits on each Waiter on which some Follow is in force.
func (w *Waiter) Follow() (goals func() []Goal, stop func()) {
	id := GoroutineID()
	f, nested := followed.LoadOrStore(id, new(follower))
	w.parked.followers.Add(1)
	return f.(*follower).goals, func() {
		if w.parked.followers.Add(-1); !nested {
			followed.Delete(id)
		}
	}
}

// Followed reports whether some Follow is in force on w.
func (w *Waiter) Followed() bool { return w.parked.followers.Load() != 0 }

// Tell gives the calling goroutine's follower, if it has one, the goal of a wait whose Signal has no Subject.
func Tell(g Goal) (undo func()) {
	found, ok := followed.Load(GoroutineID())
	if !ok {
		return func() {}
	}
	f := found.(*follower)
	f.tell([]Goal{g})
	return func() { f.tell(nil) }
}

func (f *follower) tell(goals []Goal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.told = goals
}

// GoroutineID names the calling goroutine. It takes some microseconds.
func GoroutineID() string {
	var start [32]byte
	return string(bytes.Fields(start[:runtime.Stack(start[:], false)])[1]) // "goroutine 7 [running]:"
}

func (z *sleeper) showToFollower() {
	if f, ok := followed.Load(GoroutineID()); ok {
		z.follower = f.(*follower)
		z.follower.show(z)
	}
}

func (f *follower) show(z *sleeper) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sleeper = z
}

func (f *follower) goals() []Goal {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sleeper == nil {
		return nil
	}
	return append(f.sleeper.goals(), f.told...)
}
