package ipcdev

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/fifo"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

// A link is all the state for one peer process, whose ranks and this one's share it.
//
// It has two locks. reading is held while frames are acted on and while pieces are copied,
// so requests finish under it; sends never need it. mu may be taken under reading, and no
// Endpoint is called under mu.
//
// If both processes have one rank, the rings are connected to its Endpoint, which writes and
// reads small messages by itself. mu is then that Endpoint's lock, and guards in as well.
type link struct {
	device          *device
	peer            int
	allowance       int             // what it may have this process store
	areas           [3]*shm.Mapping // the two rings, and the peer's pool
	inCopy, outCopy *copyHeader
	connected       *xdev.Endpoint // or nil
	mu              *spin.Mutex
	backlog         atomic.Bool // queue or streams is not empty
	copying         atomic.Bool // a single copy has a piece for this process to claim
	ended           atomic.Bool // nothing more is read
	_               cpu.CacheLinePad

	reading spin.Mutex // only ever tried; guards the next three
	in      xdev.Reader
	eager   eagerMessage // the one that is arriving in chunks
	sharing *share       // the peer's single copy that this process takes part in
	_       cpu.CacheLinePad

	ownMu    spin.Mutex // what mu points to, unless the link is connected. mu guards the rest
	out      xdev.Writer
	queue    fifo.Queue[pending]    // frames and eager messages that found the ring full, in order
	streams  fifo.Queue[xdev.Frame] // payloads that were cleared to send
	pulls    fifo.Queue[*pull]      // single copies to this process; the first is under way
	turn     uint16                 // how many of those have begun
	ringOnly bool                   // a single copy has failed
	reported bool                   // damage to out has been reported
	err      error                  // set by abort
}

func newLink(d *device, peer int) (*link, error) {
	pair, err := d.host.Pair(peer)
	if err != nil {
		return nil, err
	}
	in, out, allowance := pair.In, pair.Out, d.allowance
	if pair.Late {
		allowance = xdev.NewcomerAllowance(d.job.Budget, pair.Members)
	}
	pool, err := d.host.Pool(peer)
	if err != nil {
		return nil, err
	}
	l := &link{device: d, peer: peer, allowance: allowance, areas: [...]*shm.Mapping{in, out, pool}, ringOnly: !d.host.SingleCopy(peer)}
	l.mu, l.inCopy, l.outCopy = &l.ownMu, &raw.Slice[copyHeader](in.Bytes())[0], &raw.Slice[copyHeader](out.Bytes())[0]
	setup := func(area *shm.Mapping, pool *xdev.Pool) xdev.RingSetup {
		return xdev.RingSetup{
			Memory: area.Bytes()[unsafe.Sizeof(copyHeader{}):], Peers: pair.Members, EagerLimit: d.job.EagerLimit,
			Allowance: allowance, Pool: pool,
		}
	}
	l.in.Init(setup(in, xdev.NewPool(pool.Bytes())), func() { d.host.RingBellIfAsleep(peer) })
	l.out.Init(setup(out, d.pool), l.knock)
	starts := d.process.Table().Starts()
	if first := starts[peer]; d.only != nil && peer != d.job.Process && starts[peer+1] == first+1 {
		l.connected, l.mu = d.only, d.only.Mutex()
		d.only.ConnectIn(first, &l.in)
		d.only.ConnectOut(first, &l.out)
	}
	return l, nil
}

func (l *link) release() {
	for _, area := range l.areas {
		area.Release()
	}
}

// knock makes the peer poll the ring again.
func (l *link) knock() {
	l.out.Watch()
	l.device.host.Announce(l.peer)
	l.device.host.RingBellIfAsleep(l.peer)
}

// Ring implements xdev.Watched.
func (l *link) Ring() *xdev.Reader { return &l.in }

// Busy implements xdev.Watched.
func (l *link) Busy() bool { return l.backlog.Load() || l.copying.Load() }

func (l *link) hasWork() bool { return (l.in.Waiting() || l.Busy()) && !l.ended.Load() }

// progress does a bounded amount of work, and reports whether there was any that it could do.
func (l *link) progress() (progress bool) {
	if l.reading.TryLock() {
		var err error
		if !l.ended.Load() {
			if progress, err = l.receive(); err == nil && l.copying.Load() {
				progress, err = true, l.copyPiece()
			}
		}
		if err != nil {
			l.ended.Store(true)
			l.device.host.Fail(l.peer, err)
		}
		l.reading.Unlock()
	}
	return l.backlog.Load() && l.flush() || progress
}

// traffic counts work that has no frame yet as sent, so that it is seen to be in flight.
func (l *link) traffic() (sent, consumed uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Position() + uint64(l.queue.Len()+l.streams.Len()+l.pulls.Len()), l.in.Position()
}

// abort ends every transfer with the peer, and no other. Later sends to it end with err too.
func (l *link) abort(err error) {
	for l.ended.Store(true); !l.reading.TryLock(); { // it is never given back
		time.Sleep(10 * time.Microsecond)
	}
	l.mu.Lock()
	l.err = err
	l.in.Stop()
	l.out.SetBacklog(true)
	l.device.pool.Reclaim(&l.out)
	l.outCopy.closed.Store(1)
	l.backlog.Store(false)
	l.copying.Store(false)
	queue, pulls := l.queue, l.pulls
	l.queue, l.streams, l.pulls = fifo.Queue[pending]{}, fifo.Queue[xdev.Frame]{}, fifo.Queue[*pull]{}
	l.mu.Unlock()

	if pulls.Len() > 0 {
		l.stopPeersWrites()
	}
	for pulls.Len() > 0 {
		pulls.Pop().in.Complete(err)
	}
	for queue.Len() > 0 {
		if r := queue.Pop().request; r != nil {
			r.Finish(err)
		}
	}
	if l.eager.in != nil {
		l.eager.in.Complete(err)
	}
	l.device.process.Abandon(l.peer, err)
}
