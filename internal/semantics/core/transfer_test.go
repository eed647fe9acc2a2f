package core

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/xdev"
)

func TestCancelBeforeTheMatchConsumesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	a, b := twoRanks(t)
	byCall, byContext := a.Irecv(wordType, nil, 1, 0), a.WithContext(ctx).Irecv(wordType, nil, 1, 0)
	byCall.Cancel()
	cancel()
	wantError(t, errorOf(byCall.Wait()), xdev.ErrCancelled)
	wantError(t, errorOf(byContext.Wait()), context.Canceled)
	must(t, b.Send(wordType, nil, 0, 0))
	if _, found, err := a.Probe(Call{"Iprobe from", 1, 0}, false); !found {
		t.Errorf("the message is gone: %v", err)
	}
}

func TestCancelAfterTheMatchChangesNothing(t *testing.T) {
	a, b := twoRanks(t)
	got := make([]int64, 1)
	r := a.Initiate(receiving(1, 0, got))
	must(t, errorOf(b.Do(sending(Synchronous, 0, 0, 7))))
	r.Cancel()
	if status, err := r.Wait(); err != nil || status != (Status{1, 0, 1}) || got[0] != 7 {
		t.Errorf("got %v, %+v and %v", got, status, err)
	}
}

func TestCollectReturnsEachRequestOnce(t *testing.T) {
	a, b := twoRanks(t)
	reqs := Requests{a.Irecv(wordType, nil, 1, 0), nil, a.Irecv(wordType, nil, 1, 2)}
	for _, index := range []int{2, 0} {
		if found, pending, err := reqs.Collect(nil, len(reqs), false); found != nil || !pending || err != nil {
			t.Errorf("before message %d: got %v, pending %v, %v", index, found, pending, err)
		}
		must(t, b.Send(wordType, nil, 0, index))
		if found, _, err := reqs.Collect(nil, len(reqs), true); !slices.Equal(found, []int{index}) || err != nil {
			t.Errorf("after message %d: got %v and %v", index, found, err)
		}
	}
	if found, pending, _ := reqs.Collect(nil, len(reqs), true); found != nil || pending {
		t.Errorf("at the end: got %v, pending %v", found, pending)
	}
}

func TestIsendrecvWaitsForBothHalves(t *testing.T) {
	a, b := twoRanks(t)
	long := make([]int64, 1<<14) // it waits for its receive
	r := a.StartExchange(sending(Standard, 1, 0, long...), receiving(1, 5, make([]int64, 2)), apart)
	must(t, errorOf(b.Do(sending(Standard, 0, 5, 7))))
	if r.Poll() {
		t.Fatal("it is done before its send is received")
	}
	must(t, errorOf(b.Do(receiving(0, 0, make([]int64, len(long))))))
	if status, err := r.Wait(); err != nil || status != (Status{1, 5, 1}) {
		t.Errorf("got %+v and %v", status, err)
	}
}

func TestBufferedSendsHoldTheirRoomUntilReceived(t *testing.T) {
	a, b := twoRanks(t)
	long := make([]int64, 1<<14)
	must(t, a.BufferAttach(8*len(long)+BsendOverhead))
	must(t, errorOf(a.Do(sending(Buffered, 1, 0, long...))))
	wantError(t, errorOf(a.Do(sending(Buffered, 1, 0, long...))), xdev.ErrLimit)
	must(t, errorOf(b.Do(receiving(0, 0, long))))
	must(t, errorOf(a.Do(sending(Buffered, 1, 0, long...))))
	must(t, errorOf(b.Do(receiving(0, 0, long))))
}

func TestPersistentRequestStartsOnlyOnceItsResultIsTaken(t *testing.T) {
	a, b := twoRanks(t)
	r := a.Persist(receiving(1, 0, nil))
	must(t, r.Start())
	must(t, errorOf(b.Do(sending(Synchronous, 0, 0))))
	if !r.Poll() {
		t.Fatal("it is not done")
	}
	wantError(t, r.Start(), ErrArg)
	must(t, errorOf(r.Wait()))
	must(t, r.Start())
	r.Cancel()
}

func TestMessageIsReceivedOnce(t *testing.T) {
	a, b := twoRanks(t)
	must(t, b.Send(wordType, nil, 0, 3))
	m, _, err := a.Mprobe(Call{"Mprobe from", AnySource, AnyTag}, true)
	must(t, err)
	if _, found, _ := a.Probe(Call{"Iprobe from", 1, 3}, false); found {
		t.Error("a probe still finds it")
	}
	must(t, errorOf(m.Receive(receiving(0, 0, nil)).Wait()))
	wantError(t, errorOf(m.Receive(receiving(0, 0, nil)).Wait()), ErrArg)
}

// A note is an attribute that logs its deletion. Its copy fails if it is "bad".
type note struct {
	name    string
	deleted *[]string
}

var errCopy = errors.New("no copy")

func (n note) Copied(*Comm) (Attribute, error) {
	if n.name == "bad" {
		return nil, errCopy
	}
	return note{n.name + "'", n.deleted}, nil
}

func (n note) Deleted(*Comm) error {
	*n.deleted = append(*n.deleted, n.name)
	return nil
}

func TestDupThatFailsDeletesItsCopiesNewestFirst(t *testing.T) {
	alone(t, func(c *Comm) {
		var deleted []string
		for _, name := range []string{"a", "b", "bad"} {
			must(t, c.ReplaceAttribute(func(Attribute) bool { return false }, note{name, &deleted}))
		}
		if wantError(t, errorOf(c.Dup()), errCopy); !slices.Equal(deleted, []string{"b'", "a'"}) {
			t.Errorf("deleted %q", deleted)
		}
	})
}

func TestIdupIsUsableOnlyOnceItsRequestIsDone(t *testing.T) {
	a, b := twoRanks(t)
	dupA, first := a.Idup()
	if first.Poll() {
		t.Fatal("it is done without the other rank")
	}
	wantError(t, dupA.Usable(), errEarlyComm)
	dupB, second := b.Idup()
	must(t, Requests{first, second}.WaitAll())
	if dupA.ID() != dupB.ID() || dupA.ID() == a.ID() {
		t.Errorf("the contexts are %d and %d, and the world's %d", dupA.ID(), dupB.ID(), a.ID())
	}
	must(t, dupA.Free())
	wantError(t, dupA.Send(wordType, nil, 1, 0), errFreedComm)
}
