package coll

// Allgather after Bruck, without his rotation: any p. ⌈log p⌉ steps that move
// n bytes in all. A run of blocks that wraps around goes as two messages.
func allgatherBruck(s stage) {
	s.copy(s.block(s.out, s.rank), s.in)
	for have := 1; have < s.size; have *= 2 {
		n, source, dest := min(have, s.size-have), s.ahead(have), s.ahead(-have)
		s.recv(source, s.blocks(s.out, source, min(source+n, s.size)))
		if source+n > s.size {
			s.recv(source, s.blocks(s.out, 0, source+n-s.size))
		}
		s.send(dest, s.blocks(s.out, s.rank, min(s.rank+n, s.size)))
		if s.rank+n > s.size {
			s.send(dest, s.blocks(s.out, 0, s.rank+n-s.size))
		}
		s.wait()
	}
}
