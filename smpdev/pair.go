package smpdev

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/xdev"
)

const (
	// ringAfter is how many messages one rank sends another before they get a ring.
	ringAfter = 4
	// ringsPerRank is the memory of all the rings that one rank reads. Further senders go without.
	ringsPerRank     = 1 << 20
	minRing, maxRing = 32 << 10, 256 << 10
)

// rings are those that one rank reads. Matching then happens in its own cache, and
// the only line that crosses cores is the slot's. The rank empties them while it waits. A
// sender empties its own when the rank is parked, the ring is full, or a larger message must not overtake.
type rings struct {
	from    []sender // by local rank
	watched xdev.Watchlist[*pair]
	pool    xdev.Pool // of the rings that the rank writes

	mu     sync.Mutex // guards the rest
	memory int
	timer  *time.Timer
	closed bool
}

// A sender is what a rank keeps for each other that may send to it.
type sender struct {
	pair     atomic.Pointer[pair]
	messages atomic.Int32 // up to about ringAfter
}

// A pair is the ring from one rank to another.
type pair struct {
	_   cpu.CacheLinePad
	out xdev.Writer
	_   cpu.CacheLinePad
	in  xdev.Reader
	_   cpu.CacheLinePad
}

func (p *pair) Ring() *xdev.Reader { return &p.in }
func (*pair) Busy() bool           { return false }

// count notes a message that had no ring, and makes the ring if it is due.
func (d *device) count(from int, dest *rank) {
	s := &dest.rings.from[from-d.first]
	if s.messages.Load() >= ringAfter || s.messages.Add(1) != ringAfter {
		return
	}
	size := min(maxRing, max(minRing, ringsPerRank>>bits.Len(uint(len(d.ranks)-1))))
	if !dest.rings.reserve(size) {
		return
	}
	p, setup := new(pair), xdev.RingSetup{Memory: make([]byte, size), Peers: len(d.ranks), EagerLimit: d.eagerLimit, Budget: d.budget}
	setup.Pool = &d.rank(from).rings.pool
	p.in.Init(setup, nil)
	p.out.Init(setup, func() { dest.knock(p) })
	dest.endpoint.ConnectIn(from, &p.in)
	s.pair.Store(p) // before anything is in it, so that drain finds all of that
	d.rank(from).endpoint.ConnectOut(dest.endpoint.Rank(), &p.out)
}

func (r *rings) reserve(size int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memory+size > ringsPerRank {
		return false
	}
	r.memory += size
	return true
}

// drain delivers what a rank has put in its ring to dest.
func (d *device) drain(from int, dest *rank) {
	if p := dest.rings.from[from-d.first].pair.Load(); p != nil {
		dest.endpoint.Drain(&p.in)
	}
}

// knock follows a message in a ring that the rank does not watch.
func (r *rank) knock(p *pair) {
	if r.sleepers.Load() != 0 {
		r.endpoint.Drain(&p.in)
		return
	}
	p.out.Watch()
	r.rings.watched.Add(p)
	// A rank that parks counts itself and then unwatches its rings, so one of us sees this one.
	if r.sleepers.Load() != 0 {
		r.unwatchRings()
	}
}

func (r *rank) pollRings() (progress bool) {
	for _, p := range r.rings.watched.Poll() {
		if p.in.Waiting() && r.endpoint.Read(&p.in) {
			progress = true
		}
	}
	return progress
}

// unwatchRings leaves the rings of a parked rank to their senders.
func (r *rank) unwatchRings() {
	unsettled := r.rings.watched.Unwatch()
	if r.drainAll(); !unsettled {
		return
	}
	r.rings.mu.Lock()
	defer r.rings.mu.Unlock()
	if r.rings.timer != nil && !r.rings.closed {
		r.rings.timer.Reset(xdev.Settle)
	} else if !r.rings.closed {
		r.rings.timer = time.AfterFunc(xdev.Settle, r.lookAgain)
	}
}

func (r *rank) lookAgain() {
	if r.sleepers.Load() != 0 {
		r.drainAll()
	}
}

func (r *rank) drainAll() {
	for _, p := range r.rings.watched.All() {
		r.endpoint.Drain(&p.in)
	}
}

func (r *rings) stopTimer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
}
