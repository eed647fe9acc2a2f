package coll

// Exchange sends and receives the listed blocks all at once: neighbourhoods, and most
// collectives between two groups. One step. Empty blocks travel too, so that wrong
// counts are noticed.
func exchange(s stage) {
	s.repeat(s.shape.recvs, func(s stage, i int) { s.add(step{action: doRecv, peer: blockPeer, a: s.block(s.out, i)}) })
	s.repeat(s.shape.sends, func(s stage, i int) { s.add(step{action: doSend, peer: blockPeer, a: s.block(s.in, i)}) })
	s.wait()
}
