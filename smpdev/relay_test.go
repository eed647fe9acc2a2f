package smpdev

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// column returns a random buffer whose message is 8 bytes of every 24.
func column(t *testing.T, elements int) xdev.Buffer {
	t.Helper()
	elem, err := datatype.Of[byte]()
	if err != nil {
		t.Fatal(err)
	}
	layout, err := datatype.Vector(elements, 8, 24, elem)
	if err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 24*elements)
	_, _ = rand.NewChaCha8([32]byte{byte(elements)}).Read(data) // it never fails
	return xdev.Buffer{Data: data, Layout: layout, Len: layout.Size()}
}

func packed(b xdev.Buffer) []byte {
	all := make([]byte, b.Len)
	xdev.Copy(xdev.Contiguous(all), b)
	return all
}

func send(e *xdev.Endpoint, to int, b xdev.Buffer) *xdev.Request {
	r := e.NewRequest()
	r.Source, r.Peer, r.Buffer = int32(e.Rank()), to, b
	e.Send(r)
	return r
}

func TestRelayWaitsForItsRankToPollOrPark(t *testing.T) {
	for name, attend := range map[string]func(*device){
		"poll": func(d *device) { d.Poll(1, false) },
		"park": func(d *device) { d.Park(1, false) },
	} {
		d, ranks := twoSpinningRanks(t)
		var receives []*xdev.Request
		var want [][]byte
		for _, elements := range []int{600, 10001} {
			source := column(t, elements)
			r := receive(ranks[1], 0, source.Len)
			if !send(ranks[0], 1, source).Done() || r.Done() {
				t.Fatalf("%s: a column of %d was not left to its receiver", name, elements)
			}
			receives, want = append(receives, r), append(want, packed(source))
			clear(source.Data)
		}
		attend(d)
		for i, r := range receives {
			if !r.Done() || !bytes.Equal(r.Buffer.Data, want[i]) {
				t.Errorf("%s: message %d has not arrived whole", name, i)
			}
		}
	}
}

// parksFirst parks rank 1 after the look that tryRelay would take.
type parksFirst struct{ *device }

func (d parksFirst) Pull(in *xdev.Incoming) bool {
	stage, err := mpjbuf.Alloc(in.Size)
	d.Park(1, false)
	d.relay(in, d.rank(1), stage, nil)
	return err == nil
}

// The order that loses a wake-up: the sender sees that nobody is parked, and the receiver parks before the push.
func TestRelayPushedJustAfterItsRankParkedIsUnpacked(t *testing.T) {
	d, ranks := twoSpinningRanks(t)
	source := column(t, 600)
	r := receive(ranks[1], 0, source.Len)
	err := ranks[1].Handle(parksFirst{d}, &xdev.Frame{Kind: xdev.RequestToSend, To: 1, Size: source.Len, Payload: source})
	if err != nil || !r.Done() || !bytes.Equal(r.Buffer.Data, packed(source)) {
		t.Error("the message stays with a rank that is parked")
	}
}

func TestRelayIsUnpackedWhileItIsPacked(t *testing.T) {
	_, ranks := twoSpinningRanks(t)
	for elements := 600; elements < 100_000; elements += elements / 8 {
		source, r := column(t, elements), ranks[1].NewRequest()
		r.Buffer = column(t, elements+1)
		ranks[1].Recv(r)
		go send(ranks[0], 1, source)
		if err := r.Wait(nil); err != nil || !bytes.Equal(packed(r.Buffer.Slice(0, source.Len)), packed(source)) {
			t.Fatalf("a column of %d arrived changed, with error %v", elements, err)
		}
	}
}

func TestRelayToAShortReceiveIsTruncated(t *testing.T) {
	_, ranks := twoSpinningRanks(t)
	r := receive(ranks[1], 0, 8)
	if err := send(ranks[0], 1, column(t, 600)).Wait(nil); err != nil || !errors.Is(r.Wait(nil), xdev.ErrTruncate) {
		t.Errorf("the send ended with %v, and the receive with %v", err, r.Err())
	}
}

func TestRelayDoesNotWaitBehindSmallMessages(t *testing.T) {
	d, ranks, _ := ringed(t)
	source := column(t, 600)
	r := receive(ranks[1], 0, source.Len)
	send(ranks[0], 1, source)
	sendSmall(t, ranks[0], 9, 1)
	if d.Poll(1, false); !r.Done() {
		t.Error("a later message went first")
	}
}

func TestRelayThatNobodyWaitsForEndsWithTheDevice(t *testing.T) {
	d, ranks := twoSpinningRanks(t)
	source := column(t, 600)
	r := receive(ranks[1], 0, source.Len)
	send(ranks[0], 1, source)
	if err := d.Close(); err != nil || !r.Done() {
		t.Errorf("Close returned %v, and left the relay's memory in use", err)
	}
}
