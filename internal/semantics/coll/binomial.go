package coll

import "math/bits"

// A binomial tree numbers the ranks by their distance from the root. A subtree is
// then a run of distances, and its first is the rank at its top.

// subtree returns this rank's distance from the root, and the width of its subtree
// in a full tree, which is also the distance back to its parent.
func (v *view) subtree() (first, width int) {
	if first = v.ahead(-v.root); first != 0 {
		return first, first & -first
	}
	return 0, 1 << bits.Len(uint(v.size-1))
}

// downTree receives from the parent and then sends to the children, the farthest first.
// data gives the message for the subtree of the distances from first to end-1.
func (s stage) downTree(data func(first, end int) ref) {
	me, width := s.subtree()
	if me != 0 {
		s.recvWait(s.ahead(-width), data(me, min(me+width, s.size)))
	}
	for child := width / 2; child > 0; child /= 2 {
		if me+child < s.size {
			s.send(s.ahead(child), data(me+child, min(me+2*child, s.size)))
		}
	}
	s.wait()
}

// upTree is downTree in reverse.
func (s stage) upTree(data func(first, end int) ref) {
	me, width := s.subtree()
	for child := 1; child < width && me+child < s.size; child *= 2 {
		s.recv(s.ahead(child), data(me+child, min(me+2*child, s.size)))
	}
	if s.wait(); me != 0 {
		s.sendWait(s.ahead(-width), data(me, min(me+width, s.size)))
	}
}
