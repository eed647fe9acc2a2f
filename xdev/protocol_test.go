package xdev

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// A tray is a device that keeps what its rank posts, until a test hands it to the other rank.
type tray struct {
	endpoint *Endpoint
	frames   []Frame
	step     int
	err      error // of Post
}

func (d *tray) Link(topo.Distance) Link                     { return d }
func (*tray) Poll(int, bool) bool                           { return false }
func (*tray) Park(int, bool)                                {}
func (*tray) Unpark(int, bool)                              {}
func (*tray) Close() error                                  { return nil }
func (*tray) TrySend(int, int, Envelope, []byte, bool) bool { return false }
func (*tray) SendEager(*Request) bool                       { return false }
func (*tray) Pull(*Incoming) bool                           { return false }
func (d *tray) Traits() Traits                              { return Traits{Step: d.step} }

func (d *tray) Post(f Frame) error {
	if f.Kind == RequestToSend {
		f.Payload = Buffer{}
	}
	if d.err == nil {
		d.frames = append(d.frames, f)
	}
	return d.err
}

// handOver gives the oldest frame to the other rank, and reports whether there was one.
func (d *tray) handOver(t *testing.T, to *tray) bool {
	t.Helper()
	if len(d.frames) == 0 {
		return false
	}
	f := d.frames[0]
	if d.frames = d.frames[1:]; f.Kind != Data {
		if err := to.endpoint.Handle(to, &f); err != nil {
			t.Fatal(err)
		}
		return true
	}
	in, room, err := to.endpoint.Chunk(f.From, f.ID, f.Offset, f.Payload.Len)
	if err != nil {
		t.Fatal(err)
	}
	Copy(room, f.Payload)
	d.endpoint.Sent(f.ID, f.Payload.Len)
	in.Got(f.Payload.Len)
	return true
}

// abandon is what a device does when the other rank has died.
func (d *tray) abandon(other *tray) {
	d.err, d.frames, other.frames = ErrProcFailed, nil, nil
	d.endpoint.process.Abandon(other.endpoint.rank, ErrProcFailed)
}

func openTrays(t *testing.T, step int) (from, to *tray) {
	t.Helper()
	trays := [2]*tray{{step: step}, {step: step}}
	for i, d := range trays {
		p, err := Open(&Job{Starts: []int{0, 1, 2}, Process: i}, func(*Process) (Device, error) { return d, nil })
		if err != nil {
			t.Fatal(err)
		}
		d.endpoint = p.Endpoint(i)
	}
	return trays[0], trays[1]
}

func (d *tray) close() { _ = d.endpoint.process.Close() } // a tray's Close has no error

// everyOrder calls play with each order of events. play returns how many events may come next, having taken
// the ones that the path numbers.
func everyOrder(path []int, play func(path []int) (choices int)) (orders int) {
	choices := play(path)
	for choice := range choices {
		orders += everyOrder(append(path, choice), play)
	}
	return max(1, orders)
}

// A scene is one message between two ranks, and what else happens once, at any time.
type scene struct {
	sync    bool
	mishap  string
	outcome func(send, recv error, received bool) bool
}

func TestOneMessageInEveryOrderOfEvents(t *testing.T) {
	exactlyOnce := func(send, recv error, received bool) bool {
		return received && send == nil || errors.Is(recv, ErrCancelled) && (errors.Is(send, ErrCancelled) || send == nil)
	}
	for _, sync := range []bool{false, true} {
		for _, s := range []scene{
			{sync, "", func(send, _ error, received bool) bool { return received && send == nil }},
			{sync, "cancel the send", func(send, _ error, received bool) bool { return received == (send == nil) }},
			{sync, "cancel the receive", func(send, recv error, received bool) bool {
				return exactlyOnce(send, recv, received) && (received || !sync || send != nil)
			}},
			{sync, "revoke", func(send, recv error, received bool) bool {
				return received && send == nil || errors.Is(recv, ErrRevoked) && (errors.Is(send, ErrRevoked) || !sync && send == nil)
			}},
			{sync, "die", func(send, _ error, _ bool) bool { return send == nil || errors.Is(send, ErrProcFailed) }},
		} {
			t.Run(fmt.Sprintf("sync=%v/%s", sync, s.mishap), func(t *testing.T) {
				if orders := everyOrder(nil, func(path []int) int { return s.play(t, path) }); orders < 3 {
					t.Errorf("there are only %d orders", orders)
				}
			})
		}
	}
}

func (s scene) play(t *testing.T, path []int) (choices int) {
	from, to := openTrays(t, 2) // so that the payload takes two clears to send
	defer from.close()
	defer to.close()
	data := []byte("payload")
	send, recv := from.endpoint.NewRequest(), to.endpoint.NewRequest()
	send.Peer, send.Sync, send.Buffer, recv.Peer, recv.Buffer = 1, s.sync, Contiguous(data), 0, Contiguous(make([]byte, len(data)))
	finishes := 0
	send.Then = func(*Request) { finishes++ }
	recv.Then = send.Then
	var sent, posted, struck bool
	mishaps := map[string]func(){
		"cancel the send": send.Cancel, "cancel the receive": recv.Cancel,
		"revoke": func() { to.endpoint.Revoke(0, []int{0, 1}) },
		"die":    func() { from.abandon(to); to.abandon(from) },
	}
	next := func() (events []func()) {
		add := func(possible bool, event func()) {
			if possible {
				events = append(events, event)
			}
		}
		add(!sent, func() { sent = true; from.endpoint.Send(send) })
		add(!posted, func() { posted = true; to.endpoint.Recv(recv) })
		add(len(from.frames) > 0, func() { from.handOver(t, to) })
		add(len(to.frames) > 0, func() { to.handOver(t, from) })
		started := (sent || s.mishap != "cancel the send") && (posted || s.mishap != "cancel the receive")
		add(!struck && s.mishap != "" && started, func() { struck = true; mishaps[s.mishap]() })
		return events
	}
	for _, choice := range path {
		next()[choice]()
	}
	if choices = len(next()); choices > 0 {
		return choices
	}
	// Whatever still waits has lost its partner.
	recv.Cancel()
	for send.Cancel(); from.handOver(t, to) || to.handOver(t, from); {
		continue
	}
	to.endpoint.Discard(0)
	received := recv.Err() == nil
	if finishes != 2 || !s.outcome(send.Err(), recv.Err(), received) || received && !bytes.Equal(recv.Buffer.Data, data) {
		t.Fatalf("order %v: %d requests ended, the send with %v, and the receive with %v and %q", path, finishes, send.Err(), recv.Err(), recv.Buffer.Data)
	}
	if held := DefaultBudget - to.endpoint.process.budget.Free(); held != 0 || len(to.endpoint.incoming) > 0 || slices.ContainsFunc(from.endpoint.sends.slots, func(r *Request) bool { return r != nil }) {
		t.Fatalf("order %v: the message has left %d bytes, or a record", path, held)
	}
	return 0
}

func TestLateFrameFindsNoLaterSend(t *testing.T) {
	from, to := openTrays(t, 0)
	defer from.close()
	defer to.close()
	var ids []uint64
	for range 2 {
		r := from.endpoint.NewRequest()
		r.Peer, r.Sync = 1, true
		from.endpoint.Send(r)
		if ids = append(ids, r.id); len(ids) == 2 && (from.endpoint.Handle(from, &Frame{Kind: End, From: 1, ID: ids[0]}) == nil || r.Done()) {
			t.Fatal("the answer to one send has ended the next")
		}
		if from.endpoint.Handle(from, &Frame{Kind: End, From: 0, ID: r.id}) == nil {
			t.Fatal("another rank than its destination has ended a send")
		}
		if err := from.endpoint.Handle(from, &Frame{Kind: End, From: 1, ID: r.id}); err != nil || !r.Done() {
			t.Fatalf("the send goes on: %v", err)
		}
	}
}

// The link may still be reading the buffer.
func TestSendThatWasClearedIsNotEndedByItsReceiver(t *testing.T) {
	from, to := openTrays(t, 0)
	defer from.close()
	defer to.close()
	r := from.endpoint.NewRequest()
	r.Peer, r.Buffer = 1, Contiguous(make([]byte, 8))
	from.endpoint.Send(r)
	if err := from.endpoint.Handle(from, &Frame{Kind: ClearToSend, From: 1, ID: r.id, Size: 8}); err != nil {
		t.Fatal(err)
	}
	if from.endpoint.Handle(from, &Frame{Kind: End, From: 1, ID: r.id}) == nil || r.Done() {
		t.Error("the send has ended")
	}
}

func TestOneMessageTooManyIsRefused(t *testing.T) {
	from, to := openTrays(t, 0)
	defer from.close()
	defer to.close()
	to.endpoint.unexpected.len = maxPending - 1
	var sends [2]*Request
	for i := range sends {
		sends[i] = from.endpoint.NewRequest()
		sends[i].Peer, sends[i].Sync = 1, true
		from.endpoint.Send(sends[i])
		from.handOver(t, to)
		to.handOver(t, from)
	}
	if sends[0].Done() || !errors.Is(sends[1].Err(), ErrTooManyPending) {
		t.Errorf("the last allowed message got %v, and the next %v", sends[0].Err(), sends[1].Err())
	}
}
