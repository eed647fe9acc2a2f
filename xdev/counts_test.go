package xdev

import "testing"

func TestPeersPastTheLimitCountOnlyInTheTotal(t *testing.T) {
	e, _ := openHeld(t)
	const peers, stride = 10 * maxTalliedPeers, 1024
	for range 2 {
		for i := range peers {
			e.counters.sent.of(i * stride).add(i)
		}
	}
	to := e.SentTo()
	if got, want := e.Counts().Sent, (Tally{2 * peers, peers * (peers - 1)}); got != want || len(to) != maxTalliedPeers {
		t.Errorf("counted %v to %d peers, want %v", got, len(to), want)
	}
	for i := range maxTalliedPeers {
		if got := to[i*stride]; got != (Tally{2, int64(2 * i)}) {
			t.Errorf("peer %d has %v", i*stride, got)
		}
	}
}
