package coll

// Gather and Scatter straight to and from the root: any p, any blocks. One step that
// moves n bytes, but the root handles p-1 messages. Empty blocks travel too, so that
// wrong counts are noticed.

func gatherLinear(s stage) {
	if s.rank != s.root {
		s.sendWait(s.root, s.in)
		return
	}
	s.repeat(s.size-1, func(s stage, turn int) { s.recv(s.ahead(turn+1), s.block(s.out, s.ahead(turn+1))) })
	s.copy(s.block(s.out, s.rank), s.in)
	s.wait()
}

func scatterLinear(s stage) {
	if s.rank != s.root {
		s.recvWait(s.root, s.out)
		return
	}
	s.repeat(s.size-1, func(s stage, turn int) { s.send(s.ahead(turn+1), s.block(s.in, s.ahead(turn+1))) })
	s.copy(s.out, s.block(s.in, s.rank))
	s.wait()
}
