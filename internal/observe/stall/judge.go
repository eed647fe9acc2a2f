package stall

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A Judge decides whether a job is deadlocked. It is not safe for concurrent use.
//
// Each process's pulse is read once before the Judge asks its question, and once
// after. If no pulse has changed, then at the moment of asking they all held at
// once, and equal counts of frames mean that none was in flight.
type Judge struct {
	calm     map[int]Pulse // by process, since the last question
	asked    map[int]Pulse // those that the open question rests on; nil if there is none
	round    int
	answers  map[int]*Snapshot
	ranks    map[int][]Rank // by process, from its last answer that had them
	insist   bool           // the last answers spoke of a deadlock, but some were stale
	reported bool

	processes int // that are alive
}

// NewJudge returns the judge of a job.
func NewJudge(processes int) *Judge {
	return &Judge{processes: processes, calm: map[int]Pulse{}, ranks: map[int][]Rank{}}
}

// Add counts one more process from now on.
func (j *Judge) Add() {
	j.processes++
	j.calm, j.asked, j.answers = map[int]Pulse{}, nil, nil
}

// Forget leaves a dead process out from now on.
func (j *Judge) Forget(process int) {
	j.processes--
	delete(j.ranks, process)
	j.calm, j.asked, j.answers = map[int]Pulse{}, nil, nil
}

// Calm notes that a process stands still, and reports whether it is time to ask all of them.
func (j *Judge) Calm(process int, p Pulse) (Question, bool) {
	if j.calm[process] = p; len(j.calm) < j.processes || j.asked != nil {
		return Question{}, false
	}
	var total Pulse
	for _, p := range j.calm {
		total.Sent, total.Consumed, total.Parked = total.Sent+p.Sent, total.Consumed+p.Consumed, total.Parked+p.Parked
	}
	pulses := j.calm
	if j.calm = map[int]Pulse{}; total.Parked == 0 || total.Sent != total.Consumed {
		return Question{}, false
	}
	j.asked, j.answers = pulses, map[int]*Snapshot{}
	j.round++
	q := Question{Round: j.round, Fresh: j.insist}
	j.insist = false
	return q, true
}

// Answer takes a process's snapshot. It returns the report of a deadlock, which
// it does once to be printed, and once more if the job is then to be ended.
func (j *Judge) Answer(process int, s *Snapshot) (report error, fatal bool) {
	if s.Ranks != nil {
		j.ranks[process] = s.Ranks
	}
	if j.asked == nil || s.Round != j.round {
		return nil, false
	}
	if s.Working || s.Pulse != j.asked[process] {
		j.asked, j.answers = nil, nil
		return nil, false
	}
	if j.answers[process] = s; len(j.answers) < j.processes {
		return nil, false
	}
	all, mayWake, stale := j.answers, "", false
	j.asked, j.answers = nil, nil
	for _, p := range slices.Backward(slices.Sorted(maps.Keys(all))) {
		mayWake, stale = cmp.Or(all[p].MayWake, mayWake), stale || all[p].Stale
	}
	fatal = s.Policy.Fatal && mayWake == ""
	if j.reported && !fatal || !s.Policy.Fatal && idles(j.ranks) {
		return nil, false
	}
	if j.insist = stale; stale {
		return nil, false
	}
	j.reported = true
	var sequel string
	switch {
	case mayWake != "":
		sequel = "\nThe job is left running, and may yet go on: " + mayWake + "."
	case !fatal:
		sequel = "\nThe job is left running, in case a timer wakes it. Under -check it would be ended."
	}
	return fmt.Errorf("%w: every rank has been blocked or finished for %v, and no message is on its way\n%s%s",
		ErrDeadlock, s.Policy.Patience, Describe(all), sequel), fatal
}
