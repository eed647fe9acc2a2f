package fileio

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// waits is the report of a rank that waits for another on a context.
func waits(rank int, context uint64, peer int) arrival {
	return arrival{rank: rank, Report: true, Waits: []awaited{{context, []int{peer}}}}
}

func TestOnlyAWaitInVainCostsItsCommunicator(t *testing.T) {
	failure := fails(2, "full", thisRank)
	for name, c := range map[string]struct {
		want     string
		arrivals []arrival
	}{
		"for a rank that failed":            {"revoke 300", []arrival{waits(0, otherContext, 2), failure}},
		"for a rank that is slow":           {"", []arrival{waits(0, otherContext, 1), failure}},
		"for a rank that succeeded":         {"", []arrival{waits(0, otherContext, 2), returns(2)}},
		"for a message that then comes":     {"", []arrival{waits(0, otherContext, 2), failure, {rank: 0, Report: true}}},
		"for any rank, while one runs":      {"", []arrival{waits(0, parentContext, core.AnySource), failure}},
		"for any rank, when none is active": {"revoke 100", []arrival{waits(0, parentContext, core.AnySource), failure, returns(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				x := newTrial(t)
				x.expect("", c.arrivals...)
				time.Sleep(waitInVain - time.Millisecond)
				x.expect("")
				time.Sleep(2 * time.Millisecond)
				x.expect(c.want)
			})
		})
	}
}

func TestASkippedCollectiveRevokesTheParentAtOnce(t *testing.T) {
	x, late := newTrial(t), returns(0)
	x.expect("", returns(1))
	x.expect("revoke parent", arrival{rank: 0, Report: true, Begun: 1})
	late.Begun = 1
	x.expect("0 mismatch, 1 mismatch, 2 mismatch, revoke parent", late, returns(2))
}

func TestRanksInACollectiveCountAsBlocked(t *testing.T) {
	x, first, second := newTrial(t), waits(0, parentContext+1, 1), waits(2, parentContext+1, 1)
	first.Begun, second.Begun = 1, 1
	x.expect("", closes(1), first)
	x.expect("1 alone", second)
}
