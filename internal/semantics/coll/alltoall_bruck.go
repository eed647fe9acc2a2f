package coll

// Alltoall after Bruck: any p. ⌈log p⌉ steps, each moving half of the buffer. A
// block that has d ranks to go hops once for each set bit of d.
func alltoallBruck(s stage) {
	held, half := s.temporary(s.in.len), s.size/2*s.blockLen
	out, in := s.temporary(half), s.temporary(half)
	s.rotate(held, s.in, s.rank) // held has the blocks by their distance
	for bit := 1; bit < s.size; bit *= 2 {
		// The distances that have the bit set come in runs of that length.
		runs := ceilDiv(s.size-bit, 2*bit)
		run := func(s stage, packed ref, i int) (inHeld, inPacked ref) {
			inHeld = s.blocks(held, (2*i+1)*bit, min((2*i+2)*bit, s.size))
			return inHeld, packed.slice(i*bit*s.blockLen, inHeld.len)
		}
		_, last := run(s, out, runs-1)
		s.repeat(runs, func(s stage, i int) {
			from, to := run(s, out, i)
			s.copy(to, from)
		})
		s.shift(s.ahead(bit), out.slice(0, last.at+last.len), s.ahead(-bit), in.slice(0, last.at+last.len))
		s.repeat(runs, func(s stage, i int) { s.copy(run(s, in, i)) })
	}
	s.repeat(s.size, func(s stage, d int) { s.copy(s.block(s.out, s.ahead(-d)), s.block(held, d)) })
}
