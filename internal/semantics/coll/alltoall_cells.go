package coll

// Alltoall and Allgather in the host's cells: each process publishes what it sends,
// and copies out what is for it. One meeting, and every byte copied twice.

func alltoallCells(s stage) {
	// The cell has the blocks by their distance, so that the nearest shares the flag's cache line.
	for d := 1; d < s.size; d++ {
		s.copy(ownCell((d-1)*s.blockLen, s.blockLen), s.block(s.in, s.ahead(d)))
	}
	s.copy(s.block(s.out, s.rank), s.block(s.in, s.rank))
	barrierCells(s)
	for d := 1; d < s.size; d++ {
		s.copy(s.block(s.out, s.ahead(-d)), cell(s.ahead(-d), (d-1)*s.blockLen, s.blockLen))
	}
}

func allgatherCells(s stage) {
	s.copy(ownCell(0, s.in.len), s.in)
	s.copy(s.block(s.out, s.rank), s.in)
	barrierCells(s)
	for d := 1; d < s.size; d++ {
		block := s.block(s.out, s.ahead(d))
		s.copy(block, cell(s.ahead(d), 0, block.len))
	}
}
