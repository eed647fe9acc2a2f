package xdev

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/progress"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// An Endpoint is where one rank sends, receives and waits. This file is the
// rank's side of it; arrive.go is the devices'. It is safe for concurrent use.
type Endpoint struct {
	process *Process
	device  Device
	routes  [topo.Network + 1]Device // the part of it that serves each distance
	rank    int
	// suspect has the bit of each communicator that is revoked or has a dead member, and all
	// bits once the rank has failed. A call whose bit is clear needs no lock to know that it may go on.
	suspect atomic.Uint64

	lastService atomic.Pointer[service] // the one found last in services
	_           cpu.CacheLinePad

	mu         spin.Mutex // guards the fields from here to services
	posted     queue      // receives that no message has matched
	unexpected queue      // messages that no receive has matched
	probes     queue      // those that wait for a message
	revoked    map[uint64]struct{}
	discarded  contextSet
	failure    error
	services   map[uint64]*service // by context

	trouble  wait.Signal // a communicator was revoked, or a rank or the process failed
	_        cpu.CacheLinePad
	waiter   wait.Waiter
	progress progress.Engine
	spare    spareRequests
	_        cpu.CacheLinePad
}

// A router is a Device that hands each message to another, by its destination's distance.
type router interface{ Route(topo.Distance) Device }

func (e *Endpoint) setDevice(d Device) {
	e.device = d
	for to := range e.routes {
		e.routes[to] = d
		if r, ok := d.(router); ok {
			e.routes[to] = r.Route(topo.Distance(to))
		}
	}
}

// Rank returns the endpoint's rank in the job.
func (e *Endpoint) Rank() int { return e.rank }

// ID returns the rank's UUID.
func (e *Endpoint) ID() ProcessID { return e.process.job.RankID(e.rank) }

// Process returns the process that the rank runs in.
func (e *Endpoint) Process() *Process { return e.process }

// Waiter returns what the rank's goroutines wait with.
func (e *Endpoint) Waiter() *wait.Waiter { return &e.waiter }

// Progress returns what runs the rank's nonblocking work.
func (e *Endpoint) Progress() *progress.Engine { return &e.progress }

// TrySend sends a standard-mode message without a request, if it can be done at once.
func (e *Endpoint) TrySend(to int, env Envelope, data []byte, more bool) bool {
	return e.usable(env.Context, to) && e.routes[e.process.distance(to)].TrySend(to, env, data, more)
}

// Send starts r as a send to r.Peer.
func (e *Endpoint) Send(r *Request) {
	r.kind = kindSend
	if !e.usable(r.Context, r.Peer) {
		r.Finish(e.check(r.Context, r.Peer))
		return
	}
	e.device.Send(r)
}

// Recv starts r as a receive: of the oldest message that it matches, or else of
// the first that comes and matches no older receive.
func (e *Endpoint) Recv(r *Request) {
	r.kind, r.entry.key = kindRecv, r.key()
	e.mu.Lock()
	if err := e.checkLocked(r.Context, r.Peer); err != nil {
		e.mu.Unlock()
		r.Finish(err)
		return
	}
	if found := e.unexpected.findMessage(r.entry.key); found != nil {
		e.unexpected.remove(found)
		e.mu.Unlock()
		found.message.Payload.Fetch(r)
		return
	}
	if e.discarded.has(r.Context) { // its message may have been dropped already
		e.mu.Unlock()
		r.Finish(ErrDiscarded)
		return
	}
	e.posted.push(&r.entry)
	e.mu.Unlock()
}

func (e *Endpoint) unpost(r *Request) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if r.entry.order == 0 {
		return false
	}
	e.posted.remove(&r.entry)
	return true
}

// Poll makes what progress it can without blocking, and reports whether it made
// any. If not, it lets other ranks, and the goroutines that work for them, run.
func (e *Endpoint) Poll() bool {
	if ran := e.progress.Poll(); e.device.Poll(e.rank, true) || ran {
		return true
	}
	if e.process.spins {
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

// driver is the device as one rank's waiter sees it.
type driver Endpoint

func (d *driver) Poll(remote bool) bool {
	return d.progress.Poll() || d.device.Poll(d.rank, remote)
}

func (d *driver) Park(remote bool) {
	d.progress.Park()
	d.device.Park(d.rank, remote)
}

func (d *driver) Unpark(remote bool) {
	d.device.Unpark(d.rank, remote)
	d.progress.Unpark()
}

// SetUnattended implements progress.Device. To the device, a rank that is away is parked.
func (d *driver) SetUnattended(away bool) {
	if away {
		d.device.Park(d.rank, true)
	} else {
		d.device.Unpark(d.rank, true)
	}
}
