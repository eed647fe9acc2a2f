package fileio

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/xdev"
)

const parentContext, fileContext, otherContext = 100, 200, 300

// A trial gives an arbiter of three ranks its arrivals in a fixed order, and records what it does.
type trial struct {
	arbiter
	t *testing.T

	mu     sync.Mutex // guards events, to which timers add
	events []string
}

func newTrial(t *testing.T) *trial {
	x := &trial{t: t}
	x.arbiter = arbiter{size: 3, waiting: map[uint64][]arrival{}, reply: func(to arrival, a answer) {
		switch {
		case a.Alone:
			x.note(to.rank, " alone")
		case errors.Is(a.Err.Err(), xdev.ErrMismatch):
			x.note(to.rank, " mismatch")
		case a.Err != nil:
			x.note(to.rank, " ", a.Err)
		default:
			x.note(to.rank, " go")
		}
	}}
	x.stranded = newStranded(topo.Range(3), parentContext, func() { x.note("revoke parent") }, func(context uint64) { x.note("revoke ", context) })
	t.Cleanup(x.stranded.stop)
	return x
}

func (x *trial) note(event ...any) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.events = append(x.events, fmt.Sprint(event...))
}

// expect delivers the arrivals, and checks the sorted events since the last check.
func (x *trial) expect(want string, arrivals ...arrival) {
	x.t.Helper()
	for _, v := range arrivals {
		x.arrive(v)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	slices.Sort(x.events)
	if got := strings.Join(slices.Compact(x.events), ", "); got != want {
		x.t.Errorf("got %q, want %q", got, want)
	}
	x.events = nil
}

func calls(rank int, comm uint64) arrival {
	return arrival{rank: rank, Comm: comm, Members: 3, Blocking: true}
}

func closes(rank int) arrival {
	v := calls(rank, fileContext)
	v.Closing = true
	return v
}

func returns(rank int) arrival { return arrival{rank: rank, Blocking: true} }

func fails(rank int, text string, b blame) arrival {
	return arrival{rank: rank, Blocking: true, Err: errwire.Of(errors.New(text)), Blame: b}
}

func TestACallBeginsOnceAllItsMembersHaveCome(t *testing.T) {
	x := newTrial(t)
	x.expect("", calls(2, fileContext), calls(0, fileContext))
	x.expect("0 go, 1 go, 2 go", calls(1, fileContext))
	x.expect("", returns(0), returns(1))
	x.expect("0 go, 1 go, 2 go", returns(2))
}

func TestAFailureRefusesEarlierAndLaterCalls(t *testing.T) {
	x := newTrial(t)
	x.expect("0 full", calls(0, fileContext), fails(2, "full", thisRank))
	x.expect("1 full", calls(1, fileContext))
}

func TestTheVerdictIsTheCauseAndNotItsEffect(t *testing.T) {
	newTrial(t).expect("0 full, 1 full, 2 full", fails(0, "left alone", anotherRank), fails(2, "full", thisRank), fails(1, "revoked", anyRank))
	newTrial(t).expect("0 low, 1 low, 2 low", fails(2, "high", thisRank), fails(1, "low", thisRank), returns(0))
}

func TestRanksInDifferentCallsAreAMismatch(t *testing.T) {
	newTrial(t).expect("0 mismatch, 1 mismatch", calls(0, fileContext), calls(1, otherContext), returns(2))
}

func TestACallOfAnotherGoroutineDoesNotBlockItsRank(t *testing.T) {
	x, aside := newTrial(t), calls(0, otherContext)
	aside.Blocking = false
	x.expect("", aside, calls(1, fileContext), calls(2, fileContext))
	x.expect("0 go, 1 go, 2 go", calls(0, fileContext))
}

func TestADeferredCloseGoesOnAloneToShowItsError(t *testing.T) {
	x := newTrial(t)
	x.expect("1 alone", calls(0, otherContext), closes(1), calls(2, otherContext))
	x.expect("0 full, 2 full", fails(1, "full", thisRank))
}
