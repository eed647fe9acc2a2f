package smpdev

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/xdev"
)

// twoSpinningRanks opens a process whose ranks may have rings, on any machine.
func twoSpinningRanks(t *testing.T) (*device, []*xdev.Endpoint) {
	t.Helper()
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))))
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 2}, CPUs: 2}, Open)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	return p.Device().(*device), p.Endpoints()
}

func receive(e *xdev.Endpoint, from, size int) *xdev.Request {
	r := e.NewRequest()
	r.Source, r.Peer, r.Buffer = int32(from), from, xdev.Contiguous(make([]byte, size))
	e.Recv(r)
	return r
}

// sendSmall sends rank 1 one byte, through the ring if there is one.
func sendSmall(t *testing.T, from *xdev.Endpoint, tag int, value byte) {
	t.Helper()
	if !from.TrySend(1, &xdev.Envelope{Source: int32(from.Rank()), Tag: tag}, []byte{value}, false) {
		t.Fatal("a small message was refused")
	}
}

// ringed is twoSpinningRanks with an empty ring from rank 0, which rank 1 watches.
func ringed(t *testing.T) (*device, []*xdev.Endpoint, *pair) {
	t.Helper()
	d, ranks := twoSpinningRanks(t)
	for range ringAfter + 1 {
		sendSmall(t, ranks[0], 0, 0)
		if err := receive(ranks[1], 0, 1).Wait(nil); err != nil {
			t.Fatal(err)
		}
	}
	p := d.rank(1).rings.from[0].pair.Load()
	if p == nil || !p.out.Watched() || p.in.Position() != 1 {
		t.Fatal("the ranks do not use a ring")
	}
	return d, ranks, p
}

func TestParkedRankGetsWhatWasInItsRingAndWhatComesLater(t *testing.T) {
	d, ranks, _ := ringed(t)
	before, after := receive(ranks[1], 0, 1), receive(ranks[1], 0, 1)
	if sendSmall(t, ranks[0], 0, 1); before.Done() {
		t.Fatal("the message did not go through the ring")
	}
	if d.Park(1, false); !before.Done() {
		t.Error("a message stays in the ring of a rank that parks")
	}
	if sendSmall(t, ranks[0], 0, 2); !after.Done() {
		t.Error("a message stays in the ring of a rank that is parked")
	}
}

// The order that loses a wake-up: the sender finds the ring watched, the rank
// parks and finds it empty, and only then does the sender's store become visible.
func TestFrameThatAppearsAfterItsRankParkedIsDelivered(t *testing.T) {
	d, ranks, p := ringed(t)
	r := receive(ranks[1], 0, 1)
	ranks[0].Lock()
	for arrived := false; !arrived; d.Unpark(1, false) { // again, if this goroutine was held up for all of Settle
		p.out.Watch()
		start := time.Now()
		d.Park(1, false)
		if time.Since(start) > xdev.Settle/2 {
			continue
		}
		p.out.Publish(xdev.Plain, 0, &xdev.Envelope{}, 0)
		if time.Since(start) >= xdev.Settle {
			d.Poll(1, false)
		}
		for deadline := time.Now().Add(time.Minute); !r.Done(); time.Sleep(xdev.Settle) {
			if time.Now().After(deadline) {
				t.Fatal("the frame stays in the ring of a rank that is parked")
			}
		}
		arrived = true
	}
	ranks[0].Unlock()
}

func TestLargerMessageDoesNotOvertakeTheRing(t *testing.T) {
	_, ranks, _ := ringed(t)
	first, second := receive(ranks[1], 0, 2*smallLimit), receive(ranks[1], 0, 2*smallLimit)
	sendSmall(t, ranks[0], 0, 1)
	send(ranks[0], 1, xdev.Contiguous(make([]byte, smallLimit+1)))
	err := errors.Join(first.Wait(nil), second.Wait(nil))
	if _, size := first.Received(); err != nil || size != 1 {
		t.Errorf("the first receive got %d bytes, with error %v", size, err)
	}
}

func TestRingsOfARankAreBounded(t *testing.T) {
	const ranks = 3 * ringsPerRank / minRing
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(ranks))
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, ranks}, CPUs: ranks}, Open)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	for _, from := range p.Endpoints() {
		for i := range 2 * ringAfter {
			sendSmall(t, from, 0, byte(i))
			if r := receive(p.Endpoint(1), from.Rank(), 1); r.Wait(nil) != nil || r.Buffer.Data[0] != byte(i) {
				t.Fatalf("message %d of rank %d arrived as %v, with error %v", i, from.Rank(), r.Buffer.Data, r.Err())
			}
		}
	}
	if memory := p.Device().(*device).rank(1).rings.memory; memory != ringsPerRank {
		t.Errorf("the rank reads %d bytes of rings", memory)
	}
}

// Then releases its request, and the owner reuses it, while Send may not have returned. -race checks that Send keeps off.
func TestSendLeavesAFinishedRequestAlone(t *testing.T) {
	const size, rounds = smallLimit + 1, 3000
	_, ranks := twoSpinningRanks(t)
	var receiver sync.WaitGroup
	receiver.Go(func() {
		for range rounds {
			if err := receive(ranks[1], 0, size).Wait(nil); err != nil {
				t.Error(err)
			}
		}
	})
	data, finished := make([]byte, size), make(chan struct{})
	for range rounds {
		r := ranks[0].NewRequest()
		r.Peer, r.Buffer, r.Then = 1, xdev.Contiguous(data), func(r *xdev.Request) {
			r.Release()
			go func() { finished <- struct{}{} }()
		}
		ranks[0].Send(r)
		<-finished
	}
	receiver.Wait()
}

func TestSenderDoesNotWaitForARingThatNobodyEmpties(t *testing.T) {
	const messages = 1000
	_, ranks, _ := ringed(t)
	for i := range messages {
		sendSmall(t, ranks[0], 0, byte(i))
	}
	for i := range messages {
		if r := receive(ranks[1], 0, 1); r.Wait(nil) != nil || r.Buffer.Data[0] != byte(i) {
			t.Fatalf("message %d arrived as %v, with error %v", i, r.Buffer.Data, r.Err())
		}
	}
}
