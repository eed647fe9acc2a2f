package main

func oneSidedRows(options) []row {
	put, add, stream, gups := plain("put", 8), plain("fetchadd", 8), plain("putstream", 8), plain("gups", 32*mib)
	inMemory := func(w what, t target) row {
		return versus(w, t, ours(2, memory), peer(oshmem, 2, memory)).named("%v, one process", w)
	}
	// Debian turns off the component that gives Open MPI windows over TCP.
	windows := peer(openMPI, 2, tcp).with("--mca osc pt2pt")
	overTCP := func(w what, t target) row { return versus(w, t, ours(2, tcp), windows).named("%v, TCP", w) }

	// A ping-pong's figure is half a round trip.
	trip := versus(add, ratio(2*1.5), ours(2, tcp)).named("%v, TCP, against our one-way time", add)
	trip.peers = []probe{{"our ping-pong", ours(2, tcp), plain("pingpong", 8)}}
	return []row{
		inMemory(put, ratio(1)), inMemory(add, ratio(1)), inMemory(stream, none), inMemory(gups, none),
		trip, overTCP(add, none), overTCP(put, none), overTCP(stream, ratio(0.3)), overTCP(plain("winstream", 8), ratio(0.3)),
		overTCP(plain("putflood", 8), ratio(0.3)), overTCP(plain("put", mib), none), overTCP(gups, none),
	}
}
