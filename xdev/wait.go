package xdev

import (
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// Wait returns r's error once it is done. If cancel is closed first, it cancels
// r and still waits for it to be done.
func (r *Request) Wait(cancel <-chan struct{}) error {
	if !r.Done() && r.endpoint.spins {
		r.endpoint.mu.Lock()
		r.spinLocked()
		r.endpoint.mu.Unlock()
	}
	r.wait(cancel)
	return r.err
}

// WaitLocked is Wait for a request that is not done, which leaves the error in Err.
func (r *Request) WaitLocked(cancel <-chan struct{}) {
	e := r.endpoint
	if in := e.route(r.Peer).in; in != nil && r.kind == kindRecv && e.wanted.Load() == 0 && e.readLocked(in) && r.Done() {
		return
	}
	if r.spinLocked() {
		return
	}
	e.mu.Unlock()
	r.wait(cancel)
	e.mu.Lock()
}

// spinLocked polls the ring that r's message will come through, for a few microseconds or
// until anything else needs attention. It reports whether r is done.
func (r *Request) spinLocked() bool {
	e := r.endpoint
	for turns := 0; !r.Done() && turns < ringSlots; turns++ {
		if e.wanted.Load() != 0 {
			e.workLocked(r.Work)
			continue
		}
		step := r
		if r.kind == kindOther && r.Work != nil {
			step = r.Work.Awaited()
		}
		if step == nil || step.kind != kindRecv || !step.queued() {
			break
		}
		in := e.route(step.Peer).in
		if in == nil || step.Buffer.Layout != nil && step.Buffer.Len > maxPacked {
			break
		}
		if e.awaitPlainLocked(in, step.Buffer.Len); !e.readLocked(in) {
			break
		}
	}
	return r.Done()
}

func (r *Request) wait(cancel <-chan struct{}) {
	ready := r.Done
	if r.kind == kindOther {
		ready = r.advance
	}
	for !r.Done() && !r.endpoint.waiter.Until(r.distance(), cancel, ready, &r.signal) {
		r.Cancel()
		cancel = nil
	}
}

// advance is Done, but first lets the Work that r stands for take its steps.
func (r *Request) advance() bool {
	if r.endpoint.wanted.Load() != 0 {
		r.endpoint.lockAndWork(r.Work)
	}
	return r.Done()
}

// Linger makes progress until r is done, for as long as it would take to hand r to a goroutine that parks.
func (r *Request) Linger() {
	const limit, maxPolls = 50 * time.Microsecond, 1 << 12 // in a testing/synctest bubble, the clock stands still
	for start, polls := wait.Now(), 0; !r.Done() && polls < maxPolls && wait.Now()-start < limit; polls++ {
		if !r.endpoint.Poll() && polls%wait.MemoryStride == wait.MemoryStride-1 {
			wait.Yield() // the peer may have been woken on this CPU
		}
	}
}

// WaitParked returns once r is done, without polling: for goroutines that wait beside
// a rank's own work.
func (r *Request) WaitParked() {
	for !r.Done() {
		r.endpoint.waiter.Sleep(r.distance(), nil, r.Done, &r.signal)
	}
}

// WaitAny returns the index of a request that is done, or -1 if cancel is
// closed first. There must be at least one, and all must be one rank's.
func WaitAny(reqs []*Request, cancel <-chan struct{}) int {
	found := -1
	ready := func() bool {
		for i, r := range reqs {
			if r.Done() {
				found = i
				return true
			}
		}
		return false
	}
	if ready() {
		return found
	}
	var room [8]*wait.Signal
	from, signals := topo.Heap, room[:0]
	for _, r := range reqs {
		from, signals = max(from, r.distance()), append(signals, &r.signal)
	}
	reqs[0].endpoint.waiter.Until(from, cancel, ready, signals...)
	return found
}

func (r *Request) distance() topo.Distance { return r.endpoint.process.distance(r.Peer) }

// Poll makes what progress it can without blocking, and reports whether it made
// any. If not, it lets other ranks, and the goroutines that work for them, run.
func (e *Endpoint) Poll() bool {
	if ran := e.work(); e.process.device.Poll(e.rank, true) || e.storeStale() || ran {
		return true
	}
	if e.spins {
		wait.MakeWay()
	} else {
		wait.Yield()
	}
	return false
}

// Await makes progress until ready returns true, and reports false if cancel is
// closed first. It looks again when s is notified, the process fails or a context
// is revoked. Set remote if ready depends on messages from other processes.
func (e *Endpoint) Await(s *wait.Signal, remote bool, cancel <-chan struct{}, ready func() bool) bool {
	from := topo.Heap
	if remote {
		from = e.process.distance(AnySource)
	}
	return e.waiter.Until(from, cancel, ready, s, &e.trouble)
}

// driver is the endpoint as its waiter sees it.
type driver Endpoint

func (d *driver) Poll(remote bool) bool {
	e := (*Endpoint)(d)
	return e.work() || e.process.device.Poll(e.rank, remote) || e.offeredAt.Load() != 0 && e.storeStale()
}

func (d *driver) Park(remote bool) {
	e := (*Endpoint)(d)
	e.mu.Lock()
	for e.parked++; e.wanted.Load() != 0 && e.workLocked(nil); {
		continue
	}
	e.storeOffersLocked()
	e.mu.Unlock()
	e.process.device.Park(e.rank, remote)
}

func (d *driver) Unpark(remote bool) {
	d.process.device.Unpark(d.rank, remote)
	d.mu.Lock()
	d.parked--
	d.mu.Unlock()
}
