package recovery

import (
	"maps"
	"slices"
)

// A newcomer is a process that joins a running job. Its number and its ranks are new, and follow all others'.
//
//  1. It is enlisted. Every process learns of its ranks, so that any later event can name them.
//  2. It opens its device, which reaches nobody yet, and reports ready with its card.
//  3. It is introduced: it gets the card of every live process, and they get its. Each answers with Met.
//  4. Once all have, it waits. So any rank that ever hears of its ranks can reach them.
//  5. A Grow or a Spawn admits it (growth.go), and its ranks run.

// A roster is the authority's list of the job's processes.
type roster struct {
	starts     []int // process p runs ranks starts[p] to starts[p+1]-1
	founders   int   // the processes that the job began with
	live       map[int]*process
	unadmitted []int // the live newcomers that no Grow or Spawn has taken, oldest first

	introductions int         // so far
	unanswered    map[int]int // by introduction: how many processes have yet to answer it
}

type process struct {
	Arrival
	ready        bool  // it has a card
	listens      bool  // it gets the events: it is a founder, or has been introduced
	answered     int   // the last introduction that it has answered, or that came before its own
	introduction int   // its own, or 0
	spawnedBy    Round // or zero
}

// Place tells the authority which ranks the founders have. It comes before any death or newcomer.
func (a *Authority) Place(starts []int) {
	a.roster = roster{starts: slices.Clone(starts), founders: len(starts) - 1, live: map[int]*process{}, unanswered: map[int]int{}}
	for p := range a.founders {
		a.live[p] = &process{Arrival: Arrival{Process: p}, ready: true, listens: true}
	}
}

// Starts returns the placement of all the processes that the job has had, which must not be changed.
func (a *Authority) Starts() []int { return slices.Clip(a.starts) }

// Lives reports whether a process is enlisted or a founder, and has not been declared dead.
func (a *Authority) Lives(process int) bool { return a.live[process] != nil }

// IsUnadmitted reports whether a process is a live newcomer whose ranks do not run yet.
func (a *Authority) IsUnadmitted(process int) bool {
	_, found := slices.BinarySearch(a.unadmitted, process)
	return found
}

// IsSpawned reports whether a live process is a child of a Spawn.
func (a *Authority) IsSpawned(process int) bool { return a.live[process].spawnedBy != Round{} }

// Enlist adds newcomers with the given numbers of ranks, as the last processes. spawnedBy is zero
// unless they are all the children of that Spawn. It returns nothing if the Spawn has ended meanwhile.
func (a *Authority) Enlist(ranks []int, spawnedBy Round) []Event {
	if b := a.ballots[spawnedBy]; spawnedBy != (Round{}) && (b == nil || b.failure != nil) {
		return nil
	}
	first := len(a.starts) - 1
	for i, n := range ranks {
		a.starts = append(a.starts, a.starts[first+i]+n)
		a.live[first+i] = &process{Arrival: Arrival{Process: first + i}, spawnedBy: spawnedBy}
		a.unadmitted = append(a.unadmitted, first+i)
	}
	return []Event{{Growth: &Growth{First: first, Starts: slices.Clip(a.starts[first:])}}}
}

// SetCard records how a founder is reached.
func (a *Authority) SetCard(arrival Arrival) {
	if p := a.live[arrival.Process]; p != nil {
		p.Arrival = arrival
	}
}

// Ready introduces a newcomer that has opened its device. The children of a Spawn are introduced together, after the last.
// It returns the events for all, and one that brings those whom it has introduced up to date, in place of all before.
func (a *Authority) Ready(arrival Arrival) (events []Event, introduced []int, catchUp Event) {
	p := a.live[arrival.Process]
	if p == nil || p.ready {
		return nil, nil, catchUp
	}
	p.Arrival, p.ready, introduced = arrival, true, []int{arrival.Process}
	if p.spawnedBy != (Round{}) {
		introduced = a.childrenOf(p.spawnedBy)
	}
	if slices.ContainsFunc(introduced, func(q int) bool { return !a.live[q].ready }) {
		return nil, nil, catchUp
	}
	a.introductions++
	news, all := &Growth{Introduction: a.introductions}, &Growth{Introduction: a.introductions, Starts: a.Starts()}
	for _, q := range introduced {
		p := a.live[q]
		p.listens, p.answered, p.introduction = true, a.introductions-1, a.introductions
		news.Arrivals = append(news.Arrivals, p.Arrival)
	}
	for _, q := range slices.Sorted(maps.Keys(a.live)) {
		if a.live[q].listens {
			all.Arrivals = append(all.Arrivals, a.live[q].Arrival)
		}
	}
	a.unanswered[a.introductions] = len(all.Arrivals)
	return []Event{{Growth: news}}, introduced, Event{Growth: all, Death: a.deathsSoFar()}
}

// deathsSoFar returns one Death for all. Its ranks are in the order in which they died.
func (a *Authority) deathsSoFar() *Death {
	d := &Death{Ranks: make([]int, len(a.deaths))}
	for rank, order := range a.deaths {
		d.Ranks[order] = rank
	}
	for p := range len(a.starts) - 1 {
		if !a.Lives(p) {
			d.Processes = append(d.Processes, p)
		}
	}
	return d
}

func (r *roster) childrenOf(spawn Round) []int {
	return slices.DeleteFunc(slices.Clone(r.unadmitted), func(p int) bool { return r.live[p].spawnedBy != spawn })
}

// met counts a process's answer to the introductions up to last, and reports whether that has completed any.
func (r *roster) met(process, last int) (completed bool) {
	p := r.live[process]
	for p != nil && p.listens && p.answered < min(last, r.introductions) {
		p.answered++
		if r.unanswered[p.answered]--; r.unanswered[p.answered] == 0 {
			delete(r.unanswered, p.answered)
			completed = true
		}
	}
	return completed
}

// waits reports whether every live process can reach a newcomer.
func (r *roster) waits(process int) bool {
	p := r.live[process]
	return p.listens && r.unanswered[p.introduction] == 0
}

// remove takes a dead process off the roster.
func (r *roster) remove(process int) {
	r.met(process, r.introductions)
	delete(r.live, process)
	r.unadmitted = slices.DeleteFunc(r.unadmitted, func(p int) bool { return p == process })
}

// RanksOf returns the ranks of some processes, in order.
func (r *roster) RanksOf(processes []int) (ranks []int) {
	for _, p := range processes {
		for rank := r.starts[p]; rank < r.starts[p+1]; rank++ {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
