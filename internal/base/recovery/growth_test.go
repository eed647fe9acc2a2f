package recovery

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// A growingJob has a rank in each process, whose founders call Grow once. It checks each event of its authority.
type growingJob struct {
	*rapid.T
	authority *Authority
	founders  int
	atLeast   int
	voted     map[int]bool
	heard     map[int]int // by process that listens: the last introduction that it was sent
	answered  map[int]int
	cameAs    map[int]int // by newcomer: its introduction
	decision  *Decision
	informed  map[int]bool // the founders that had voted when a decision was sent
}

func (j *growingJob) publish(events []Event) {
	for _, e := range events {
		for process := range j.heard {
			if e.Growth != nil {
				j.heard[process] = max(j.heard[process], e.Growth.Introduction)
			}
		}
		if e.Decision != nil {
			j.check(e.Decision)
		}
	}
}

func (j *growingJob) check(d *Decision) {
	if j.decision != nil && !reflect.DeepEqual(d, j.decision) {
		j.Fatalf("first %+v, and then %+v", j.decision, d)
	}
	j.decision = d
	for rank := range j.voted {
		j.informed[rank] = true
	}
	if d.Refusal != nil {
		return
	}
	admitted := []int(nil)
	if d.Admission != nil {
		admitted = d.Admission.Processes
	}
	if len(j.voted) < j.founders || j.founders+len(admitted) < j.atLeast {
		j.Fatalf("%v admit %v, for at least %d", j.voted, admitted, j.atLeast)
	}
	for _, newcomer := range admitted {
		for process := range j.heard {
			if !j.authority.Lives(newcomer) || j.cameAs[newcomer] == 0 || j.authority.Lives(process) && j.answered[process] < j.cameAs[newcomer] {
				j.Fatalf("process %d cannot reach %d, which is admitted", process, newcomer)
			}
		}
	}
}

func (j *growingJob) enlist() { j.publish(j.authority.Enlist([]int{1}, Round{})) }

// advance takes the next step of a process: it gets ready, answers introductions, or votes.
func (j *growingJob) advance(process int) {
	heard, listens := j.heard[process]
	switch {
	case !j.authority.Lives(process):
	case !listens:
		events, _, catchUp := j.authority.Ready(Arrival{Process: process})
		number := catchUp.Growth.Introduction
		j.heard[process], j.answered[process], j.cameAs[process] = number, number-1, number
		j.publish(events)
	case j.answered[process] < heard:
		j.answered[process] = heard
		j.publish(j.authority.Handle(process, Request{Met: heard}))
	case process < j.founders && !j.voted[process]:
		j.voted[process] = true
		vote := Vote{Round: Round{Number: 1, Growing: true}, Rank: process, Members: RunsOf(topo.Range(j.founders)), NewContext: 4, Wish: Wish{AtLeast: j.atLeast}}
		j.publish(j.authority.Handle(process, Request{Vote: &vote}))
	}
}

func TestGrowEndsAlikeForAllWhoeverDies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		founders := rapid.IntRange(1, 4).Draw(t, "founders")
		j := &growingJob{T: t, authority: NewAuthority(), founders: founders, atLeast: founders + rapid.IntRange(0, 2).Draw(t, "more"),
			voted: map[int]bool{}, heard: map[int]int{}, answered: map[int]int{}, cameAs: map[int]int{}, informed: map[int]bool{}}
		j.authority.Place(topo.Range(founders + 1).Ranks())
		j.authority.SetSupply(Supply{Anytime: true})
		for process := range founders {
			j.heard[process] = 0
		}
		processes := func() int { return len(j.authority.Starts()) - 1 }
		for range rapid.IntRange(0, 40).Draw(t, "steps") {
			switch process, step := rapid.IntRange(0, processes()-1).Draw(t, "process"), rapid.IntRange(0, 11).Draw(t, "step"); {
			case step == 11 && j.authority.Lives(process):
				j.publish(j.authority.Declare([]int{process}, []int{process}))
			case step > 8:
				j.enlist()
			default:
				j.advance(process)
			}
		}
		j.enlist()
		j.enlist()
		for _, process := range slices.Repeat(topo.Range(processes()).Ranks(), 4) {
			j.advance(process)
		}
		for rank := range founders {
			if j.authority.Lives(rank) && !j.informed[rank] {
				t.Fatalf("rank %d still waits", rank)
			}
		}
		if len(j.authority.ballots) > 0 || len(j.authority.unanswered) > 0 {
			t.Fatalf("left over: %v and %v", j.authority.ballots, j.authority.unanswered)
		}
	})
}
