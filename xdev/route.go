package xdev

import (
	"slices"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// A route is the short way of a small message: from the Endpoint of one rank through a ring
// to that of another, with no device in between. Its two sides are route_out.go and route_in.go. Either ring may be nil.
type route struct {
	out *Writer
	in  *Reader
}

type routes struct {
	table     []route
	firstPeer int // the rank of table[0]
}

func (r *routes) route(peer int) route {
	if i := uint(peer - r.firstPeer); i < uint(len(r.table)) {
		return r.table[i]
	}
	return route{}
}

func (r *routes) growTo(peer int) *route {
	if len(r.table) == 0 {
		r.firstPeer = peer
	}
	if peer < r.firstPeer {
		r.table, r.firstPeer = slices.Concat(make([]route, r.firstPeer-peer), r.table), peer
	}
	r.table = append(r.table, make([]route, max(0, peer-r.firstPeer+1-len(r.table)))...)
	return &r.table[peer-r.firstPeer]
}

// ConnectOut makes e write its small messages for a rank to w, as Plain frames. From now on, e's lock guards w.
func (e *Endpoint) ConnectOut(to int, w *Writer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.growTo(to).out = w
}

// ConnectIn makes e read the Plain frames of a rank from r. From now on, e's lock guards r. The
// rank reads only while it waits or probes for that peer, so the device still polls r, and calls Read.
func (e *Endpoint) ConnectIn(from int, r *Reader) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.growTo(from).in, r.plainBelow = r, uint64(r.longest)+1
}

// Disconnect undoes ConnectIn and ConnectOut, for a rank that is dead.
func (e *Endpoint) Disconnect(peer int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.growTo(peer)
	if r.out != nil && r.out.sent.Messages > 0 {
		t := e.counters.sent.of(peer)
		*t = t.plus(r.out.sent)
	}
	*r = route{}
}

// Mutex returns e's lock, for what shares it: a device that uses a ring's end beside e, or the owner of a Request.
func (e *Endpoint) Mutex() *spin.Mutex { return &e.mu }

// lockedPolls bounds how often a ring is polled under the lock: for a few microseconds.
const lockedPolls = 2048
