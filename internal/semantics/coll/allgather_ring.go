package coll

// Allgather around a ring: any p, any blocks. p-1 steps that move n bytes in
// all, between neighbours only.
func allgatherRing(s stage) {
	if s.size == 1 {
		s.copy(s.block(s.out, 0), s.in)
	}
	s.repeat(s.size-1, func(s stage, turn int) {
		s.recv(s.ahead(1), s.block(s.out, s.ahead(turn+1)))
		if turn == 0 { // the neighbour need not wait for this rank's own copy
			s.send(s.ahead(-1), s.in)
			s.copy(s.block(s.out, s.rank), s.in)
		} else {
			s.send(s.ahead(-1), s.block(s.out, s.ahead(turn)))
		}
		s.wait()
	})
}
