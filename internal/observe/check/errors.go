package check

import (
	"errors"
	"slices"
	"time"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/observe/site"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/rma"
	"github.com/mpjgo/mpj/xdev"
)

// misuses are the errors that no correct program gets.
var misuses = []error{
	xdev.ErrTruncate, xdev.ErrMismatch, datatype.ErrType, datatype.ErrCount,
	core.ErrRank, core.ErrTag, core.ErrBuffer, core.ErrComm, core.ErrArg, rma.ErrSync, rma.ErrFreed, rma.ErrRange,
}

func isMisuse(err error) bool {
	return err != nil && slices.ContainsFunc(misuses, func(misuse error) bool { return errors.Is(err, misuse) })
}

// revocationWait is how long a rank holds back its first ErrRevoked. A mismatch
// revokes the communicator before the rank that found it can report it.
const revocationWait = 500 * time.Millisecond

func (k *checker) failed(err error) {
	if isMisuse(err) {
		var trace site.Trace
		trace.Take()
		if place, _ := trace.Find(); place != "" { // otherwise a request has ended, and finish knows its place
			k.report(&trace, "at %s: %w", place, err)
		}
	} else if errors.Is(err, xdev.ErrRevoked) {
		k.revoked.Do(func() {
			select {
			case <-k.rank.Endpoint.Process().Failed():
			case <-time.After(revocationWait):
			}
		})
	}
}
