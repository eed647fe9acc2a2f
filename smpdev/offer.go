package smpdev

import (
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// An offer is a send that found no receive. Its payload stays with the sender,
// so that a receive posted a moment later still needs only one copy. If the send
// may be buffered and its rank has to wait, the rank stores the payload and goes on.
type offer struct {
	xdev.Message
	device *device
	from   *rank

	// These are guarded by from.offers.mu.
	send       *xdev.Request // nil once stored, matched or withdrawn
	block      mpjbuf.Block  // the payload, once stored
	prev, next *offer        // in from.offers, if listed
	listed     bool
	generation uint64 // how often the offer has been used
}

// offers is a rank's offers that may be stored, oldest first.
type offers struct {
	mu          spin.Mutex // guards the list, and the state of all the rank's offers
	first, last *offer
	spare       []*offer     // not shared between ranks, so a stale Handle is read under the right lock
	since       atomic.Int64 // when one was last made or taken; 0 if none is listed
}

const (
	// staleAfter is how long a waiting sender gives its receiver before it makes
	// the second copy itself: about the time that copy takes at the eager limit.
	staleAfter = 10 * time.Microsecond
	maxSpare   = 128
)

func (d *device) offer(send *xdev.Request, dest *rank) {
	from := d.rank(send.Endpoint().Rank())
	list := &from.offers
	list.mu.Lock()
	var o *offer
	if n := len(list.spare); n > 0 {
		o, list.spare = list.spare[n-1], list.spare[:n-1]
	} else {
		o = &offer{device: d, from: from}
		o.Payload = o
	}
	o.Envelope, o.Size, o.send, send.Handle = send.Envelope, send.Buffer.Len, send, o
	o.generation++
	generation, storable := o.generation, !send.Sync && send.Buffer.Len <= d.eagerLimit
	list.mu.Unlock()

	// From here on the send may finish and be reused, and so may the offer.
	dest.endpoint.Arrive(&o.Message)

	// Only a message that was accepted may be stored, or its refusal would go unheard.
	if !storable {
		return
	}
	list.mu.Lock()
	if o.send != nil && o.generation == generation {
		list.add(o)
	}
	list.mu.Unlock()
	// Park stored the offers so far. This one is from a collective that goes on while its rank is parked.
	if from.sleepers.Load() != 0 {
		list.storeAll()
	}
}

// Fetch implements xdev.Payload.
func (o *offer) Fetch(recv *xdev.Request) {
	d, from, env := o.device, o.from, o.Envelope
	send, block := o.end()
	if send != nil {
		d.move(send, recv, from, recv.More)
		return
	}
	recv.Fill(&env, block.Bytes())
	d.free(block)
}

// Refuse implements xdev.Payload.
func (o *offer) Refuse(err error) {
	if send, block := o.end(); send != nil {
		send.Finish(err)
	} else {
		o.device.free(block)
	}
}

func (d *device) free(block mpjbuf.Block) {
	cost := xdev.Cost(len(block.Bytes()))
	block.Free()
	d.budget.Repay(cost)
}

func (d *device) Cancel(send *xdev.Request) {
	o, ok := send.Handle.(*offer)
	if !ok {
		return
	}
	o.from.offers.mu.Lock()
	ok = o.send == send && d.rank(send.Peer).endpoint.Withdraw(&o.Message)
	if ok {
		o.endLocked()
	}
	o.from.offers.mu.Unlock()
	if ok {
		send.Finish(xdev.ErrCancelled)
	}
}

// end recycles o, and returns its send or else its stored payload.
func (o *offer) end() (*xdev.Request, mpjbuf.Block) {
	o.from.offers.mu.Lock()
	defer o.from.offers.mu.Unlock()
	return o.endLocked()
}

func (o *offer) endLocked() (*xdev.Request, mpjbuf.Block) {
	list, send, block := &o.from.offers, o.send, o.block
	if o.listed {
		list.remove(o)
	}
	o.send, o.block = nil, mpjbuf.Block{}
	if len(list.spare) < maxSpare {
		list.spare = append(list.spare, o)
	}
	return send, block
}

func (l *offers) add(o *offer) {
	o.prev, o.next, o.listed = l.last, nil, true
	if l.last == nil {
		l.first = o
	} else {
		l.last.next = o
	}
	l.last = o
	l.since.Store(int64(wait.Now()))
}

func (l *offers) remove(o *offer) {
	if o.prev == nil {
		l.first = o.next
	} else {
		o.prev.next = o.next
	}
	if o.next == nil {
		l.last = o.prev
	} else {
		o.next.prev = o.prev
	}
	o.prev, o.next, o.listed = nil, nil, false
	if l.first == nil {
		l.since.Store(0)
	}
}

// touch notes that the rank's offers are being taken, so none is stale.
func (l *offers) touch() {
	if since := l.since.Load(); since != 0 {
		l.since.CompareAndSwap(since, int64(wait.Now()))
	}
}

func (l *offers) storeStale() bool {
	since := l.since.Load()
	return since != 0 && wait.Now()-time.Duration(since) > staleAfter && l.storeOldest()
}

func (l *offers) storeAll() {
	for l.since.Load() != 0 && l.storeOldest() {
		continue
	}
}

// storeOldest finishes the oldest listed send if the budget has room for it.
// Otherwise that send waits for its receive.
func (l *offers) storeOldest() bool {
	var send *xdev.Request
	l.mu.Lock()
	o := l.first
	if o != nil {
		l.remove(o)
		send = o.storeLocked()
	}
	l.mu.Unlock()
	if send != nil {
		send.Finish(nil)
	}
	return o != nil
}

// storeLocked copies the payload and returns the send that this frees, or nil.
func (o *offer) storeLocked() *xdev.Request {
	if !o.device.budget.Take(xdev.Cost(o.Size)) {
		return nil
	}
	block, err := mpjbuf.Alloc(o.Size)
	if err != nil {
		o.device.budget.Repay(xdev.Cost(o.Size))
		return nil
	}
	send := o.send
	xdev.Copy(xdev.Contiguous(block.Bytes()), send.Buffer)
	o.send, o.block = nil, block
	return send
}
