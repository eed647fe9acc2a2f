package rma

import "math/rand/v2"

// An attachment is attached memory, and its offset in the region.
type attachment struct {
	offset int
	memory []byte
}

func (p *attachment) end() int { return p.offset + len(p.memory) }

// A treap orders attachments that do not overlap, by where they end. No node
// has a higher priority than its parent, and since those are random, its depth is logarithmic. nil is empty.
type treap struct {
	attachment  *attachment
	end         uint64
	priority    uint32
	left, right *treap
}

// after returns the first attachment that ends after a position, or nil.
func (t *treap) after(position uint64) (first *attachment) {
	for t != nil {
		if t.end > position {
			first, t = t.attachment, t.left
		} else {
			t = t.right
		}
	}
	return first
}

func (t *treap) with(p *attachment, end uint64) *treap {
	low, high := t.split(end)
	return low.join(&treap{attachment: p, end: end, priority: rand.Uint32()}).join(high)
}

func (t *treap) without(end uint64) *treap {
	low, rest := t.split(end)
	_, high := rest.split(end + 1)
	return low.join(high)
}

// split returns the nodes that end before a position, and the others.
func (t *treap) split(position uint64) (low, high *treap) {
	switch {
	case t == nil:
		return nil, nil
	case t.end < position:
		t.right, high = t.right.split(position)
		return t, high
	}
	low, t.left = t.left.split(position)
	return low, t
}

// join undoes split.
func (t *treap) join(high *treap) *treap {
	switch {
	case t == nil:
		return high
	case high == nil:
		return t
	case t.priority > high.priority:
		t.right = t.right.join(high)
		return t
	}
	high.left = t.join(high.left)
	return high
}
