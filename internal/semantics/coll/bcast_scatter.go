package coll

// Bcast as a binomial scatter and a ring allgather: any p. log p + p-1 steps,
// and under 2n bytes through any rank.
func bcastScatter(s stage) {
	data, piece := s.out, ceilDiv(s.out.len, s.size)
	// pieces returns those of the ranks at the distances from first to end-1 from the root.
	pieces := func(first, end int) ref {
		from := min(first*piece, data.len)
		return data.slice(from, min(end*piece, data.len)-from)
	}
	s.downTree(pieces)
	// The ring skips the last hop, back to the root, whose buffer is only to be read.
	me, _ := s.subtree()
	s.repeat(s.size-1, func(s stage, turn int) {
		if i := (me - turn - 1 + s.size) % s.size; me != 0 {
			s.recv(s.ahead(-1), pieces(i, i+1))
		}
		if i := (me - turn + s.size) % s.size; me != s.size-1 {
			s.send(s.ahead(1), pieces(i, i+1))
		}
		s.wait()
	})
}
