package coll

// cellsShort is the most bytes, of all processes together, that each reduces by itself.
const cellsShort = 8 << 10

// Allreduce in the host's cells: each process publishes its data and reduces
// everybody's. One meeting, and pn bytes combined by each.
func allreduceCells(s stage) {
	s.copy(ownCell(0, s.in.len), s.in)
	barrierCells(s)
	s.foldCells(s.out, s.in, 0, s.temporary(s.in.len))
}

// Allreduce in the host's cells, one cell's worth at a time: each process reduces one
// segment of everybody's data, and publishes the result. Two meetings for each cell's
// worth; n bytes combined and 3n copied by each, all of it in the caches.
func allreduceCellSegments(s stage) {
	segment := cellSize / s.size / (64 * s.unit) * 64 * s.unit
	partial := s.temporary(segment)
	s.repeat(ceilDiv(s.in.len, segment*s.size), func(s stage, turn int) {
		at := turn * segment * s.size
		n := min(segment*s.size, s.in.len-at)
		in, out, each := s.in.slice(at, n), s.out.slice(at, n), ceilDiv(n, s.size*s.unit)*s.unit
		of := func(r ref, rank int) ref { return r.slice(min(rank*each, n), min((rank+1)*each, n)-min(rank*each, n)) }
		mine := of(ownCell(0, n), s.rank)
		s.copy(ownCell(0, mine.at), in.slice(0, mine.at))
		s.copy(ownCell(mine.at+mine.len, n-mine.at-mine.len), in.slice(mine.at+mine.len, n-mine.at-mine.len))
		barrierCells(s)
		s.foldCells(of(out, s.rank), of(in, s.rank), mine.at, partial.slice(0, mine.len))
		s.copy(ownCell(0, mine.len), of(out, s.rank))
		barrierCells(s)
		for d := 1; d < s.size; d++ {
			result := of(out, s.ahead(d))
			s.copy(result, cell(s.ahead(d), 0, result.len))
		}
	})
}

// foldCells sets out to the reduction, in rank order, of own and of what the others'
// cells have at an offset. Only the last step writes out, which may be own.
func (s stage) foldCells(out, own ref, at int, partial ref) {
	operand := func(rank int) ref {
		if rank == s.rank {
			return own
		}
		return cell(rank, at, out.len)
	}
	acc := operand(0)
	for rank := 1; rank < s.size-1; rank++ {
		s.combine(partial, acc, operand(rank))
		acc = partial
	}
	s.combine(out, acc, operand(s.size-1))
}
