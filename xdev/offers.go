package xdev

import (
	"time"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// An offer is a standard send on a Direct link that found no receive. Its payload stays
// with the sender, so that a receive posted a moment later still needs only one copy.
// If the sender has to wait for long, it has the payload stored at the receiver, and the send finishes.

// staleAfter is how long a waiting sender gives its receiver: about the time that the second copy takes at the eager limit.
const staleAfter = 10 * time.Microsecond

func (e *Endpoint) offerLocked(r *Request) {
	e.offers.push(&r.entry)
	spin.Release(&e.offeredAt, uint64(wait.Now())|1)
	if e.parked > 0 || e.unattended { // it is from a collective that goes on without its rank
		e.storeOffersLocked()
	}
}

func (e *Endpoint) unofferLocked(r *Request) {
	if e.offers.remove(&r.entry); e.offers.len == 0 {
		spin.Release(&e.offeredAt, 0)
	}
}

// RenewOffers notes that the rank's offers are being taken, so that none is stale.
func (e *Endpoint) RenewOffers() {
	if at := e.offeredAt.Load(); at != 0 {
		e.offeredAt.CompareAndSwap(at, uint64(wait.Now())|1)
	}
}

// storeStale has the oldest offer stored if it is stale, and reports whether it was.
func (e *Endpoint) storeStale() bool {
	if at := e.offeredAt.Load(); at == 0 || wait.Now()-time.Duration(at) <= staleAfter {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.storeOldestLocked()
}

func (e *Endpoint) storeOffersLocked() {
	for e.storeOldestLocked() {
		continue
	}
}

// storeOldestLocked reports false if there is no offer. If the budget has no room for it, its send waits for a receive.
func (e *Endpoint) storeOldestLocked() bool {
	if e.offers.len == 0 {
		return false
	}
	r := e.offers.first.request
	e.unofferLocked(r)
	f := Frame{Kind: store, To: r.Peer, ID: r.id}
	e.mu.Unlock()
	_ = e.post(&f) // a Direct link does not end
	e.mu.Lock()
	return true
}
