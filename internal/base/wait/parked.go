package wait

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Goal is one thing that a parked goroutine waits for.
type Goal struct {
	Kind    GoalKind
	Context uint64
	Peer    int   `json:",omitempty"` // a rank in the job, or a wildcard
	Source  int   `json:",omitempty"` // what a receive asks for: a rank in its communicator, or a wildcard
	Tag     int   `json:",omitempty"`
	Team    []int `json:"-"` // the ranks that have to meet; shared, and never changed
}

// A GoalKind says what a Goal is.
type GoalKind uint8

// The kinds of Goal. Unknown ones are not reported.
const (
	Unknown GoalKind = iota
	Sending
	Receiving
	Meeting
)

// A Subject says what a Signal stands for. It is asked only while a goroutine
// is parked on the Signal, and from another goroutine.
type Subject interface{ Goal() Goal }

// parked lists a Waiter's goroutines that have stopped polling.
type parked struct {
	followers atomic.Int32 // while there are any, each sleeper looks for its follower

	mu      sync.Mutex // guards the rest, and each sleeper's index
	list    []*sleeper
	changes uint64
	// spare are sleepers for reuse. A pool for the whole program would keep ended jobs
	// from the collector, and carry channels into and out of testing/synctest's bubbles.
	spare []*sleeper
}

const maxSpareSleepers = 64

func (p *parked) newSleeper() *sleeper {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.spare) - 1
	if last < 0 {
		return &sleeper{wake: make(chan struct{}, 1)}
	}
	z := p.spare[last]
	p.spare[last], p.spare = nil, p.spare[:last]
	return z
}

func (p *parked) recycle(z *sleeper) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) < maxSpareSleepers {
		p.spare = append(p.spare, z)
	}
}

func (p *parked) add(z *sleeper) {
	if p.followers.Load() != 0 {
		z.showToFollower()
	}
	p.mu.Lock()
	z.index, p.list = len(p.list), append(p.list, z)
	p.changes++
	p.mu.Unlock()
}

func (p *parked) remove(z *sleeper) {
	if z.follower != nil {
		z.follower.show(nil)
		z.follower = nil
	}
	p.mu.Lock()
	last := len(p.list) - 1
	p.list[z.index], p.list[last].index = p.list[last], z.index
	p.list[last], p.list = nil, p.list[:last]
	p.changes++
	p.mu.Unlock()
}

// Activity returns how many goroutines are parked, and how often one has parked or woken.
func (w *Waiter) Activity() (parked int, changes uint64) {
	w.parked.mu.Lock()
	defer w.parked.mu.Unlock()
	return len(w.parked.list), w.parked.changes
}

// BlockFrame is the function that a parked goroutine is in. A stack trace shows its first argument.
const BlockFrame = "github.com/mpjgo/mpj/internal/base/wait.block"

//go:noinline
func block(z *sleeper, cancel <-chan struct{}) {
	if cancel == nil {
		<-z.wake
	} else {
		select {
		case <-z.wake:
		case <-cancel:
		}
	}
	runtime.KeepAlive(z) // a trace shows only live arguments faithfully
}

// Parked returns the goals of each parked goroutine, by its first argument of BlockFrame.
func (w *Waiter) Parked() map[string][]Goal {
	w.parked.mu.Lock()
	defer w.parked.mu.Unlock()
	all := make(map[string][]Goal)
	for _, z := range w.parked.list {
		all[fmt.Sprintf("%p", z)] = z.goals()
	}
	return all
}

func (z *sleeper) goals() (goals []Goal) {
	for i := range z.used {
		if subject := z.nodes[i].signal.Subject; subject != nil {
			if goal := subject.Goal(); goal.Kind != Unknown {
				goals = append(goals, goal)
			}
		}
	}
	return goals
}
