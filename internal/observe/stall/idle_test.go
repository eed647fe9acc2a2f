package stall

import (
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

func receiving(rank int, peers ...int) Rank {
	var w Wait
	for _, peer := range peers {
		w.Goals = append(w.Goals, wait.Goal{Kind: wait.Receiving, Peer: peer})
	}
	return Rank{Rank: rank, Waits: []Wait{w}}
}

func TestIdleOnlyIfEveryWaitLeadsToAnIdleRank(t *testing.T) {
	idle := Rank{Rank: 0, Idle: true}
	for name, c := range map[string]struct {
		ranks []Rank
		want  bool
	}{
		"a chain":                {[]Rank{idle, receiving(1, 0), receiving(2, 1), {Rank: 3, Returned: true}}, true},
		"any source":             {[]Rank{idle, receiving(1, xdev.AnySource)}, true},
		"a cycle with a way out": {[]Rank{idle, receiving(1, 2), receiving(2, 1, 0)}, true},
		"a cycle":                {[]Rank{idle, receiving(1, 2), receiving(2, 1)}, false},
		"a peer that returned":   {[]Rank{idle, receiving(1, 2), {Rank: 2, Returned: true}}, false},
		"nobody is idle":         {[]Rank{receiving(0, xdev.AnySource), receiving(1, 0)}, false},
	} {
		if got := idles(map[int][]Rank{0: c.ranks[:1], 1: c.ranks[1:]}); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRankThatWorksForItsTeamIsNotIdle(t *testing.T) {
	const collective = 1
	meeting := Wait{Goals: []wait.Goal{{Kind: wait.Meeting, Context: collective, Team: []int{4, 5}}}}
	work := Wait{Goals: []wait.Goal{{Kind: wait.Receiving, Context: collective, Peer: 9}}}
	s := &survey{Snapshot: Snapshot{Ranks: []Rank{{Rank: 4, Waits: []Wait{work, meeting}}, {Rank: 5}}}}
	if s.findTeamWorker(&s.Ranks[0]); len(s.Ranks[0].Waits) != 1 || len(s.Ranks[1].Waits) != 1 || s.Ranks[1].Waits[0].Goals[0].Peer != 9 {
		t.Errorf("got %+v", s.Ranks)
	}
}

func TestReportShowsBothHalvesOfSendrecv(t *testing.T) {
	goals := []wait.Goal{{Kind: wait.Sending, Peer: 1, Tag: 5}, {Kind: wait.Receiving, Peer: 2, Tag: 6}}
	r := Rank{Waits: []Wait{{Call: "Sendrecv", Place: "halo.go:7", Callers: []string{"main.go:9"}, Goals: goals}}}
	r.trim()
	got := Describe(map[int]*Snapshot{0: {Policy: Policy{Unbuffered: true}, Ranks: []Rank{r}}})
	if want := "rank 0: Sendrecv from 2, tag 6 and to 1, tag 5 at halo.go:7, called from main.go:9"; strings.TrimSpace(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
