package xdev

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
)

// A key is what decides a match. A receive's may hold wildcards.
type key struct {
	context uint64
	source  int
	tag     int
}

func (e *Envelope) key() key { return key{e.Context, int(e.Source), e.Tag} }

// A shape says which parts of a key are wildcards.
type shape int

const (
	anySource shape = 1 << iota
	anyTag
	shapes
)

func (k key) shape() (s shape) {
	if k.source == AnySource {
		s |= anySource
	}
	if k.tag == AnyTag {
		s |= anyTag
	}
	return s
}

// as returns the pattern of shape s that matches k.
func (k key) as(s shape) key {
	if s&anySource != 0 {
		k.source = AnySource
	}
	if s&anyTag != 0 {
		k.tag = AnyTag
	}
	return k
}

func (k key) matches(message key) bool {
	return k.context == message.context &&
		(k.source == message.source || k.source == AnySource) &&
		(k.tag == message.tag || k.tag == AnyTag)
}

// An entry is a receive's or a message's place in a queue.
type entry struct {
	key     key
	order   uint64 // 0 while in no queue
	request *Request
	message *Message
	links   [1 + shapes]struct{ prev, next *entry } // the whole queue, then one ring per index
}

// shortScan is how many entries a search tries in order before it uses an
// index. Most programs match at the front, and so never hash.
const shortScan = 8

// A queue holds entries oldest first. Each index maps a pattern of one shape to
// the ring of entries that have it. It is built by the first search that needs
// it and kept until the queue empties, so every search takes amortized O(1).
type queue struct {
	first   *entry
	len     int
	hint    atomic.Uint64 // len, for those who do not hold the lock
	order   uint64
	indexed bool // some index exists
	indexes [shapes]map[key]*entry
}

func (q *queue) push(e *entry) {
	q.order++
	q.len++
	spin.Release(&q.hint, uint64(q.len))
	e.order = q.order
	q.first = link(q.first, e, 0)
	if !q.indexed {
		return
	}
	for s, index := range &q.indexes {
		if index != nil {
			q.index(e, shape(s))
		}
	}
}

func (q *queue) index(e *entry, s shape) {
	k := e.key.as(s)
	q.indexes[s][k] = link(q.indexes[s][k], e, 1+s)
}

func (q *queue) remove(e *entry) {
	q.len--
	spin.Release(&q.hint, uint64(q.len))
	e.order = 0
	q.first = unlink(q.first, e, 0)
	if q.indexed {
		q.unindex(e)
	}
}

func (q *queue) unindex(e *entry) {
	q.indexed = q.len > 0
	for s, index := range &q.indexes {
		if index == nil {
			continue
		}
		k := e.key.as(shape(s))
		if first := unlink(index[k], e, 1+shape(s)); first != nil {
			index[k] = first
		} else if delete(index, k); q.len == 0 {
			q.indexes[s] = nil
		}
	}
}

// lookup returns the oldest entry whose key, given shape s, is k.
func (q *queue) lookup(s shape, k key) *entry {
	if q.indexes[s] == nil {
		q.indexes[s], q.indexed = make(map[key]*entry), true
		for e, n := q.first, q.len; n > 0; e, n = e.links[0].next, n-1 {
			q.index(e, s)
		}
	}
	return q.indexes[s][k]
}

// findMessage returns the oldest message that pattern matches.
func (q *queue) findMessage(pattern key) *entry {
	for e, n := q.first, min(q.len, shortScan); n > 0; e, n = e.links[0].next, n-1 {
		if pattern.matches(e.key) {
			return e
		}
	}
	if q.len <= shortScan {
		return nil
	}
	return q.lookup(pattern.shape(), pattern)
}

// findReceive returns the oldest receive that matches message.
func (q *queue) findReceive(message key) (oldest *entry) {
	for e, n := q.first, min(q.len, shortScan); n > 0; e, n = e.links[0].next, n-1 {
		if e.key.matches(message) {
			return e
		}
	}
	if q.len <= shortScan {
		return nil
	}
	for s := range shapes {
		if e := q.lookup(0, message.as(s)); e != nil && (oldest == nil || e.order < oldest.order) {
			oldest = e
		}
	}
	return oldest
}

// extract removes and returns the entries that doomed selects.
func (q *queue) extract(doomed func(*entry) bool) (out []*entry) {
	for e, n := q.first, q.len; n > 0; n-- {
		next := e.links[0].next
		if doomed(e) {
			q.remove(e)
			out = append(out, e)
		}
		e = next
	}
	return out
}

// link appends e to the ring that starts at first, and returns its start.
func link(first, e *entry, ring shape) *entry {
	l := &e.links[ring]
	if first == nil {
		l.prev, l.next = e, e
		return e
	}
	last := first.links[ring].prev
	l.prev, l.next = last, first
	last.links[ring].next, first.links[ring].prev = e, e
	return first
}

// unlink takes e out of the ring that starts at first, and returns its start.
func unlink(first, e *entry, ring shape) *entry {
	l := &e.links[ring]
	prev, next := l.prev, l.next
	l.prev, l.next = nil, nil
	if next == e {
		return nil
	}
	prev.links[ring].next, next.links[ring].prev = next, prev
	if first == e {
		return next
	}
	return first
}
