package stall

import (
	"errors"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// hear plays one round with two processes, and returns what the judge makes of it.
func hear(j *Judge, pulses [2]Pulse, change func(Question, *Snapshot)) (asked bool, report error, fatal bool) {
	j.Calm(0, pulses[0])
	q, asked := j.Calm(1, pulses[1])
	for p := 0; asked && p < 2; p++ {
		goals := []wait.Goal{{Kind: wait.Receiving, Peer: 1 - p}}
		s := &Snapshot{Round: q.Round, Pulse: pulses[p], Policy: Policy{Fatal: true}, Ranks: []Rank{{Rank: p, Waits: []Wait{{Call: "Recv", Goals: goals}}}}}
		if p == 1 {
			change(q, s)
		}
		report, fatal = j.Answer(p, s)
	}
	return asked, report, fatal
}

var settled = [2]Pulse{{Sent: 3, Consumed: 1, Parked: 1}, {Sent: 1, Consumed: 3, Parked: 1}}

func TestOnlyAJobThatStandsStillIsEnded(t *testing.T) {
	j := NewJudge(2)
	for name, pulses := range map[string][2]Pulse{
		"a frame in flight": {{Sent: 3, Parked: 1}, {Consumed: 2, Parked: 1}},
		"nobody parked":     {},
	} {
		if asked, _, _ := hear(j, pulses, func(Question, *Snapshot) {}); asked {
			t.Errorf("%s: the processes were asked", name)
		}
	}
	for name, change := range map[string]func(Question, *Snapshot){
		"a goroutine at work": func(_ Question, s *Snapshot) { s.Working = true },
		"a wake since":        func(_ Question, s *Snapshot) { s.Pulse.Changes++ },
		"a stale answer":      func(_ Question, s *Snapshot) { s.Stale = true },
	} {
		if asked, report, _ := hear(j, settled, change); !asked || report != nil {
			t.Errorf("%s: asked %v, report %v", name, asked, report)
		}
	}
	hopeful := func(_ Question, s *Snapshot) { s.MayWake = "a sleeper" }
	if _, report, fatal := hear(j, settled, hopeful); report == nil || fatal {
		t.Errorf("if something may wake it: report %v, fatal %v", report, fatal)
	}
	if _, report, _ := hear(j, settled, hopeful); report != nil {
		t.Errorf("a second report: %v", report)
	}
	unlessFresh := func(q Question, s *Snapshot) { s.Stale = !q.Fresh }
	_, _, _ = hear(j, settled, unlessFresh)
	if _, report, fatal := hear(j, settled, unlessFresh); !errors.Is(report, ErrDeadlock) || !fatal || !strings.Contains(report.Error(), "0 -> 1 -> 0") {
		t.Errorf("once the sleeper has gone: report %v, fatal %v", report, fatal)
	}
}

func TestReportOfIrregularRanksIsBounded(t *testing.T) {
	const np = 10000
	s := new(Snapshot)
	for rank := range np {
		w := Wait{Call: "Recv", Place: strings.Repeat("x", rank%100), Goals: []wait.Goal{{Kind: wait.Receiving, Peer: rank * 7 % np, Tag: rank}}}
		s.Ranks = append(s.Ranks, Rank{Rank: rank, Waits: []Wait{w}, Unmatched: []Unmatched{{Miss: unrelated}}})
	}
	report := Describe(map[int]*Snapshot{0: s})
	for _, want := range []string{"ranks 1, 101, ", " and 92 more: Recv from various (7 for rank 1, 9307 for rank 9901), tag rank at x\n", "76 more groups"} {
		if !strings.Contains(report, want) || len(report) > 8000 {
			t.Fatalf("the report is long, or lacks %q:\n%.9000s", want, report)
		}
	}
}

func TestPeersAreRightWhenTheDeadLeaveGaps(t *testing.T) {
	s := new(Snapshot)
	for _, rank := range []int{0, 1, 2, 6, 7, 8} {
		goal := wait.Goal{Kind: wait.Receiving, Peer: rank + 6}
		if s.Ranks = append(s.Ranks, Rank{Rank: rank}); rank < 3 {
			s.Ranks[rank].Waits = []Wait{{Call: "Recv", Goals: []wait.Goal{goal}}}
		}
	}
	// The peer is rank+6, which is rank-3 among 9 numbers, and would be rank itself among the 6 that live.
	if report := Describe(map[int]*Snapshot{0: s}); !strings.Contains(report, "ranks 0-2: Recv from rank-3,") {
		t.Error(report)
	}
}
