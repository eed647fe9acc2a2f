package check

import (
	"sync"

	"github.com/mpjgo/mpj/internal/observe/site"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/xdev"
)

// The rule here: the buffer of a Put or an Accumulate stays as it is until a flush, or the end of its epoch.

// maxLoans bounds the buffers that are remembered. The next one has them compared early, and forgotten.
const maxLoans = 1 << 14

// A loan is the buffer of an operation that is not yet complete.
type loan struct {
	call   string
	trace  site.Trace
	claim  claim
	digest uint64
}

type loans struct {
	// mu guards the rest. It is held while buffers are compared, or another
	// goroutine's flush could return, and that goroutine rightly change one.
	mu       sync.Mutex
	count    int
	byWindow map[*core.Win]map[int][]*loan // and then by target
}

func (k *checker) lent(w *core.Win, call string, target int, source xdev.Buffer) {
	l := &loan{call: call, claim: claim{buffer: source}}
	l.trace.Take()
	l.digest = digestOf(&l.claim)
	k.loans.mu.Lock()
	defer k.loans.mu.Unlock()
	if k.loans.count == maxLoans {
		for w := range k.loans.byWindow {
			k.endLoansLocked(w, rma.Everyone)
		}
	}
	if k.loans.byWindow[w] == nil {
		k.loans.byWindow[w] = map[int][]*loan{}
	}
	k.loans.byWindow[w][target] = append(k.loans.byWindow[w][target], l)
	k.loans.count++
}

func (k *checker) completing(w *core.Win, target int) {
	k.loans.mu.Lock()
	defer k.loans.mu.Unlock()
	k.endLoansLocked(w, target)
}

func (k *checker) endLoansLocked(w *core.Win, target int) {
	byTarget := k.loans.byWindow[w]
	if target == rma.Everyone {
		for target := range byTarget {
			k.endLoansLocked(w, target)
		}
		return
	}
	list := byTarget[target]
	k.loans.count -= len(list)
	if delete(byTarget, target); len(byTarget) == 0 {
		delete(k.loans.byWindow, w)
	}
	for _, l := range list {
		if digestOf(&l.claim) != l.digest {
			place, _ := l.trace.Find()
			k.report(&l.trace, "%w: the buffer of %s to rank %d at %s was changed before that was complete; flush or end the epoch first",
				core.ErrBuffer, l.call, target, place)
			return
		}
	}
}
