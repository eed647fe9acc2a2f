package rma

import "math/rand/v2"

// A piece is attached memory, and its offset in the region.
type piece struct {
	offset int
	memory []byte
}

func (p *piece) end() int { return p.offset + len(p.memory) }

// A pieceTree orders pieces that do not overlap, by where they end. It is a treap: no node
// has a higher priority than its parent, and since those are random, its depth is logarithmic. nil is empty.
type pieceTree struct {
	piece       *piece
	end         uint64
	priority    uint32
	left, right *pieceTree
}

// after returns the first piece that ends after a position, or nil.
func (t *pieceTree) after(position uint64) (first *piece) {
	for t != nil {
		if t.end > position {
			first, t = t.piece, t.left
		} else {
			t = t.right
		}
	}
	return first
}

func (t *pieceTree) with(p *piece, end uint64) *pieceTree {
	low, high := t.split(end)
	return low.join(&pieceTree{piece: p, end: end, priority: rand.Uint32()}).join(high)
}

func (t *pieceTree) without(end uint64) *pieceTree {
	low, rest := t.split(end)
	_, high := rest.split(end + 1)
	return low.join(high)
}

// split returns the nodes that end before a position, and the others.
func (t *pieceTree) split(position uint64) (low, high *pieceTree) {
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
func (t *pieceTree) join(high *pieceTree) *pieceTree {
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
