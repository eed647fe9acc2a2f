package xdev

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"
)

// A testRing is both ends of a ring from rank 0, whose reader is e's.
type testRing struct {
	out    Writer
	in     Reader
	knocks int
	busy   bool
}

func (r *testRing) Ring() *Reader { return &r.in }
func (r *testRing) Busy() bool    { return r.busy }

func newTestRing(size, allowance int) *testRing { return newPooledRing(size, allowance, nil) }

func newPooledRing(size, allowance int, pool *Pool) *testRing {
	r, setup := new(testRing), RingSetup{Memory: make([]byte, size), Peers: 2, EagerLimit: DefaultEagerLimit, Allowance: allowance, Pool: pool}
	r.in.Init(setup, nil)
	r.out.Init(setup, func() { r.knocks++ })
	return r
}

// looped returns an endpoint whose messages to itself go through a ring.
func looped(t *testing.T, size, allowance int) (*Endpoint, *testRing) {
	t.Helper()
	d := new(tray)
	p, err := Open(&Job{Starts: []int{0, 1}}, func(*Process) (Device, error) { return d, nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	e, r := p.Endpoint(0), newPooledRing(size, allowance, new(Pool))
	e.ConnectOut(0, &r.out)
	e.ConnectIn(0, &r.in)
	return e, r
}

// Whatever the sizes, and however they are received, messages keep their bytes and order, and the writer has room again once they are.
func TestRingCarriesWhatWasSent(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		e, r := looped(t, []int{MinRing, 256 << 10}[seed%2], []int{64 << 10, 4 << 20}[seed/2%2])
		var queued [][]byte
		for step := range 3000 {
			if filling := step/300%2 == 0; random.IntN(8) > 0 == filling {
				data := bytes.Repeat([]byte{byte(step)}, random.IntN(1+MaxPooled)>>random.IntN(12))
				if e.TrySend(0, &Envelope{}, data, false) {
					queued = append(queued, data)
				} else if len(queued) == 0 && r.out.spent-r.out.repaid < uint64(r.out.allowance)/2 {
					t.Fatalf("seed %d, step %d: an empty ring has no room for %d bytes", seed, step, len(data))
				}
				continue
			}
			if len(queued) == 0 {
				continue
			}
			if got := receiveSomehow(e, r, random); !bytes.Equal(got, queued[0]) {
				t.Fatalf("seed %d, step %d: got %d bytes, want %d, or others", seed, step, len(got), len(queued[0]))
			}
			queued = queued[1:]
		}
		if r.out.Damaged() {
			t.Fatalf("seed %d: the writer finds the reader's reports wrong", seed)
		}
	}
}

func receiveSomehow(e *Endpoint, r *testRing, random *rand.Rand) []byte {
	room := make([]byte, MaxPooled)
	if random.IntN(50) == 0 {
		e.Drain(&r.in)
	}
	e.Lock()
	defer e.Unlock()
	if random.IntN(2) == 0 {
		if size := e.TakeLocked(0, &Envelope{}, room, 0); size >= 0 {
			return room[:size]
		}
	}
	recv := e.NewRequestLocked()
	if recv.Peer, recv.Buffer = 0, Contiguous(room); random.IntN(2) == 0 {
		recv.Tag = AnyTag
	}
	if e.RecvLocked(recv); !recv.Done() {
		recv.WaitLocked(nil)
	}
	return room[:recv.size]
}

func TestTakeLeavesWhatIsNotItsOwn(t *testing.T) {
	message := Envelope{Context: ContextsPerGroup, Tag: 1, Type: 2, Source: 3, Stamp: 4}
	for name, spoil := range map[string]func(e *Endpoint, r *testRing, want *Envelope, room *[]byte){
		"nothing":         func(*Endpoint, *testRing, *Envelope, *[]byte) {},
		"another context": func(_ *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { want.Context++ },
		"another tag":     func(_ *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { want.Tag++ },
		"another type":    func(_ *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { want.Type++ },
		"another source":  func(_ *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { want.Source++ },
		"another stamp":   func(_ *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { want.Stamp++ },
		"a short buffer":  func(_ *Endpoint, _ *testRing, _ *Envelope, room *[]byte) { *room = (*room)[:1] },
		"a long buffer":   func(_ *Endpoint, _ *testRing, _ *Envelope, room *[]byte) { *room = make([]byte, 3) },
		"a revocation":    func(e *Endpoint, _ *testRing, want *Envelope, _ *[]byte) { e.Revoke(want.Context, nil) },
		"an older receive": func(e *Endpoint, _ *testRing, want *Envelope, _ *[]byte) {
			post(e, Envelope{Context: want.Context, Source: AnySource, Tag: AnyTag}, nil)
		},
		"an older message": func(e *Endpoint, r *testRing, want *Envelope, _ *[]byte) {
			e.Drain(&r.in)
			e.TrySend(0, want, []byte{3, 4}, false)
		},
	} {
		e, r := looped(t, MinRing, 1<<20)
		want, room := message, make([]byte, 2)
		e.TrySend(0, &message, []byte{1, 2}, false)
		spoil(e, r, &want, &room)
		e.Lock()
		size := e.TakeLocked(0, &want, room, Patient|Filling)
		if e.Unlock(); size >= 0 != (name == "nothing") {
			t.Errorf("with %s in the way, the result is %d", name, size)
		}
	}
}

func TestProbeDescribesOnlyWhatNoReceiveIsPostedFor(t *testing.T) {
	e, _ := looped(t, MinRing, 1<<20)
	posted := post(e, Envelope{}, nil)
	e.TrySend(0, &Envelope{}, nil, false)
	e.TrySend(0, &Envelope{}, []byte{7}, false)
	if found, err := e.probeSoon(&Probe{}); found || err != nil || !posted.Done() {
		t.Fatalf("the probe has found a posted receive's message: %v, %v", found, err)
	}
	p := new(Probe)
	if err := e.Probe(p, nil); err != nil || p.Size != 1 || e.unexpected.len > 0 {
		t.Errorf("the probe found %d bytes, with error %v, or has stored them", p.Size, err)
	}
}

func TestProposalIsReceivedExactlyIfItsSendSucceeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))))
	p, err := Open(&Job{Starts: []int{0, 2}, CPUs: 2}, func(*Process) (Device, error) { return new(tray), nil })
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	from, to, ring := p.Endpoint(0), p.Endpoint(1), newTestRing(MinRing, 0)
	from.ConnectOut(1, &ring.out)
	to.ConnectIn(0, &ring.in)
	ring.out.Watch()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 3000 {
		var recv *Request
		if round%4 > 0 {
			recv = post(to, Envelope{}, nil)
		}
		var began, ended atomic.Bool
		var sent bool
		go func() {
			from.Lock()
			began.Store(true)
			sent = from.TrySyncLocked(1, &Envelope{}, []byte{byte(round)})
			from.Unlock()
			ended.Store(true)
		}()
		for pause := random.IntN(2 * lockedPolls); !ended.Load(); {
			if !began.Load() {
				runtime.Gosched()
			} else if pause--; pause < 0 {
				to.Read(&ring.in)
			}
		}
		to.Drain(&ring.in)
		if received := recv != nil && recv.Done(); received != sent || received && recv.Buffer.Data[0] != byte(round) || len(to.Unmatched(1)) > 0 {
			t.Fatalf("round %d: sent: %v, received: %v", round, sent, received)
		}
		if recv != nil {
			recv.Cancel()
		}
	}
}

func TestRingStopsAtTheAllowanceWhileItsMessagesAreStored(t *testing.T) {
	const allowance = 64 << 10
	for _, size := range []int{1, 2000} {
		e, r := looped(t, 256<<10, allowance)
		sent, data := 0, make([]byte, size)
		for ; sent < allowance && e.TrySend(0, &Envelope{}, data, false); sent++ {
			e.Drain(&r.in)
		}
		if sent != allowance/Cost(size) {
			t.Errorf("%d messages were stored in an allowance for %d", sent, allowance/Cost(size))
		}
		e.Discard(0)
		if r.in.Report(); !e.TrySend(0, &Envelope{}, data, false) {
			t.Error("the allowance was not given back")
		}
	}
}

func TestRingCarriesNothingOfARevokedCommunicator(t *testing.T) {
	e, r := looped(t, MinRing, 64<<10)
	e.revoke(0)
	if e.TrySend(0, &Envelope{}, nil, false) {
		t.Error("a send has succeeded")
	}
	r.out.publish(&r.out.slots[r.out.position], &Envelope{}, 0) // from a rank that has not heard yet
	e.Lock()
	defer e.Unlock()
	if e.TakeLocked(0, &Envelope{}, nil, Patient) >= 0 {
		t.Error("a receive has succeeded")
	}
}

func TestWatchlistKeepsOnlyTheRingsInUse(t *testing.T) {
	e, active := looped(t, MinRing, 1<<20)
	var list Watchlist[*testRing]
	rings := []*testRing{active, newTestRing(MinRing, 0), newTestRing(MinRing, 0), newTestRing(MinRing, 0)}
	for _, r := range rings {
		r.out.Watch()
		list.Add(r)
	}
	rings[1].busy = true
	var now time.Duration
	sweepAfter := func(d time.Duration) {
		e.TrySend(0, &Envelope{}, nil, false)
		e.Drain(&active.in)
		now += d
		list.sweep(func() time.Duration { return now })
	}
	sweepAfter(Settle)
	if sweepAfter(Settle / 2); len(list.All()) != len(rings) || rings[2].out.Watched() {
		t.Fatal("an idle ring is still watched, or was dropped before it had settled")
	}
	rings[2].out.Publish(Plain, 0, &Envelope{}, 0) // its writer had found it watched
	if sweepAfter(Settle); !slices.Equal(list.All(), rings[:3]) || active.knocks != 0 {
		t.Errorf("%d rings are listed, and the one in use had to knock %d times", len(list.All()), active.knocks)
	}
	list.Unwatch()
	if e.TrySend(0, &Envelope{}, nil, false); active.knocks != 1 {
		t.Error("the writer of a ring that is not watched does not knock")
	}
}

// Two builds that lay a ring out differently would read each other's messages wrongly, and only shm's version keeps them apart.
func TestLayoutOfARingIsThatOfItsVersion(t *testing.T) {
	r := newTestRing(256<<10, 0)
	payload, _ := r.out.Reserve(100)
	got := []int{int(unsafe.Sizeof(ringHeader{})), int(unsafe.Sizeof(Slot{})), int(unsafe.Offsetof(Slot{}.inline)), ringSlots, r.out.maxShort, cap(payload)}
	if want := []int{256, 128, 40, 128, 4096, 163840}; !slices.Equal(got, want) {
		t.Errorf("the layout is %v, and was %v: raise the version in internal/transport/shm", got, want)
	}
}

// A rank that computes reads no ring. What lies there has arrived all the same.
func TestMessageInARingIsNotGivenUp(t *testing.T) {
	for name, giveUp := range map[string]func(e *Endpoint, r *Request){
		"cancel":  func(_ *Endpoint, r *Request) { r.Cancel() },
		"revoke":  func(e *Endpoint, _ *Request) { e.revoke(0) },
		"failure": func(e *Endpoint, _ *Request) { e.fail(ErrProcFailed) },
	} {
		e, _ := looped(t, MinRing, 64<<10)
		r := e.NewRequest()
		r.Tag, r.Buffer = 2, Contiguous(make([]byte, 1))
		e.Recv(r)
		e.TrySend(0, &Envelope{Tag: 1}, nil, false)
		e.TrySend(0, &Envelope{Tag: 2}, []byte{7}, false)
		if giveUp(e, r); !r.Done() || r.Err() != nil || r.Buffer.Data[0] != 7 {
			t.Errorf("%s: the receive has %v and %v", name, r.Buffer.Data, r.Err())
		}
	}
}

func TestMessageInARingIsReportedAsUnmatched(t *testing.T) {
	e, _ := looped(t, MinRing, 64<<10)
	e.TrySend(0, &Envelope{Tag: 7}, nil, false)
	if got := e.Unmatched(2); len(got) != 1 || got[0].Tag != 7 {
		t.Errorf("got %d messages, or another", len(got))
	}
}
