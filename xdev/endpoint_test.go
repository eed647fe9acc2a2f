package xdev

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// A heldDevice keeps messages until it is polled, as a ring does, so that a test decides the order of events.
type heldDevice struct {
	Device
	endpoint   *Endpoint
	held       []Envelope
	atNextPoll func()
}

func (d *heldDevice) Poll(int, bool) bool {
	if run := d.atNextPoll; run != nil {
		d.atNextPoll = nil
		run()
		return true
	}
	if len(d.held) == 0 {
		return false
	}
	env := d.held[0]
	d.held = d.held[1:]
	d.endpoint.Deliver(&env, []byte{byte(env.Stamp)}, d.endpoint.process.Budget())
	return true
}

func (*heldDevice) Close() error            { return nil }
func (*heldDevice) Link(topo.Distance) Link { return nil }

func openHeld(t *testing.T) (*Endpoint, *heldDevice) {
	t.Helper()
	d := new(heldDevice)
	p, err := Open(&Job{Starts: []int{0, 1}}, func(*Process) (Device, error) { return d, nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	d.endpoint = p.Endpoint(0)
	return d.endpoint, d
}

func post(e *Endpoint, env Envelope, then func(*Request)) *Request {
	r := e.NewRequest()
	r.Envelope, r.Buffer, r.Then = env, Contiguous([]byte{0}), then
	e.Recv(r)
	return r
}

func TestDiscardRepaysTheBudgetOfOneContext(t *testing.T) {
	e, _ := openHeld(t)
	budget := e.process.Budget()
	const freed = 65 * contextStride
	others := []uint64{0, freed + 1, freed + ContextsPerGroup, freed - contextStride, freed - 64*contextStride}
	deliver := func() {
		for _, context := range slices.Concat([]uint64{freed}, others, []uint64{freed}) {
			budget.Take(Cost(1))
			e.Deliver(&Envelope{Context: context}, []byte{0}, budget)
		}
	}
	e.Discard(freed + contextStride)
	deliver()
	e.Discard(freed)
	deliver()
	if held, want := DefaultBudget-budget.Free(), 2*len(others)*Cost(1); held != want {
		t.Errorf("messages hold %d bytes of the budget, want %d", held, want)
	}
}

// Another goroutine may free the communicator after a call has found it usable.
func TestNothingStartsToWaitAfterDiscard(t *testing.T) {
	e, _ := openHeld(t)
	env := Envelope{Context: contextStride}
	e.Discard(2 * contextStride)
	posted := post(e, env, nil)
	e.Discard(env.Context)
	if late := post(e, env, nil); posted.Done() || !late.Done() || !errors.Is(late.Err(), ErrDiscarded) {
		t.Errorf("the earlier receive is done: %v; the later: %v", posted.Done(), late.Done())
	}
	if _, err := e.Iprobe(&Probe{Envelope: env}); !errors.Is(err, ErrDiscarded) {
		t.Errorf("a probe gave %v", err)
	}
}

func TestRevocationConcernsOneCommunicator(t *testing.T) {
	e, d := openHeld(t)
	const revoked = ContextsPerGroup
	d.held = []Envelope{{Context: revoked}, {Context: revoked}, {Stamp: 7}}
	d.Poll(0, false)
	e.Revoke(revoked, nil)
	d.Poll(0, false)
	d.Poll(0, false)
	if r := post(e, Envelope{Context: revoked}, nil); !errors.Is(r.Err(), ErrRevoked) || !errors.Is(e.Check(revoked+1), ErrRevoked) {
		t.Error("a revoked communicator still works")
	}
	if r := post(e, Envelope{}, nil); !r.Done() || r.Buffer.Data[0] != 7 {
		t.Error("another communicator's message is lost")
	}
	e.mu.Lock() // Check must not need it
	defer e.mu.Unlock()
	if err := e.Check(0); err != nil {
		t.Error(err)
	}
}

func TestThenRunsOnceWithTheResult(t *testing.T) {
	e, d := openHeld(t)
	var results []error
	then := func(r *Request) {
		if !r.Done() {
			t.Error("Then runs before its request is done")
		}
		results = append(results, r.Err())
		r.Release()
	}
	post(e, Envelope{Tag: 1}, then)
	cancelled := post(e, Envelope{Tag: 2}, then)
	post(e, Envelope{Tag: 3}, then)
	d.held = []Envelope{{Tag: 1}}
	d.Poll(0, false)
	cancelled.Cancel()
	e.Process().Fail(ErrProcFailed)
	if want := []error{nil, ErrCancelled, ErrProcFailed}; !slices.Equal(results, want) {
		t.Errorf("Then saw %v, want %v", results, want)
	}
	if e.NewRequest().Then != nil {
		t.Error("a released request keeps its Then")
	}
}

type recordingServer struct{ tags []int }

func (s *recordingServer) Serve(env Envelope, _ []byte) { s.tags = append(s.tags, env.Tag) }
func (*recordingServer) Claim(Envelope) *Request        { return nil }

func TestServerTakesItsContextUntilItIsRemoved(t *testing.T) {
	e, d := openHeld(t)
	const comm = ContextsPerGroup
	first, second := new(recordingServer), new(recordingServer)
	deliver := func(context uint64, tag int) {
		d.held = []Envelope{{Context: context, Tag: tag}}
		d.Poll(0, false)
	}
	e.SetServer(comm, first)
	deliver(comm+ServedContext, 1)
	deliver(comm, 2)          // the communicator's own messages
	deliver(ServedContext, 3) // another communicator's
	e.SetServer(comm, second)
	deliver(comm+ServedContext, 4)
	e.SetServer(comm, nil)
	deliver(comm+ServedContext, 5)
	if !slices.Equal(first.tags, []int{1}) || !slices.Equal(second.tags, []int{4}) || len(e.Unmatched(9)) != 3 {
		t.Errorf("the servers got %v and %v, and %d messages are unexpected", first.tags, second.tags, len(e.Unmatched(9)))
	}
}

func TestHoldReleasesOnceAtAPollOrWithout(t *testing.T) {
	e, _ := openHeld(t)
	released := make(chan string, 4)
	e.Hold(func() { released <- "polled" })
	e.Poll()
	<-released // the timer may have been quicker, and still be at it
	e.Hold(func() { released <- "alone" })
	select {
	case got := <-released:
		if e.Poll(); got != "alone" || len(released) != 0 {
			t.Errorf("released %q, and %d more", got, len(released))
		}
	case <-time.After(time.Minute):
		t.Error("nothing is released unless the rank polls")
	}
}

func (*heldDevice) Park(int, bool)   {}
func (*heldDevice) Unpark(int, bool) {}

func TestArrivalWakesOnlyTheProbesThatItMatches(t *testing.T) {
	const tags = 50
	e, _ := openHeld(t)
	var probes sync.WaitGroup
	for _, tag := range append(slices.Repeat([]int{AnyTag}, 2), rand.Perm(tags)...) {
		probes.Go(func() {
			if err := e.Probe(&Probe{Envelope: Envelope{Tag: tag}}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	changesWith := func(parked int) uint64 {
		for {
			if now, changes := e.Waiter().Activity(); now == parked {
				return changes
			}
			time.Sleep(time.Millisecond)
		}
	}
	before := changesWith(tags + 2)
	for tag := range tags {
		e.Deliver(&Envelope{Tag: tag}, nil, e.process.Budget())
		changesWith(tags - tag - 1)
	}
	if probes.Wait(); changesWith(0)-before != tags+2 {
		t.Errorf("%d probes woke or parked %d times", tags+2, changesWith(0)-before)
	}
}

func TestProbeWaitsAgainIfAnotherTakesItsMessage(t *testing.T) {
	e, d := openHeld(t)
	d.atNextPoll = func() { // after the probe has been queued, and before it looks again
		e.Deliver(&Envelope{Tag: 1}, nil, e.process.Budget())
		post(e, Envelope{Tag: 1}, nil)
	}
	probe, found := &Probe{Envelope: Envelope{Tag: AnyTag}}, make(chan error)
	go func() { found <- e.Probe(probe, nil) }()
	for parked := 0; parked == 0; parked, _ = e.Waiter().Activity() {
		time.Sleep(time.Millisecond)
	}
	e.Deliver(&Envelope{Tag: 2}, nil, e.process.Budget())
	select {
	case err := <-found:
		if err != nil || probe.Tag != 2 || d.atNextPoll != nil {
			t.Errorf("the probe found tag %d, with error %v; it polled: %v", probe.Tag, err, d.atNextPoll == nil)
		}
	case <-time.After(time.Minute):
		t.Error("the second message did not wake the probe")
	}
}

type taskFunc func()

func (f taskFunc) RunLocked(Work) { f() }

func TestTaskRunsWhileItsRankIsParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, _ := openHeld(t)
		ran := false
		(*driver)(e).Park(false)
		e.Lock()
		e.ReadyLocked(taskFunc(func() { ran = true }))
		e.Unlock()
		if synctest.Wait(); !ran {
			t.Error("the task waits for the rank")
		}
	})
}

func TestPanicOfATaskIsNotHidden(t *testing.T) {
	e := new(Endpoint)
	e.ready.Push(taskFunc(func() { panic("in a task") }))
	defer func() {
		if got := recover(); got != "in a task" {
			t.Errorf("recovered %v", got)
		}
	}()
	e.help()
}
