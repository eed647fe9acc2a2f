package xdev

import (
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/fifo"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A rank leaves work behind between its calls: the next steps of its non-blocking
// collectives, and sends held back to be combined. It does that work itself whenever it
// polls. While it is parked, sleeps or computes, a goroutine that lasts only as long as
// there is work does it instead.

// tick is how long work may wait for its rank. The timer is never stopped, since
// setting a short one for each call would take longer than the call.
const tick = time.Millisecond

// A Task is work that has become ready. It may send and receive, and must not wait for another rank.
type Task interface {
	// RunLocked is told which Work the caller waits for, if any. That one may poll for a few microseconds,
	// and may end the goroutine while it does not hold the lock.
	RunLocked(awaited Work)
}

type progress struct {
	ready       fifo.Queue[Task]
	offloaded   fifo.Queue[Task]
	held        []func()
	outstanding int  // operations between BeginLocked and EndLocked
	parked      int  // goroutines of the rank
	active      bool // the rank has been here since the timer was set
	unattended  bool // the device delivers unasked; changed under switching too
	helping     bool // the helper goroutine exists
	ticking     bool
	timer       *time.Timer

	switching sync.Mutex // held while telling the device, and guards stopped; taken before any other lock
	stopped   bool
}

// BeginLocked counts an operation that has to go on even if its rank never calls again.
func (e *Endpoint) BeginLocked() {
	e.outstanding++
	if e.active = true; !e.ticking {
		e.armLocked()
	}
}

// EndLocked undoes a BeginLocked.
func (e *Endpoint) EndLocked() {
	if e.outstanding--; e.outstanding == 0 && e.unattended {
		e.attendLocked()
	}
}

// ReadyLocked queues a task of an outstanding operation. It keeps the lock.
func (e *Endpoint) ReadyLocked(t Task) {
	e.ready.Push(t)
	if spin.Release32(&e.wanted, 1); e.unattended || e.parked > 0 {
		e.helpLocked()
	}
}

// OffloadLocked is ReadyLocked for a task that calls the user's code, which may end its
// goroutine. So it never runs inside one of the rank's other calls.
func (e *Endpoint) OffloadLocked(t Task) {
	e.offloaded.Push(t)
	e.helpLocked()
}

// Hold calls release once, on any goroutine: when the rank next polls or waits,
// or else within about a millisecond. release may send, but must not wait.
func (e *Endpoint) Hold(release func()) {
	e.mu.Lock()
	e.held = append(e.held, release)
	if spin.Release32(&e.wanted, 1); !e.ticking {
		e.armLocked()
	}
	e.mu.Unlock()
}

// work runs what is ready or held, and reports whether a task ran. It inlines to one test while there is none.
func (e *Endpoint) work() bool { return e.wanted.Load() != 0 && e.lockAndWork(nil) }

func (e *Endpoint) lockAndWork(awaited Work) bool {
	if e.mu.Lock(); e.parked > 0 { // the caller may be parking, and must reach Unpark, so it runs no user's operation
		awaited = nil
	}
	ran := e.workLocked(awaited)
	e.mu.Unlock()
	return ran
}

func (e *Endpoint) workLocked(awaited Work) bool {
	var t Task
	if e.ready.Len() > 0 {
		t = e.ready.Pop()
	}
	if e.active = true; e.ready.Len() == 0 {
		spin.Release32(&e.wanted, 0)
	}
	if e.unattended {
		e.attendLocked()
	}
	if len(e.held) > 0 {
		e.releaseHeldLocked()
	}
	if t != nil {
		t.RunLocked(awaited)
	}
	return t != nil
}

// releaseHeldLocked takes only as many as are there, so that a stream of new ones does not keep it.
func (e *Endpoint) releaseHeldLocked() {
	var room [8]func()
	held := append(room[:0], e.held...)
	clear(e.held)
	e.held = e.held[:0]
	e.mu.Unlock()
	for _, release := range held {
		release()
	}
	e.mu.Lock()
}

func (e *Endpoint) armLocked() {
	e.ticking, e.active = true, false
	if e.timer == nil {
		e.timer = time.AfterFunc(tick, e.expire)
	} else {
		e.timer.Reset(tick)
	}
}

// expire takes over from a rank that has outstanding operations and has stayed away for a tick.
// To the device, such a rank is parked.
func (e *Endpoint) expire() {
	e.switching.Lock()
	e.mu.Lock()
	e.ticking = false
	away := e.outstanding > 0 && !e.unattended && !e.active
	if away {
		e.unattended = true
		spin.Release32(&e.wanted, 1) // so that the rank's next poll takes the work back
		e.helpLocked()
	} else if e.outstanding > 0 && !e.unattended {
		e.armLocked()
	}
	e.mu.Unlock()
	if away && !e.stopped {
		e.process.device.Park(e.rank, true)
	}
	e.switching.Unlock()
	e.mu.Lock()
	if e.releaseHeldLocked(); away {
		e.storeOffersLocked()
	}
	e.mu.Unlock()
}

// attendLocked gives the work back to the rank.
func (e *Endpoint) attendLocked() {
	e.mu.Unlock()
	e.switching.Lock()
	e.mu.Lock()
	unattended := e.unattended
	if e.unattended = false; e.outstanding > 0 && !e.ticking {
		e.armLocked()
	}
	e.mu.Unlock()
	if unattended && !e.stopped {
		e.process.device.Unpark(e.rank, true)
	}
	e.switching.Unlock()
	e.mu.Lock()
}

// stopProgress ends the timer's use of the device. Tasks still run, so that their operations end.
func (e *Endpoint) stopProgress() {
	e.switching.Lock()
	defer e.switching.Unlock()
	if e.unattended && !e.stopped {
		e.process.device.Unpark(e.rank, true)
	}
	e.stopped = true
}

func (e *Endpoint) helpLocked() {
	if !e.helping && e.ready.Len()+e.offloaded.Len() > 0 {
		e.helping = true
		wait.Go(e.help)
	}
}

// help runs tasks until none is left. If one ends the goroutine, which it does without the lock, another takes its place.
func (e *Endpoint) help() {
	defer func() {
		if cause := recover(); cause != nil { // the lock may be held, and a wait for it would hide the panic
			panic(cause)
		}
		e.mu.Lock()
		e.helping = false
		e.helpLocked()
		e.mu.Unlock()
	}()
	for idle := false; !idle; e.mu.Unlock() {
		switch e.mu.Lock(); {
		case e.ready.Len() > 0:
			e.ready.Pop().RunLocked(nil)
		case e.offloaded.Len() > 0:
			e.offloaded.Pop().RunLocked(nil)
		default:
			idle = true
		}
	}
}
