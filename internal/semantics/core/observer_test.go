package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// A journal lists what its observers see.
type journal []string

func (j *journal) add(format string, args ...any) { *j = append(*j, fmt.Sprintf(format, args...)) }

func (j *journal) observer(prefix string) Observer {
	return Observer{
		Enter: func(_ *Comm, k Call, starts []*Operation) func() {
			j.add("%senter %s", prefix, k.Name)
			for _, op := range starts {
				op.OnEnd(func(s Status, _ error) { j.add("%send %s: %d bytes, count %d", prefix, op.Name, op.Bytes(), s.Count) })
			}
			return func() { j.add("%sleave", prefix) }
		},
		Failed: func(err error) { j.add("%sfailed: %v", prefix, errors.Unwrap(err)) },
	}
}

// want checks the entries since the last call.
func (j *journal) want(t *testing.T, entries ...string) {
	t.Helper()
	if !slices.Equal(*j, entries) {
		t.Errorf("got %q, want %q", *j, entries)
	}
	*j = nil
}

func TestObserverSeesBlockingCalls(t *testing.T) {
	var j journal
	a, b := twoRanks(t, j.observer(""))
	must(t, a.Send(wordType, make([]byte, 16), 1, 0))
	j.want(t, "enter Send to", "end Send to: 16 bytes, count 0", "leave")

	must(t, b.Send(wordType, make([]byte, 8), 0, 0))
	must(t, errorOf(a.Exchange(sending(Standard, 1, 0), receiving(1, 0, make([]int64, 3)), apart)))
	j.want(t, "enter Send to", "end Send to: 0 bytes, count 0", "end Recv from: 24 bytes, count 1", "leave")

	must(t, a.Owner().Self().Barrier())
	j.want(t, "enter Barrier", "end Barrier: 0 bytes, count 0", "leave")

	wantError(t, a.Send(wordType, nil, 2, 0), ErrRank)
	j.want(t, "failed: invalid rank: 2 is not in 0 to 1")
}

func TestOperationEndsOnceWhenTheProgramAsks(t *testing.T) {
	var j journal
	a, b := twoRanks(t, j.observer(""))
	r := a.Irecv(wordType, make([]byte, 16), 1, 0)
	must(t, b.Send(wordType, make([]byte, 8), 0, 0))
	j.want(t, "enter Irecv from", "leave")
	for !r.Poll() {
	}
	must(t, errorOf(r.Wait()))
	must(t, errorOf(r.Wait()))
	j.want(t, "end Irecv from: 16 bytes, count 1")
}

func TestWaitThatBlocksIsACall(t *testing.T) {
	var j journal
	var b *Comm
	sendOnWait := Observer{Enter: func(_ *Comm, k Call, _ []*Operation) func() {
		if k.Name == "Wait" {
			must(t, b.Send(wordType, nil, 0, 0))
		}
		return nil
	}}
	a, b := twoRanks(t, sendOnWait, j.observer(""))
	must(t, errorOf(a.Irecv(wordType, nil, 1, 0).Wait()))
	j.want(t, "enter Irecv from", "leave", "enter Wait", "leave", "end Irecv from: 0 bytes, count 0")
}

func TestEachStartOfAPersistentCollectiveEndsOnce(t *testing.T) {
	var j journal
	a, _ := twoRanks(t, j.observer(""))
	r := a.Owner().Self().Init("BarrierInit", &coll.Args{}, nil, nil)
	j = nil
	for range 2 {
		must(t, r.Start())
		must(t, errorOf(r.Wait()))
		j.want(t, "enter BarrierInit", "end BarrierInit: 0 bytes, count 0", "leave")
	}
}

func TestLaterObserverSurroundsTheEarlier(t *testing.T) {
	var j journal
	a, _ := twoRanks(t, j.observer("1 "), j.observer("2 "))
	a.enter(Call{Name: "Wait"})()
	j.want(t, "2 enter Wait", "1 enter Wait", "1 leave", "2 leave")
}

func TestObserverWithoutEnterLeavesTheFastPaths(t *testing.T) {
	var bound context.Context
	a, _ := twoRanks(t, Observer{Bound: func(ctx context.Context) { bound = ctx }})
	if a.Observed() || a.isUnusual(1) {
		t.Error("the rank's calls are observed")
	}
	if a.WithContext(t.Context()); bound != t.Context() {
		t.Error("the observer has not seen the context")
	}
}

func TestReturnedFollowsOnlyABodyThatSucceeds(t *testing.T) {
	errBody, errObserver := errors.New("body"), errors.New("observer")
	for returned, want := range map[error]error{nil: errObserver, errBody: errBody} {
		alone(t, func(c *Comm) {
			r := &Rank{Endpoint: c.endpoint}
			r.Attach(Observer{Returned: func() error { return errObserver }})
			wantError(t, r.Run(func(*Comm) error { return returned }), want)
		})
	}
}
