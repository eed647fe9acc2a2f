package smpdev

import (
	"runtime"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/xdev"
)

// twoSpinningRanks opens a process whose ranks have inboxes, on any machine.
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

// The order that loses a wake-up: the sender sees that nobody is parked, the
// receiver parks and finds its ring empty, and only then does the sender push.
func TestMessagePushedJustAfterItsRankParkedIsDelivered(t *testing.T) {
	d, ranks := twoSpinningRanks(t)
	r := receive(ranks[1], 0, 0)
	d.Park(1, false)
	if !d.rank(1).inbox.push(&xdev.Envelope{}, nil, false) {
		t.Fatal("the ring is full")
	}
	if !r.Done() {
		t.Error("the message stays in the ring of a rank that is parked")
	}
}

// Then releases its request, and the owner reuses it, while Send may not have returned. -race checks that Send keeps off.
func TestSendLeavesAFinishedRequestAlone(t *testing.T) {
	const size, rounds = slotPayload + 1, 3000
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
	const messages = 3 * inboxSlots
	d, ranks := twoSpinningRanks(t)
	for i := range messages {
		if !d.TrySend(1, xdev.Envelope{}, []byte{byte(i)}, false) {
			t.Fatalf("message %d was refused", i)
		}
	}
	for i := range messages {
		if r := receive(ranks[1], 0, 1); r.Wait(nil) != nil || r.Buffer.Data[0] != byte(i) {
			t.Fatalf("message %d arrived as %v, with error %v", i, r.Buffer.Data, r.Err())
		}
	}
}
