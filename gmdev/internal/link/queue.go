package link

// An entry is an item that can be in one queue.
type entry[T any] struct {
	item T
	next *entry[T]
}

// A queue is a linked list. Unlike a slice it holds no memory when empty,
// which keeps an idle peer small however busy it once was.
type queue[T any] struct{ first, last *entry[T] }

func (q *queue[T]) push(e *entry[T]) { q.insert(q.last, e) }

// insert puts e after prev, or first if prev is nil.
func (q *queue[T]) insert(prev, e *entry[T]) {
	if prev == nil {
		e.next, q.first = q.first, e
	} else {
		e.next, prev.next = prev.next, e
	}
	if e.next == nil {
		q.last = e
	}
}

// remove takes out the entry after prev, or the first if prev is nil.
func (q *queue[T]) remove(prev *entry[T]) *entry[T] {
	at := &q.first
	if prev != nil {
		at = &prev.next
	}
	e := *at
	if *at = e.next; e.next == nil {
		q.last = prev
	}
	return e
}

// poolLimit is enough entries for all that may be in flight to one peer.
const poolLimit = 2048

// A pool keeps spare entries for all the peers of a node.
type pool[T any] struct {
	spare *entry[T]
	count int
}

// get returns an entry whose item is as put left it.
func (p *pool[T]) get() *entry[T] {
	e := p.spare
	if e == nil {
		return new(entry[T])
	}
	p.spare = e.next
	p.count--
	return e
}

func (p *pool[T]) put(e *entry[T]) {
	if p.count < poolLimit {
		e.next, p.spare = p.spare, e
		p.count++
	}
}
