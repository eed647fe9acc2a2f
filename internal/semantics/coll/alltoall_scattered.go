package coll

// Alltoall with every block sent straight to its rank, at growing distances so
// that no rank is everybody's target at once: any p, any blocks, n bytes moved.
// Scattered keeps up to maxInFlight transfers in flight, for p/maxInFlight steps.
// Pairwise keeps one, for p-1 steps with no contention.

const maxInFlight = 32

func alltoallScattered(s stage) { alltoallInBatches(s, maxInFlight) }
func alltoallPairwise(s stage)  { alltoallInBatches(s, 1) }

func alltoallInBatches(s stage, width int) {
	s.repeat(max(1, ceilDiv(s.size-1, width)), func(s stage, turn int) {
		first := 1 + turn*width
		end := min(first+width, s.size)
		receive := func() {
			for d := first; d < end; d++ {
				s.recv(s.ahead(-d), s.block(s.out, s.ahead(-d)))
			}
		}
		sendFirst := s.blockLen <= sendFirstUpTo && !s.in.isBlock()
		if !sendFirst {
			receive()
		}
		for d := first; d < end; d++ {
			s.send(s.ahead(d), s.block(s.in, s.ahead(d)))
		}
		if turn == 0 {
			s.copy(s.block(s.out, s.rank), s.block(s.in, s.rank))
		}
		if sendFirst {
			receive()
		}
		s.wait()
	})
}
