// Package progress runs the work that a rank leaves behind between its calls: the
// next steps of its non-blocking collectives, and sends held back to be combined.
//
// The rank does that work itself whenever it polls. While it is parked, sleeps or
// computes, a goroutine that lasts only as long as there is work does it instead.
package progress

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// tick is how long work may wait for its rank. The timer is never stopped, since
// setting a short one for each call would take longer than the call.
const tick = time.Millisecond

// A Task is work that has become ready. Run holds no lock of a device or an
// endpoint, so it may send and receive. It must not wait for another rank.
type Task interface{ Run() }

// A Device can be told to deliver a rank's messages without being polled.
type Device interface{ SetUnattended(bool) }

// An Engine belongs to one rank. Its lock switching is taken before any device's, and mu after.
type Engine struct {
	device Device
	wanted atomic.Bool  // Poll has something to do
	parked atomic.Int32 // goroutines of the rank

	switching sync.Mutex // held while telling the device, and guards stopped
	stopped   bool

	mu          spin.Mutex // guards the rest
	ready       queue
	offloaded   queue
	held        []func()
	outstanding int  // operations between Begin and End
	active      bool // the rank has been here since the timer was set
	unattended  bool // the device delivers unasked; changed under switching too
	helping     bool // the helper goroutine exists
	ticking     bool
	timer       *time.Timer
}

// Init sets g up.
func (g *Engine) Init(device Device) { g.device = device }

// Begin counts an operation that has to go on even if its rank never calls again.
func (g *Engine) Begin() {
	g.mu.Lock()
	g.outstanding++
	g.active = true
	g.armLocked()
	g.mu.Unlock()
}

// End undoes a Begin.
func (g *Engine) End() {
	g.mu.Lock()
	g.outstanding--
	idle := g.outstanding == 0 && g.unattended
	g.mu.Unlock()
	if idle {
		g.attend()
	}
}

// Ready queues a task of an outstanding operation. It may be called under any lock.
func (g *Engine) Ready(t Task) {
	g.mu.Lock()
	g.ready.push(t)
	g.wanted.Store(true)
	// A goroutine that parks counts itself and then polls, so one of us sees this task.
	if g.unattended || g.parked.Load() > 0 {
		g.helpLocked()
	}
	g.mu.Unlock()
}

// Offload is Ready for a task that calls the user's code, which may end its
// goroutine. So it never runs inside one of the rank's other calls.
func (g *Engine) Offload(t Task) {
	g.mu.Lock()
	g.offloaded.push(t)
	g.helpLocked()
	g.mu.Unlock()
}

// Hold calls release at the next Poll or tick.
func (g *Engine) Hold(release func()) {
	g.mu.Lock()
	g.held = append(g.held, release)
	g.wanted.Store(true)
	g.armLocked()
	g.mu.Unlock()
}

// Poll runs what is ready or held, and reports whether a task ran. It inlines to one test while there is none.
func (g *Engine) Poll() bool { return g.wanted.Load() && g.poll() }

func (g *Engine) poll() bool {
	g.mu.Lock()
	t, unattended, holds := g.ready.pop(), g.unattended, len(g.held) > 0
	g.active = true
	g.wanted.Store(g.ready.len() > 0)
	g.mu.Unlock()
	if unattended {
		g.attend()
	}
	if holds {
		g.release()
	}
	if t != nil {
		t.Run()
	}
	return t != nil
}

// Park says that a goroutine of the rank stops polling, until its Unpark.
func (g *Engine) Park() {
	g.parked.Add(1)
	for g.Poll() {
		continue
	}
}

// Unpark undoes a Park.
func (g *Engine) Unpark() { g.parked.Add(-1) }

// Stop ends the engine's use of the device. Tasks still run, so that their operations end.
func (g *Engine) Stop() {
	g.switching.Lock()
	defer g.switching.Unlock()
	g.mu.Lock()
	unattended := g.unattended
	g.mu.Unlock()
	if unattended && !g.stopped {
		g.device.SetUnattended(false)
	}
	g.stopped = true
}

// release takes only as many as are there, so that a stream of new ones does not keep it.
func (g *Engine) release() {
	var room [8]func()
	g.mu.Lock()
	held := append(room[:0], g.held...)
	clear(g.held)
	g.held = g.held[:0]
	g.mu.Unlock()
	for _, release := range held {
		release()
	}
}

func (g *Engine) armLocked() {
	if g.ticking {
		return
	}
	g.ticking, g.active = true, false
	if g.timer == nil {
		g.timer = time.AfterFunc(tick, g.expire)
	} else {
		g.timer.Reset(tick)
	}
}

// expire takes over from a rank that has outstanding operations and has stayed away for a tick.
func (g *Engine) expire() {
	g.switching.Lock()
	g.mu.Lock()
	g.ticking = false
	away := g.outstanding > 0 && !g.unattended && !g.active
	if away {
		g.unattended = true
		g.wanted.Store(true) // so that the rank's next poll takes the work back
		g.helpLocked()
	} else if g.outstanding > 0 && !g.unattended {
		g.armLocked()
	}
	g.mu.Unlock()
	if away && !g.stopped {
		g.device.SetUnattended(true)
	}
	g.switching.Unlock()
	g.release()
}

// attend gives the work back to the rank.
func (g *Engine) attend() {
	g.switching.Lock()
	defer g.switching.Unlock()
	g.mu.Lock()
	unattended := g.unattended
	if g.unattended = false; g.outstanding > 0 {
		g.armLocked()
	}
	g.mu.Unlock()
	if unattended && !g.stopped {
		g.device.SetUnattended(false)
	}
}

func (g *Engine) helpLocked() {
	if !g.helping && g.ready.len()+g.offloaded.len() > 0 {
		g.helping = true
		wait.Go(g.help)
	}
}

// help runs tasks until none is left. If one ends the goroutine, another takes its place.
func (g *Engine) help() {
	defer func() {
		g.mu.Lock()
		g.helping = false
		g.helpLocked()
		g.mu.Unlock()
	}()
	for t := g.next(); t != nil; t = g.next() {
		t.Run()
	}
}

func (g *Engine) next() Task {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t := g.ready.pop(); t != nil {
		return t
	}
	return g.offloaded.pop()
}
