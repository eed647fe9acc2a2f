// Package smpdev is the device for ranks that are goroutines of one process.
//
// A small message goes through the destination's inbox, a ring that the waiting
// rank polls (inbox.go). A larger one is offered to the destination and stays in
// the sender's slice until a receive matches it (offer.go); then it is copied
// once, by both ranks if it is large (transfer.go). If its elements lie apart, one
// rank packs it while the other unpacks (relay.go).
package smpdev

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	first      int // the lowest local rank
	ranks      []rank
	budget     *xdev.Budget
	eagerLimit int
	smallLimit int
	spins      bool
}

// A rank is the device's state for one local rank. Padding keeps what its
// senders only read apart from what they or the rank write.
type rank struct {
	endpoint *xdev.Endpoint
	inbox    *inbox       // nil if ranks do not spin: nobody would be polling it
	sleepers atomic.Int32 // goroutines of the rank that are parked
	_        cpu.CacheLinePad
	help     atomic.Pointer[transfer] // a copy that the rank is invited to share
	relays   atomic.Pointer[relay]    // a stack of those that it has to unpack
	_        cpu.CacheLinePad
	copying  atomic.Bool // it is sharing one, and will not see a further invitation soon
	offers   offers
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
		smallLimit: min(p.Job().EagerLimit, slotPayload),
		spins:      p.Spins() && len(endpoints) > 1,
	}
	for i, e := range endpoints {
		d.ranks[i].endpoint = e
		if d.spins {
			d.ranks[i].inbox = &inbox{endpoint: e, budget: d.budget, sleepers: &d.ranks[i].sleepers}
		}
	}
	return d, nil
}

func (d *device) rank(number int) *rank { return &d.ranks[number-d.first] }

func (d *device) TrySend(to int, env xdev.Envelope, data []byte, more bool) bool {
	if len(data) > d.smallLimit || d.budget.Free() < xdev.Cost(len(data)) {
		return false
	}
	dest := d.rank(to)
	if dest.inbox != nil && dest.sleepers.Load() == 0 && dest.inbox.push(&env, data, more) {
		return true
	}
	dest.inbox.flush()
	deliver(dest.endpoint, &env, data, d.budget)
	return true
}

// deliver pays for a small message only if it has to be stored.
func deliver(e *xdev.Endpoint, env *xdev.Envelope, data []byte, budget *xdev.Budget) {
	if e.Deliver(env, data, budget) {
		budget.Repay(-xdev.Cost(len(data)))
	}
}

// packLimit is the size up to which packing a message with a layout, for the
// inbox, costs less than meeting its receiver.
const packLimit = 1 << 10

// packRooms are per CPU, so one stays in its sender's cache, unlike a block of direct memory.
var packRooms = sync.Pool{New: func() any { return new([packLimit]byte) }}

func (d *device) sendPacked(r *xdev.Request) bool {
	room := packRooms.Get().(*[packLimit]byte)
	defer packRooms.Put(room)
	mpjbuf.Copy(room[:], nil, 0, r.Buffer.Data, r.Buffer.Layout, r.Buffer.Offset, r.Buffer.Len)
	return d.TrySend(r.Peer, r.Envelope, room[:r.Buffer.Len], r.More)
}

func (d *device) Send(r *xdev.Request) {
	if r.Buffer.Layout != nil && r.Buffer.Len <= packLimit && !r.Sync && d.spins && d.sendPacked(r) {
		r.Finish(nil)
		return
	}
	dest := d.rank(r.Peer)
	dest.inbox.flush() // earlier messages go first
	if recv := dest.endpoint.Claim(&r.Envelope); recv == nil {
		d.offer(r, dest)
	} else if !d.tryRelay(r, recv, dest) {
		d.move(r, recv, dest, r.More)
	}
}

func (d *device) Poll(number int, _ bool) bool {
	r := d.rank(number)
	// Relays go first, or a stream of small messages would keep them waiting.
	if r.unpackAll() || r.inbox.ready() && r.inbox.poll() {
		return true
	}
	if t := r.help.Load(); t != nil {
		r.help.CompareAndSwap(t, nil)
		r.copying.Store(true)
		t.work(r)
		r.copying.Store(false)
		r.offers.touch()
		return true
	}
	return r.offers.since.Load() != 0 && r.offers.storeStale()
}

func (d *device) Park(number int, _ bool) {
	r := d.rank(number)
	r.sleepers.Add(1)
	r.inbox.flush()
	r.unpackAll()
	r.offers.storeAll()
}

func (d *device) Unpark(number int, _ bool) { d.rank(number).sleepers.Add(-1) }

// Close finishes the relays of ranks that did not wait for them, which frees their memory.
func (d *device) Close() error {
	for i := range d.ranks {
		d.ranks[i].sleepers.Add(1) // a sender that is just starting one will unpack it too
		d.ranks[i].unpackAll()
	}
	return nil
}
