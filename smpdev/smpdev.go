// Package smpdev is the device for ranks that are goroutines of one process.
//
// Two ranks that spin and talk often get a ring for their small messages (pair.go).
// Otherwise the sender hands a small message to the destination's Endpoint itself.
// A larger one stays in the sender's slice until a receive matches it; then it is copied
// once, by both ranks if it is large (transfer.go). If its elements lie apart, one
// rank packs it while the other unpacks (relay.go), and likewise if that is quicker past the caches (stream.go).
package smpdev

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	first      int // the lowest local rank
	ranks      []rank
	budget     *xdev.Budget
	eagerLimit int
	spins      bool
}

// A rank is the device's state for one local rank. Padding keeps what its
// senders only read apart from what they or the rank write.
type rank struct {
	endpoint *xdev.Endpoint
	rings    *rings       // nil if ranks do not spin: nobody would be polling them
	sleepers atomic.Int32 // goroutines of the rank that are parked
	_        cpu.CacheLinePad
	help     atomic.Pointer[transfer] // a copy that the rank is invited to share
	relays   atomic.Pointer[relay]    // a stack of those that it has to unpack
	_        cpu.CacheLinePad
	copying  atomic.Bool // it is sharing one, and will not see a further invitation soon
	_        cpu.CacheLinePad
}

// Open starts the device. It carries messages between the ranks of p only; in a
// job of several processes, hybdev pairs it with a network device.
func Open(p *xdev.Process) (xdev.Device, error) {
	endpoints := p.Endpoints()
	d := &device{
		first:      endpoints[0].Rank(),
		ranks:      make([]rank, len(endpoints)),
		budget:     p.Budget(),
		eagerLimit: p.Job().EagerLimit,
		spins:      p.Spins() && len(endpoints) > 1,
	}
	for i, e := range endpoints {
		if d.ranks[i].endpoint = e; d.spins {
			d.ranks[i].rings = &rings{from: make([]sender, len(endpoints))}
		}
	}
	return d, nil
}

func (d *device) rank(number int) *rank { return &d.ranks[number-d.first] }

func (d *device) Link(topo.Distance) xdev.Link { return d }

func (*device) Traits() xdev.Traits { return xdev.Traits{Direct: true} }

// smallLimit is the largest message that is copied twice to save a rendezvous, where there is no ring.
const smallLimit = 4 << 10

func (d *device) TrySend(from, to int, env xdev.Envelope, data []byte, _ bool) bool {
	if len(data) > smallLimit || d.budget.Free() < xdev.Cost(len(data)) {
		return false
	}
	dest := d.rank(to)
	if dest.rings != nil {
		d.drain(from, dest)
		d.count(from, dest)
	}
	if dest.endpoint.Deliver(&env, data, d.budget) { // it is paid for only if it has to be stored
		d.budget.Repay(-xdev.Cost(len(data)))
	}
	return true
}

func (d *device) Post(f xdev.Frame) error {
	dest := d.rank(f.To)
	if dest.rings != nil && (f.Kind == xdev.RequestToSend || f.Kind == xdev.Revoke) {
		d.drain(f.From, dest)
		d.count(f.From, dest)
	}
	return dest.endpoint.Handle(d, &f)
}

func (d *device) Pull(in *xdev.Incoming) bool {
	if !d.tryRelay(in) {
		d.move(in)
	}
	return true
}

func (d *device) Poll(number int, _ bool) bool {
	r := d.rank(number)
	// Relays go first, or a stream of small messages would keep them waiting.
	if r.unpackAll() || r.rings != nil && r.pollRings() {
		return true
	}
	t := r.help.Load()
	if t == nil {
		return false
	}
	r.help.CompareAndSwap(t, nil)
	r.copying.Store(true)
	t.work(r)
	r.copying.Store(false)
	r.endpoint.RenewOffers()
	return true
}

func (d *device) Park(number int, _ bool) {
	r := d.rank(number)
	if r.sleepers.Add(1); r.rings != nil {
		r.unwatchRings()
	}
	r.unpackAll()
}

func (d *device) Unpark(number int, _ bool) { d.rank(number).sleepers.Add(-1) }

// Close finishes the relays of ranks that did not wait for them, which frees their memory.
func (d *device) Close() error {
	for i := range d.ranks {
		r := &d.ranks[i]
		r.sleepers.Add(1) // a sender that is just starting one will unpack it too
		if r.unpackAll(); r.rings != nil {
			r.rings.stopTimer()
		}
	}
	return nil
}
