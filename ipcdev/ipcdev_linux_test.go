package ipcdev

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	devtest.Run(t, devtest.InProcess(Open, devtest.OnePerProcess))
}

func TestEagerMessagesAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("pools reuse nothing under the race detector")
	}
	ranks := pair(t)
	for _, size := range []int{8, 2 << 10, 64 << 10} {
		data, room := xdev.Contiguous(make([]byte, size)), xdev.Contiguous(make([]byte, size))
		must(t, move(ranks[0], ranks[1], size))
		if n := testing.AllocsPerRun(200, func() {
			recv, send := irecv(ranks[1], 0, room), isend(ranks[0], 1, data)
			must(t, errors.Join(recv.Wait(nil), send.Wait(nil)))
			recv.Release()
			send.Release()
		}); n != 0 {
			t.Errorf("a message of %d bytes takes %v allocations", size, n)
		}
	}
}

// Each completion starts the next transfer, and no rank ever polls.
func TestCompletionsAloneDriveTransfers(t *testing.T) {
	ranks, sizes := pair(t), []int{8, 100 << 10, 1 << 20}
	const rounds = 30
	done := make(chan error, 2)
	var step func(e *xdev.Endpoint, round int)
	step = func(e *xdev.Endpoint, round int) {
		if round == rounds {
			done <- nil
			return
		}
		sender := round % 2
		r := request(e, 1-e.Rank(), sender, xdev.Contiguous(make([]byte, sizes[round%len(sizes)])))
		r.Context = xdev.ServedContext
		r.Then = func(r *xdev.Request) {
			if r.Err() != nil {
				done <- r.Err()
			} else {
				step(e, round+1)
			}
		}
		if e.Rank() == sender {
			e.Send(r)
		} else {
			e.Recv(r)
		}
	}
	step(ranks[0], 0)
	step(ranks[1], 0)
	must(t, errors.Join(<-done, <-done))
}

func needSingleCopy(t *testing.T, e *xdev.Endpoint) {
	if !linkOf(e).device.host.SingleCopy(e.Process().Job().Process) {
		testenv.Missing(t, "the kernel denies process_vm_readv")
	}
}

// matchedCopy starts a large message, and returns once it has matched. Neither side reads until it is unlocked.
func matchedCopy(t *testing.T, ranks [2]*xdev.Endpoint, data, room []byte) (send, recv *xdev.Request, unlock [2]func()) {
	needSingleCopy(t, ranks[0])
	send = isend(ranks[0], 1, xdev.Contiguous(data))
	must(t, ranks[1].Probe(&xdev.Probe{}, nil))
	unlock = [2]func(){lockReader(linkOf(ranks[0])), lockReader(linkOf(ranks[1]))}
	return send, irecv(ranks[1], 0, xdev.Contiguous(room)), unlock
}

func TestEitherSideFinishesASingleCopy(t *testing.T) {
	for worker := range 2 {
		data, room := filled(3<<20+1, 1), make([]byte, 3<<20+1)
		send, recv, unlock := matchedCopy(t, pair(t), data, room)
		reqs := [2]*xdev.Request{send, recv}
		unlock[worker]()
		err := reqs[worker].Wait(nil)
		unlock[1-worker]()
		if must(t, errors.Join(err, reqs[1-worker].Wait(nil))); !bytes.Equal(data, room) {
			t.Errorf("rank %d copied the message wrongly", worker)
		}
	}
}

// A rank whose request has failed may use its buffer again, although the peer has the address.
func TestFailedBufferIsLeftAlone(t *testing.T) {
	for failing := range 2 {
		ranks := pair(t)
		data, room := filled(3<<20, 1), make([]byte, 3<<20)
		send, recv, unlock := matchedCopy(t, ranks, data, room)
		reqs, l := [2]*xdev.Request{send, recv}, linkOf(ranks[failing])
		l.outCopy.closed.Store(1) // as abort does, while the peer has yet to hear of any failure
		unlock[1-failing]()
		if failing == 1 {
			peer := linkOf(ranks[0])
			until(t, "the sender has answered", func() bool { sent, _ := peer.traffic(); return sent == 2 })
			if send.Done() || !bytes.Equal(room, make([]byte, len(room))) {
				t.Error("the sender wrote to a receiver that had failed")
			}
		} else {
			_ = recv.Wait(nil) // the receiver must poll: the sender, whose answer would wake it, is held
		}
		ranks[failing].Process().Fail(xdev.ErrProcFailed)
		unlock[failing]()
		for _, r := range reqs {
			if err := r.Wait(nil); !errors.Is(err, xdev.ErrProcFailed) {
				t.Errorf("after rank %d failed, a request ended with %v", failing, err)
			}
		}
	}
}

func TestFailedReceiveWaitsForTheSendersPiece(t *testing.T) {
	ranks := pair(t)
	_, recv, unlock := matchedCopy(t, ranks, make([]byte, 1<<20), make([]byte, 1<<20))
	defer unlock[0]()
	copying := &linkOf(ranks[0]).outCopy.copying
	copying.Store(1)
	linkOf(ranks[1]).copying.Store(false) // so that the receiver does not finish the copy first
	ranks[1].Process().Fail(xdev.ErrProcFailed)
	unlock[1]()
	if time.Sleep(20 * time.Millisecond); recv.Done() {
		t.Error("the receive ended while its buffer was being written")
	}
	copying.Store(0)
	if err := recv.Wait(nil); !errors.Is(err, xdev.ErrProcFailed) {
		t.Errorf("the receive ended with %v", err)
	}
}

// The sender never polls, and its device is asleep when the ring has room again.
func TestReaderWakesAWriterThatWaitsForRoom(t *testing.T) {
	ranks := pair(t)
	must(t, move(ranks[0], ranks[1], 8))
	unlock := lockReader(linkOf(ranks[1]))
	var last *xdev.Request
	for range 1000 {
		last = isend(ranks[0], 1, xdev.Contiguous(nil))
	}
	time.Sleep(10 * longNap)
	unlock()
	until(t, "the last message has left", func() bool { ranks[1].Poll(); return last.Done() })
}

func TestDamageIsAnError(t *testing.T) {
	frame := func(kind uint8, to, size int, c control) func(*link) {
		return func(l *link) {
			room, _ := l.out.Reserve(min(size, l.out.MaxFrame()))
			copy(room, raw.Bytes([]control{c}))
			l.publishLocked(kind, to, &xdev.Envelope{}, size)
		}
	}
	signed := func(c control) control { c.checksum = c.sum(); return c }
	const rts = uint8(xdev.RequestToSend)
	for name, damage := range map[string]func(*link){
		"lap":            frame(kindMessage, 7<<24|1, 8, control{}),
		"kind":           frame(14, 1, controlSize, signed(control{})),
		"size":           frame(kindMessage, 1, 1<<20-1, control{}),
		"plain size":     frame(xdev.Plain, 0, xdev.MaxPooled+1, control{}),
		"plain rank":     frame(xdev.Plain, 1, 8, control{}),
		"rank":           frame(kindMessage, 5, 8, control{}),
		"sender":         frame(rts, 1, controlSize, signed(control{id: 9, size: 1 << 20, from: 1})),
		"code":           frame(rts, 1, controlSize, signed(control{id: 9, size: 1 << 20, code: 2})),
		"address":        frame(rts, 1, controlSize, control{id: 9, size: 1 << 20, address: 4096}),
		"huge message":   frame(kindBegin, 1, controlSize, signed(control{size: 1 << 30})),
		"carried bytes":  frame(rts, 1, controlSize+8, signed(control{id: 9, size: 16})),
		"stray chunk":    frame(kindChunk, 1, 8, control{}),
		"stray data":     frame(uint8(xdev.Data), 1, 8, control{}),
		"stray answer":   frame(uint8(xdev.End), 1, controlSize, signed(control{id: 9})),
		"stray share":    frame(kindShare, 1, controlSize, signed(control{id: 9, size: 1 << 20, address: 4096})),
		"stray progress": frame(kindWrote, 1, controlSize, signed(control{id: 9})),
	} {
		ranks := pair(t)
		must(t, move(ranks[0], ranks[1], 8))
		l := linkOf(ranks[0])
		l.mu.Lock()
		damage(l)
		l.mu.Unlock()
		err := irecv(ranks[1], 0, xdev.Contiguous(make([]byte, 1<<20))).Wait(nil)
		if !errors.Is(err, xdev.ErrDamaged) || !strings.Contains(err.Error(), "process 0") {
			t.Errorf("%s: the receive ended with %v", name, err)
		}
	}
}

// FuzzDamage overwrites the headers and slots of both rings while messages of
// every kind are under way. Requests may end in any way, but nothing may crash,
// and no byte outside a receive's buffer may change.
func FuzzDamage(f *testing.F) {
	for seed := range uint64(20) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random, ranks := rand.New(rand.NewPCG(seed, 0)), pair(t)
		l := linkOf(ranks[0])
		unlock := lockReader(linkOf(ranks[1]))
		var reqs []*xdev.Request
		var margins [][]byte
		for range 4 { // in Plain frames
			ranks[0].TrySend(1, &xdev.Envelope{Type: datatype.PackedType}, filled(8, 1), false)
			room := make([]byte, 16)
			reqs, margins = append(reqs, irecv(ranks[1], 0, xdev.Contiguous(room[:8]))), append(margins, room[8:])
		}
		for _, size := range []int{8, 1000, 20 << 10, 1 << 20, 1 << 20} {
			room := make([]byte, size+8192)
			margins = append(margins, room[:4096], room[4096+size:])
			reqs = append(reqs, irecv(ranks[1], 0, xdev.Contiguous(room[4096:][:size])), isend(ranks[0], 1, xdev.Contiguous(filled(size, 1))))
		}
		for round := range 20 {
			if round == int(seed%2) {
				unlock()
			}
			area := l.areas[random.IntN(2)].Bytes()
			for range 8 {
				area[random.IntN(2048)] = byte(random.Uint32())
			}
			ranks[round%2].Poll()
		}
		l.inCopy.copying.Store(0) // or a side might wait for the other
		l.outCopy.copying.Store(0)
		for _, e := range ranks {
			e.Process().Fail(xdev.ErrProcFailed)
		}
		for _, r := range reqs {
			if err := r.Wait(nil); err != nil && !errors.Is(err, xdev.ErrProcFailed) && !errors.Is(err, datatype.ErrType) && !errors.Is(err, xdev.ErrTruncate) {
				t.Errorf("a request ended with %v", err)
			}
		}
		for _, margin := range margins {
			if !bytes.Equal(margin, make([]byte, len(margin))) {
				t.Error("bytes beside a receive's buffer changed")
			}
		}
	})
}

// With this many processes the rings are at their smallest, and shorter than an eager message.
func TestSmallestRings(t *testing.T) {
	const processes = 65
	must(t, devtest.InProcess(Open, devtest.OnePerProcess)(devtest.Settings{Ranks: processes}, func(e *xdev.Endpoint) error {
		if e.Rank() >= 2 {
			return nil
		}
		peer := 1 - e.Rank()
		for size := 1; size <= xdev.DefaultEagerLimit; size += size/4 + 1 {
			// Both send first, so each message has to be buffered.
			room := make([]byte, size)
			if err := isend(e, peer, xdev.Contiguous(filled(size, size))).Wait(nil); err != nil {
				return err
			}
			if err := irecv(e, peer, xdev.Contiguous(room)).Wait(nil); err != nil || !bytes.Equal(room, filled(size, size)) {
				return errors.Join(err, fmt.Errorf("a message of %d bytes did not arrive", size))
			}
		}
		return nil
	}))
}

// A process clears its peer's word for "asleep" and then sends a bell. If it dies
// in between, the others take the peer for awake, until its death is declared.
func TestDeathOfAProcessThatOwesABellWakesTheDevice(t *testing.T) {
	ranks := pair(t)
	d := ranks[1].Process().Device().(*device)
	must(t, move(ranks[0], ranks[1], 1))
	recv, received := request(ranks[1], 0, 0, xdev.Contiguous(make([]byte, 1))), make(chan error, 1)
	recv.Then = func(r *xdev.Request) { received <- r.Err() }
	ranks[1].Recv(recv)
	time.Sleep(10 * longNap) // the device goes to sleep
	d.host.SetAsleep(false)
	must(t, isend(ranks[0], 1, xdev.Contiguous([]byte{1})).Wait(nil))
	d.drop(1) // it has no link to this one, as it need have none to the dead
	must(t, <-received)
}

func TestSmallSynchronousSendNeedsNoClearToSend(t *testing.T) {
	ranks := pair(t)
	must(t, move(ranks[0], ranks[1], 8))
	l := linkOf(ranks[0])
	for _, size := range []int{1, 100, l.out.MaxFrame() - controlSize} {
		for posted, frames := range map[bool]uint64{true: 1, false: 2} {
			data, room := filled(size, size), make([]byte, size)
			before, _ := l.traffic()
			send := request(ranks[0], 1, 0, xdev.Contiguous(data))
			var recv *xdev.Request
			if send.Sync = true; posted {
				recv = irecv(ranks[1], 0, xdev.Contiguous(room))
			}
			if ranks[0].Send(send); !posted {
				must(t, ranks[1].Probe(&xdev.Probe{}, nil))
				if ranks[0].Poll(); send.Done() {
					t.Fatalf("a synchronous send of %d bytes ended without a receive", size)
				}
				recv = irecv(ranks[1], 0, xdev.Contiguous(room))
			}
			must(t, errors.Join(recv.Wait(nil), send.Wait(nil)))
			if after, _ := l.traffic(); !bytes.Equal(room, data) || after-before != frames {
				t.Errorf("%d bytes, posted %v: %d frames where %d will do, or a changed payload", size, posted, after-before, frames)
			}
		}
	}
}

// Two builds that lay an area out differently would read each other's messages wrongly, and only shm's version keeps them apart.
func TestLayoutOfAnAreaIsThatOfItsVersion(t *testing.T) {
	got := []int{int(unsafe.Sizeof(copyHeader{})), controlSize, int(xdev.Revoke), kindWrote}
	if want := []int{384, 40, 6, 12}; !slices.Equal(got, want) {
		t.Errorf("the layout is %v, and was %v: raise the version in internal/transport/shm", got, want)
	}
}

// Another peer, which does not read, may hold every buffer.
func TestLongMessagesPassWhileThePoolIsInUse(t *testing.T) {
	ranks := pair(t)
	must(t, move(ranks[0], ranks[1], 8))
	var idle xdev.Writer
	idle.Init(xdev.RingSetup{Memory: make([]byte, xdev.MinRing), Peers: 2, Pool: linkOf(ranks[0]).device.pool}, nil)
	for _, ok := idle.Reserve(xdev.MaxPooled); ok; _, ok = idle.Reserve(xdev.MaxPooled) {
		continue
	}
	for _, size := range []int{xdev.MaxFrame + 1, xdev.MaxPooled, 100 << 10, 3<<20 + 1} {
		data, room := filled(size, 1), make([]byte, size)
		recv, send := irecv(ranks[1], 0, xdev.Contiguous(room)), request(ranks[0], 1, 0, xdev.Contiguous(data))
		ranks[0].Send(send)
		if must(t, errors.Join(recv.Wait(nil), send.Wait(nil))); !bytes.Equal(data, room) {
			t.Errorf("a message of %d bytes has changed", size)
		}
	}
}

// The receiver makes no call, so its background has to empty the ring again and again.
func TestEagerSendsEndWithoutTheirReceiver(t *testing.T) {
	for _, size := range slices.Repeat([]int{1000, 16 << 10, 64 << 10}, 10) {
		ranks, data := pair(t), xdev.Contiguous(make([]byte, size))
		var last *xdev.Request
		for range (6 << 20) / xdev.Cost(size) {
			last = isend(ranks[0], 1, data)
		}
		until(t, "the last send has ended", func() bool { ranks[0].Poll(); return last.Done() })
	}
}

func TestEagerMessageInTheRingIsNotCancelled(t *testing.T) {
	for _, size := range []int{8, 16 << 10, 64 << 10} {
		ranks := pair(t)
		must(t, move(ranks[0], ranks[1], 8))
		time.Sleep(10 * time.Millisecond) // the background goes to sleep
		data, room := filled(size, 1), make([]byte, size)
		recv := irecv(ranks[1], 0, xdev.Contiguous(room))
		must(t, isend(ranks[0], 1, xdev.Contiguous(data)).Wait(nil))
		if time.Sleep(10 * time.Millisecond); linkOf(ranks[1]).reading.TryLock() { // or else it is being read just now
			linkOf(ranks[1]).reading.Unlock()
			recv.Cancel()
		}
		if err := recv.Wait(nil); err != nil || !bytes.Equal(data, room) {
			t.Errorf("the receive of %d bytes ended with %v", size, err)
		}
	}
}
