//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// tries is how often one call into C tests the requests.
	tries = 8
	// backoffDivisor shortens the pauses of a parked rank's poller, since a transfer may move only while the library is called.
	backoffDivisor = 64
)

// A Device is the library, as the one rank of this process uses it.
type Device struct {
	*libmpi.Plain
	endpoint *xdev.Endpoint
	self     *comm
	types    datatypes
	slice    wait.TimeSlice
	stuck    stuckHint
	comms    sync.Map      // from a context to its *comm
	inside   atomic.Uint32 // 1 if a goroutine is in a blocking send or receive
	calls    atomic.Int32  // that hold a comm
	closing  atomic.Bool   // no more may

	mu       sync.Mutex // guards the rest
	pending  libmpi.Table[*operation]
	receives map[*xdev.Request]*operation // those that can be cancelled
	probing  []*operation                 // receives that need their message's length first, oldest first
	parked   int
	helping  bool // a goroutine polls for the parked ones
	closed   bool
}

// An operation is a request of the library's that stands for one of the engine's.
type operation struct {
	libmpi.Request
	owner *xdev.Request
	comm  *comm // that it holds, or nil
	// end takes the result, and returns the owner's error. It may be nil.
	end func(libmpi.Status, error) error
	// probe, if set, is called until it has started the request, and reports whether it has.
	probe func() (bool, error)
}

// Start initializes the library.
func Start() (*Device, error) {
	plain, err := libmpi.StartPlain()
	if err != nil {
		return nil, err
	}
	d := &Device{Plain: plain, receives: map[*xdev.Request]*operation{}}
	d.self = d.newComm(d.Self)
	d.types.init()
	d.stuck.start()
	return d, nil
}

// Open is the xdev.Opener of a process that has this rank alone.
func (d *Device) Open(p *xdev.Process) (xdev.Device, error) {
	d.endpoint = p.Endpoints()[0]
	d.endpoint.DelegateTo(d)
	return d, nil
}

// Comms returns the library's world and self.
func (d *Device) Comms() (world, self core.Library) { return d.wrap(d.World), d.self }

// Link implements xdev.Device.
func (*Device) Link(topo.Distance) xdev.Link { return nil }

// follow ends op's owner once op is done.
func (d *Device) follow(op *operation) {
	if op.Done() {
		op.finish(op.Result())
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if op.probe != nil {
		d.probing = append(d.probing, op)
	} else {
		d.pending.Add(&op.Request, op)
	}
	if op.owner.IsReceive() {
		d.receives[op.owner] = op
	}
}

// followUnless is follow, unless op could not start because of err.
func (d *Device) followUnless(err error, op *operation) {
	if err != nil {
		op.end = nil
		op.finish(libmpi.Status{}, err)
	} else {
		d.follow(op)
	}
}

// hold holds c until op has finished.
func (op *operation) hold(c *comm) error {
	err := c.hold()
	if err == nil {
		op.comm = c
	}
	return err
}

func (op *operation) finish(status libmpi.Status, err error) {
	if err = translate(err); op.end != nil {
		err = op.end(status, err)
	}
	if op.comm != nil {
		op.comm.release()
	}
	op.owner.Finish(err)
}

// Poll implements xdev.Device. It leaves the work to any goroutine that is at it.
func (d *Device) Poll(int, bool) bool {
	if d.slice.Renew(); !d.mu.TryLock() {
		return false
	}
	var room [8]*operation
	ended := room[:0]
	if !d.closed {
		ended = d.pending.Test(ended, tries)
	}
	for _, op := range ended {
		delete(d.receives, op.owner)
	}
	matched, err := d.probeLocked()
	d.mu.Unlock()
	for _, op := range ended {
		op.finish(op.Result())
	}
	if err != nil {
		matched.finish(libmpi.Status{}, err)
	} else if matched != nil {
		d.follow(matched)
	}
	return len(ended) > 0 || matched != nil
}

// probeLocked removes and returns the oldest receive that has found its message, or has failed.
func (d *Device) probeLocked() (*operation, error) {
	for i := 0; i < len(d.probing) && !d.closed; i++ {
		op := d.probing[i]
		if found, err := op.probe(); found || err != nil {
			d.forgetLocked(op)
			return op, err
		}
	}
	return nil, nil
}

func (d *Device) forgetLocked(op *operation) {
	delete(d.receives, op.owner)
	d.probing, op.probe = slices.DeleteFunc(d.probing, func(other *operation) bool { return other == op }), nil
}

// Cancel implements xdev.Delegate. The libraries cannot withdraw a send.
func (d *Device) Cancel(r *xdev.Request) {
	d.mu.Lock()
	op := d.receives[r]
	delete(d.receives, r)
	probing := op != nil && op.probe != nil
	if probing {
		d.forgetLocked(op)
	} else if op != nil {
		d.pending.Cancel(&op.Request)
	}
	if d.mu.Unlock(); probing {
		op.finish(libmpi.Status{}, xdev.ErrCancelled)
	}
}

// Park implements xdev.Device.
func (d *Device) Park(int, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.parked++; !d.helping {
		d.helping = true
		go d.pollUntil(func() bool {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.helping = d.parked > 0 && !d.closed
			return !d.helping
		})
	}
}

// Unpark implements xdev.Device.
func (d *Device) Unpark(int, bool) {
	d.mu.Lock()
	d.parked--
	d.mu.Unlock()
}

// pollUntil polls without pause for as long as a waiting rank would, and then backs off.
func (d *Device) pollUntil(done func() bool) {
	for active := time.Now(); !done(); {
		if idle := time.Since(active); d.Poll(0, true) {
			active = time.Now()
		} else if idle > wait.Patience {
			libmpi.Backoff(idle / backoffDivisor)
		} else {
			wait.Yield()
		}
	}
}

// Close withdraws the receives that the rank has left, and waits for the rest, as MPI_Finalize requires.
func (d *Device) Close() error {
	d.closing.Store(true)
	libmpi.WithdrawRecv()
	d.pollUntil(func() bool {
		d.mu.Lock()
		left := slices.Collect(maps.Keys(d.receives))
		d.closed = len(left)+d.pending.Len() == 0 && d.calls.Load() == 0 && d.inside.Load() == 0
		closed := d.closed
		d.mu.Unlock()
		for _, r := range left {
			d.Cancel(r)
		}
		return closed
	})
	d.types.free()
	return nil
}
