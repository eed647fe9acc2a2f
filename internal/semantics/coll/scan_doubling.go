package coll

// Scan and Exscan by doubling the distance: any p, any operation. ⌈log p⌉ steps,
// each moving and combining n bytes (an Exscan combines twice that).
func scanDoubling(s stage) {
	// sum is the reduction up to and including this rank, which it passes on.
	sum, acc, spare := s.in, s.out, s.temporary(s.in.len)
	if s.kind == Exscan {
		if acc = s.temporary(s.in.len); s.in == s.out {
			s.copy(acc, s.in)
			sum = acc
		}
	}
	for distance := 1; distance < s.size; distance *= 2 {
		theirs := receiveBuffer(acc, sum, spare)
		if s.kind == Exscan {
			if theirs = spare; distance == 1 {
				theirs = s.out
			}
		}
		if s.rank >= distance {
			s.recv(s.rank-distance, theirs)
		}
		if s.rank+distance < s.size {
			s.send(s.rank+distance, sum)
		}
		if s.wait(); s.rank < distance {
			continue
		}
		if s.kind == Exscan && distance > 1 {
			s.combine(s.out, theirs, s.out)
		}
		if s.kind == Scan || s.rank+2*distance < s.size {
			s.combine(acc, theirs, sum)
			sum = acc
		}
	}
	if s.kind == Scan {
		s.copy(s.out, sum)
	}
}
