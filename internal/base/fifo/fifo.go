// Package fifo has a queue that reuses its memory.
package fifo

// A Queue holds items oldest first. The zero value is empty.
type Queue[T any] struct {
	items []T
	head  int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.head }

// First returns the oldest item, which is valid until the next Push or Pop.
func (q *Queue[T]) First() *T { return &q.items[q.head] }

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

// Pop removes the oldest item.
func (q *Queue[T]) Pop() (item T) {
	item, q.items[q.head] = q.items[q.head], item
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return item
}

// Items returns all items, oldest first, in a slice that is valid until the queue changes.
func (q *Queue[T]) Items() []T { return q.items[q.head:] }

// Remove takes out the item at index i of Items, in time that grows with i.
func (q *Queue[T]) Remove(i int) T {
	items := q.Items()
	item := items[i]
	copy(items[1:], items[:i])
	q.Pop()
	return item
}
