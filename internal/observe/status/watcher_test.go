package status

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/xdev"
)

// A countedSource is a job of one rank that counts its inquiries.
type countedSource struct {
	cost      time.Duration
	silent    bool
	inquiries int
}

func (*countedSource) Roster() (starts, dead []int, over bool) { return []int{0, 1}, nil, false }

func (s *countedSource) Inquire(int, time.Duration) (map[int]*stall.Snapshot, int) {
	if s.inquiries++; s.silent {
		return nil, 1
	}
	return map[int]*stall.Snapshot{0: {
		Ranks: []stall.Rank{{Waits: []stall.Wait{{Call: "Barrier", Place: "C:\\a \"b\"\n\xff.go:1"}}}},
		Usage: &stall.Usage{Cost: s.cost, Counts: []xdev.Counts{{Sent: xdev.Tally{Messages: 1, Bytes: 8}}}},
	}}, 0
}

func TestInquiriesFollowTheirCost(t *testing.T) {
	for cost, want := range map[time.Duration]int{0: 60, 100 * time.Millisecond: 6} {
		synctest.Test(t, func(t *testing.T) {
			w, s := NewWatcher(nil, ""), &countedSource{cost: cost}
			w.Follow(s, 0)
			time.Sleep(time.Hour) // nobody looks
			for range 6000 {
				w.Note("news")
				w.Look()
				time.Sleep(10 * time.Millisecond)
			}
			if events := w.Look().Events; s.inquiries < want || s.inquiries > want+1 || len(events) != maxEvents {
				t.Errorf("at a cost of %v, a minute has %d inquiries and %d events, want %d and %d", cost, s.inquiries, len(events), want, maxEvents)
			}
		})
	}
}

func TestASilentRankKeepsItsFigures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, s := NewWatcher(nil, ""), new(countedSource)
		w.Follow(s, 0)
		want := `mpj_ranks{state="in MPI",call="Barrier",place="C:\\a \"b\"\n` + "\uFFFD" + `.go:1"} 1` + "\n"
		if got := string(w.Look().Metrics()); !strings.Contains(got, want) {
			t.Errorf("want %s in:\n%s", want, got)
		}
		s.silent = true
		time.Sleep(leastRest)
		if r := w.Look().Ranks[0]; r.Activity != (Activity{State: Silent}) || r.Sent.Bytes != 8 {
			t.Errorf("got %+v", r)
		}
	})
}
