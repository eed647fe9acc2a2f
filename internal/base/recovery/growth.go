package recovery

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
)

// Grow and Spawn are agreements too. Unlike the others, they need every member, and fail at once when one is
// dead or the communicator is revoked: some members may then never vote. Those that vote later get the same answer.

// A Supply says where newcomers can come from, beside those that are enlisted.
type Supply struct {
	Anytime      bool // they come by themselves
	Replacements bool // a death would bring one
	Spawns       bool // Spawn can start them
}

// An Order asks the launcher to start the children of a Spawn. It calls Enlist, or else Refuse.
type Order struct {
	Round
	Command
}

// SetSupply changes the supply, which starts as none.
func (a *Authority) SetSupply(s Supply) { a.supply = s }

// Orders returns the orders that have come up since the last call.
func (a *Authority) Orders() (orders []Order) {
	orders, a.orders = a.orders, nil
	return orders
}

// Refuse ends a Spawn whose children cannot be started.
func (a *Authority) Refuse(spawn Round, why string) []Event {
	return a.failGrowth(spawn, &Refusal{Reason: Unavailable, Text: why})
}

// AwaitsNewcomers reports whether the ranks of some Grow or Spawn wait for nothing but newcomers that may come.
// Those that only another death would bring do not count.
func (a *Authority) AwaitsNewcomers() bool {
	coming := a.supply.Anytime || slices.ContainsFunc(a.unadmitted, func(p int) bool { return !a.waits(p) })
	for round, b := range a.ballots {
		if round.Growing && b.failure == nil && b.isSettled() && (coming || b.ordered) {
			return true
		}
	}
	return false
}

// failGrowth ends a round that is still open.
func (a *Authority) failGrowth(round Round, why *Refusal) []Event {
	b := a.ballots[round]
	if b == nil || b.failure != nil {
		return nil
	}
	b.failure, b.told = why, -1
	return a.decideAll()
}

// decideGrowth is decide for a Grow or a Spawn.
func (a *Authority) decideGrowth(round Round, b *ballot, events []Event) []Event {
	if b.failure == nil {
		if b.failure = a.obstacle(round, b); b.failure == nil && b.isSettled() {
			return a.admit(round, b, events)
		}
	}
	if b.failure == nil {
		return events
	}
	if b.told < len(b.votes) {
		b.told = len(b.votes)
		events = append(events, Event{Decision: &Decision{Round: round, Refusal: b.failure}})
	}
	if b.isSettled() {
		delete(a.ballots, round)
	}
	a.dismissed = append(a.dismissed, a.childrenOf(round)...)
	return events
}

// Dismissed returns the children whose Spawn has failed since the last call. The caller declares them dead.
func (a *Authority) Dismissed() (processes []int) {
	processes, a.dismissed = a.dismissed, nil
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(processes))), func(p int) bool { return !a.Lives(p) })
}

// obstacle returns why a round has to fail, or nil.
func (a *Authority) obstacle(round Round, b *ballot) *Refusal {
	if a.revoked[round.Context] {
		return &Refusal{Reason: Revoked}
	}
	if departures := len(a.deaths) + len(a.returned); b.departures != departures+1 && b.members != nil {
		b.departures = departures + 1
		if slices.ContainsFunc(b.members, a.Dead) {
			return &Refusal{Reason: MemberDead}
		}
		if i := slices.IndexFunc(b.members, a.Returned); i >= 0 {
			return &Refusal{Reason: MemberDead, Text: fmt.Sprintf("rank %d has returned", i)}
		}
	}
	if !b.isSettled() {
		return nil
	}
	wish := b.votes[b.members[0]].Wish
	if !b.compared {
		b.compared = true
		if i := slices.IndexFunc(b.members, func(rank int) bool { return !reflect.DeepEqual(b.votes[rank].Wish, wish) }); i >= 0 {
			return &Refusal{Reason: Mismatch, Text: fmt.Sprintf("rank 0 called %v, and rank %d %v", wish, i, b.votes[b.members[i]].Wish)}
		}
	}
	if wish.Spawn != nil {
		return a.spawnObstacle(round, b)
	}
	coming := len(b.members) + len(a.RanksOf(a.childrenOf(Round{})))
	if coming < wish.AtLeast && !a.supply.Anytime && (!a.supply.Replacements || !a.othersMayBeReplaced(b)) {
		return &Refusal{Reason: Unavailable, Text: fmt.Sprintf("it asks for %d ranks, and with all newcomers there will be %d: ask for fewer, or give mpjrun -survive and a greater -respawn", wish.AtLeast, coming)}
	}
	return nil
}

// othersMayBeReplaced reports whether a rank runs that has no vote in b, and whose death would bring a newcomer.
func (a *Authority) othersMayBeReplaced(b *ballot) bool {
	for process := range a.live {
		for rank := a.starts[process]; rank < a.starts[process+1] && !a.IsSpawned(process) && !a.IsUnadmitted(process); rank++ {
			if _, votes := b.votes[rank]; !votes && !a.Dead(rank) && !a.returned[rank] {
				return true
			}
		}
	}
	return false
}

func (a *Authority) spawnObstacle(round Round, b *ballot) *Refusal {
	switch {
	case !a.supply.Spawns:
		return &Refusal{Reason: Unavailable, Text: "only mpjrun starts processes, on hybdev, niodev or gmdev: use that, or start more processes at the job's rendezvous and admit them with Grow"}
	case b.lostChild:
		return &Refusal{Reason: MemberDead, Text: "a child has died before it joined"}
	case !b.ordered:
		b.ordered, a.orders = true, append(a.orders, Order{round, *b.votes[b.members[0]].Wish.Spawn})
	}
	return nil
}

// Survivors returns how many ranks have run and are not dead.
func (a *Authority) Survivors() int {
	if a.starts == nil {
		return 0
	}
	return a.starts[len(a.starts)-1] - len(a.deaths) - len(a.RanksOf(a.unadmitted))
}

// admit decides a round in which all have voted alike, if enough newcomers wait.
func (a *Authority) admit(round Round, b *ballot, events []Event) []Event {
	first := b.votes[b.members[0]]
	from, wanted := Round{}, first.Wish.AtLeast-len(b.members)
	if first.Wish.Spawn != nil {
		from, wanted = round, first.Wish.Spawn.Ranks
	}
	processes := slices.DeleteFunc(a.childrenOf(from), func(p int) bool { return !a.waits(p) })
	ranks := a.RanksOf(processes)
	if len(ranks) < wanted {
		return events
	}
	delete(a.ballots, round)
	d := &Decision{Round: round}
	if len(processes) > 0 {
		d.NewContext = first.NewContext
		d.Admission = &Admission{Processes: processes, Members: RunsOf(topo.NewGroup(b.members)), Newcomers: RunsOf(topo.NewGroup(ranks)), Spawned: from == round, Errand: first.Wish.Errand}
		a.unadmitted = slices.DeleteFunc(a.unadmitted, func(p int) bool { _, taken := slices.BinarySearch(processes, p); return taken })
		// These ranks may all be replaced in their turn, and nobody who saw the deaths be left to return.
		for _, v := range b.votes {
			a.noteRecovered(v.Recovered)
		}
	}
	return append(events, Event{Decision: d})
}
