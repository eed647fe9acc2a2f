// Package stall notices a job that can make no progress, and explains it.
//
// Each process has a [Monitor]. A few times per period of patience it reads
// counters that only parking, waking and network frames move. Once they have
// stood still for the whole period, it says that it is calm. When all processes
// have, the job's [Judge] asks each for a [Snapshot], which the Monitor makes
// from a dump of all goroutines. The job is deadlocked if no counter has moved
// since, no frame is in flight, no goroutine is at work, and the ranks are not
// merely waiting for one that idles outside MPI.
package stall

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/xdev"
)

// ErrDeadlock is the cause of a job that was ended because it stood still.
var ErrDeadlock = errors.New("deadlock")

// DefaultPatience is how long a job stands still before it is reported.
const DefaultPatience = 6 * time.Second

const (
	// looks is how often in one period of patience the counters are read.
	looks = 6
	// restRatio is the ratio of the time between snapshots to the cost of one, at the default patience.
	restRatio = 500
	// maxRoutineDump is the most goroutines that are dumped before a deadlock is
	// suspected. A dump stops the process for several microseconds for each.
	maxRoutineDump = 1000
)

// A Policy says when a deadlock is reported, and what follows.
type Policy struct {
	// Patience is zero for the default, and negative for never.
	Patience time.Duration
	// Fatal ends the job, unless something is known that may still wake it.
	Fatal bool
	// Unbuffered says that sends wait for their receives because of -check.
	Unbuffered bool
}

type fatalKey struct{}

// WithFatal returns a context under which mpi.Run ends a deadlocked job.
func WithFatal(ctx context.Context) context.Context { return context.WithValue(ctx, fatalKey{}, true) }

// IsFatal reports whether ctx comes from WithFatal.
func IsFatal(ctx context.Context) bool { return ctx.Value(fatalKey{}) != nil }

// A Pulse is the counters of one process. Any progress that involves a parked
// goroutine or another process changes it.
type Pulse struct {
	Changes        uint64 // goroutines that parked or woke, and ranks that returned
	Sent, Consumed uint64 // frames
	Parked         int
	Timed          bool // a context that calls are bound to has a deadline to come
}

// A Monitor watches the ranks of one process.
type Monitor struct {
	id      uint64
	began   time.Time
	process *xdev.Process
	policy  Policy
	calm    func(Pulse)
	ranks   []rankState
	timed   atomic.Pointer[context.Context] // of the contexts given to calls, the one whose deadline is last

	mu         sync.Mutex // guards the rest
	timer      *time.Timer
	stopped    bool
	pulse      Pulse
	still      int       // looks in a row that found pulse unchanged
	last       Snapshot  // without its ranks
	reuseUntil time.Time // until when last may stand for a new one
}

type rankState struct {
	returned  atomic.Bool
	lingering atomic.Pointer[Wait]
}

var monitors atomic.Uint64

// Start returns the monitor of a process. It calls calm, which must not block,
// again and again while the process stands still.
func Start(process *xdev.Process, policy Policy, calm func(Pulse)) *Monitor {
	if policy.Patience == 0 {
		policy.Patience = DefaultPatience
	}
	m := &Monitor{id: monitors.Add(1), began: time.Now(), process: process, policy: policy, calm: calm, ranks: make([]rankState, len(process.Endpoints()))}
	if _, counts := process.Device().(xdev.Carrier); policy.Patience > 0 && (counts || process.Job().Processes() == 1) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.timer = time.AfterFunc(m.interval(), m.look)
	}
	return m
}

func (m *Monitor) interval() time.Duration { return max(m.policy.Patience/looks, time.Millisecond) }

// Stop ends the monitoring.
func (m *Monitor) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped = true; m.timer != nil {
		m.timer.Stop()
	}
}

func (m *Monitor) state(rank int) *rankState { return &m.ranks[rank-m.process.Endpoints()[0].Rank()] }

// Run runs a rank's body on the calling goroutine.
func (m *Monitor) Run(rank int, body func()) {
	defer m.state(rank).returned.Store(true)
	asRank(m.id, rank, body)
}

// Linger says that a rank's body has returned, and that from now on its
// goroutine waits for the call that the program made at place.
func (m *Monitor) Linger(rank int, call, place string) {
	m.state(rank).lingering.Store(&Wait{Call: call, Place: place})
}

// Expect is the Bound of a core.Observer: it notes a context that calls will be bound to.
// Until its deadline, if it has one, the job may wake by itself.
func (m *Monitor) Expect(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		for {
			known := m.timed.Load()
			if last, ok := pendingDeadline(known); ok && !deadline.After(last) {
				return
			}
			if held := ctx; m.timed.CompareAndSwap(known, &held) {
				return
			}
		}
	}
}

func pendingDeadline(ctx *context.Context) (time.Time, bool) {
	if ctx == nil || (*ctx).Err() != nil {
		return time.Time{}, false
	}
	return (*ctx).Deadline()
}

func (m *Monitor) read() (p Pulse) {
	for i, e := range m.process.Endpoints() {
		parked, changes := e.Waiter().Activity()
		if p.Parked, p.Changes = p.Parked+parked, p.Changes+changes; m.ranks[i].returned.Load() {
			p.Changes++
		}
	}
	_, p.Timed = pendingDeadline(m.timed.Load())
	if carrier, ok := m.process.Device().(xdev.Carrier); ok {
		p.Sent, p.Consumed = carrier.Traffic()
	}
	return p
}

func (m *Monitor) look() {
	pulse := m.read()
	m.mu.Lock()
	if m.still++; pulse != m.pulse {
		m.pulse, m.still = pulse, 0
	}
	calm := m.still >= looks && !m.stopped
	if !m.stopped {
		m.timer.Reset(m.interval())
	}
	m.mu.Unlock()
	if calm {
		m.calm(pulse)
	}
}

// Snapshot answers a question that came at the given time. While ranks wait for
// one that computes, the question comes again and again, and a dump stops the
// world. So unless the Judge insists, the last answer stands for a while.
func (m *Monitor) Snapshot(q Question, asked time.Time) *Snapshot {
	if q.BinWidth > 0 {
		return m.snapshotWithUsage(q, asked)
	}
	m.mu.Lock()
	last, reusable := m.last, asked.Before(m.reuseUntil)
	m.mu.Unlock()
	if reusable && !q.Fresh && !q.Always && last.Pulse == m.read() {
		last.Round, last.Stale = q.Round, true
		return &last
	}
	var s *Snapshot
	var cost time.Duration
	if q.Fresh || q.Always || m.policy.Fatal || runtime.NumGoroutine() <= maxRoutineDump {
		d := takeDump(asked)
		s, cost = m.survey(q, d.goroutines), d.cost
	} else {
		began := time.Now()
		s = m.snapshotWithoutDump(q)
		cost = time.Since(began)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.last.Ranks = *s, nil
	m.reuseUntil = time.Now().Add(time.Duration(restRatio * cost.Seconds() * float64(min(m.interval(), time.Second))))
	return s
}
