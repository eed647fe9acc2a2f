package xdev

// A key is what decides a match. A receive's may hold wildcards.
type key struct {
	context uint64
	source  int
	tag     int
}

func (e *Envelope) key() key { return key{e.Context, int(e.Source), e.Tag} }

// matches reports whether a receive that asks for e takes a message.
func (e *Envelope) matches(message *Envelope) bool {
	return e.Context == message.Context &&
		(e.Source == message.Source || e.Source == AnySource) &&
		(e.Tag == message.Tag || e.Tag == AnyTag)
}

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

// An entry is a request's or a message's place in a queue.
type entry struct {
	// Envelope is what a message or a send carries, or a receive asks for.
	Envelope
	order      uint64 // 0 while in no queue
	prev, next *entry
	request    *Request
	message    *Message
	chains     *[shapes]struct{ prev, next *entry } // its place in each index, once it has been in one
}

func (e *entry) queued() bool { return e.order != 0 }

// shortScan is how many entries a search tries in order before it uses an
// index. Most programs match at the front, and so never hash. A queue of up
// to shortQueue entries is searched through sooner than an index is built.
const shortScan, shortQueue = 8, 64

// A queue holds entries oldest first. Each index maps a pattern of one shape to
// the circular chain of entries that have it. It is built by the first search that needs
// it and kept until the queue empties, so every search takes amortized O(1).
type queue struct {
	first, last *entry
	len         int
	order       uint64
	indexes     *[shapes]map[key]*entry // nil while there is none
}

func (q *queue) push(e *entry) {
	if q.link(e); q.indexes != nil {
		q.indexAll(e)
	}
}

// link and unlinkFirst leave the indexes alone, and are inlined.
func (q *queue) link(e *entry) {
	q.order++
	q.len++
	e.order = q.order
	if last := q.last; last == nil {
		q.first, q.last = e, e
	} else {
		e.prev, last.next, q.last = last, e, e
	}
}

func (q *queue) unlinkFirst(e *entry) {
	q.len--
	if next := e.next; next == nil {
		q.first, q.last = nil, nil
	} else {
		q.first, next.prev, e.next = next, nil, nil
	}
	e.order = 0
}

func (q *queue) remove(e *entry) {
	q.len--
	prev, next := e.prev, e.next
	if e.order = 0; prev == nil {
		q.first = next
	} else {
		prev.next, e.prev = next, nil
	}
	if next == nil {
		q.last = prev
	} else {
		next.prev, e.next = prev, nil
	}
	if q.indexes != nil {
		q.unindex(e)
	}
}

func (q *queue) indexAll(e *entry) {
	for s, index := range q.indexes {
		if index != nil {
			q.index(e, shape(s))
		}
	}
}

// index appends e to the chain of its pattern.
func (q *queue) index(e *entry, s shape) {
	if e.chains == nil {
		e.chains = new([shapes]struct{ prev, next *entry })
	}
	k, l := e.key().as(s), &e.chains[s]
	first := q.indexes[s][k]
	if first == nil {
		l.prev, l.next, q.indexes[s][k] = e, e, e
		return
	}
	l.prev, l.next = first.chains[s].prev, first
	l.prev.chains[s].next, first.chains[s].prev = e, e
}

func (q *queue) unindex(e *entry) {
	for s, index := range q.indexes {
		if index == nil {
			continue
		}
		k, l := e.key().as(shape(s)), &e.chains[s]
		if l.next == e {
			delete(index, k)
		} else if l.prev.chains[s].next, l.next.chains[s].prev = l.next, l.prev; index[k] == e {
			index[k] = l.next
		}
		l.prev, l.next = nil, nil
	}
	if q.len == 0 {
		q.indexes = nil
	}
}

// lookup returns the oldest entry whose key, given shape s, is k.
func (q *queue) lookup(s shape, k key) *entry {
	if q.indexes == nil {
		q.indexes = new([shapes]map[key]*entry)
	}
	if q.indexes[s] == nil {
		q.indexes[s] = make(map[key]*entry)
		for e := q.first; e != nil; e = e.next {
			q.index(e, s)
		}
	}
	return q.indexes[s][k]
}

// findMessage returns the oldest message that pattern matches.
func (q *queue) findMessage(pattern *Envelope) *entry {
	for e, n := q.first, 0; e != nil; e, n = e.next, n+1 {
		if n == shortScan && q.len > shortQueue {
			return q.lookup(pattern.key().shape(), pattern.key())
		}
		if pattern.matches(&e.Envelope) {
			return e
		}
	}
	return nil
}

// findReceive returns the oldest receive that matches message.
func (q *queue) findReceive(message *Envelope) *entry {
	for e, n := q.first, 0; e != nil; e, n = e.next, n+1 {
		if n == shortScan && q.len > shortQueue {
			return q.lookupReceive(message.key())
		}
		if e.matches(message) {
			return e
		}
	}
	return nil
}

func (q *queue) lookupReceive(message key) (oldest *entry) {
	for s := range shapes {
		if e := q.lookup(0, message.as(s)); e != nil && (oldest == nil || e.order < oldest.order) {
			oldest = e
		}
	}
	return oldest
}

// extract removes and returns the entries that doomed selects.
func (q *queue) extract(doomed func(*entry) bool) (out []*entry) {
	for e := q.first; e != nil; {
		next := e.next
		if doomed(e) {
			q.remove(e)
			out = append(out, e)
		}
		e = next
	}
	return out
}
