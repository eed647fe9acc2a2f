package coll

import (
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Placement says how a communicator's ranks are spread over nodes, which here
// means processes. The ranks of one process share one, and none changes it.
type Placement struct {
	Group *topo.Group

	order   []int // the ranks, node by node; nodes are in the order of their lowest ranks
	starts  []int // node i has order[starts[i]:starts[i+1]]
	leaders []int // each node's lowest rank
	node    int   // this process's
	blocked bool  // every node has consecutive ranks, so order[i] is i
}

func place(p *xdev.Process, g *topo.Group) *Placement {
	pl := &Placement{Group: g, order: make([]int, g.Size()), starts: []int{0}}
	nodes, nodeOf := make(map[int]int), make([]int, g.Size())
	for rank := range nodeOf {
		process := p.Job().ProcessOf(g.Rank(rank))
		node, ok := nodes[process]
		if !ok {
			node, nodes[process] = len(nodes), len(nodes)
			pl.leaders, pl.starts = append(pl.leaders, rank), append(pl.starts, 0)
		}
		nodeOf[rank] = node
		pl.starts[node+1]++
	}
	for node := range pl.leaders {
		pl.starts[node+1] += pl.starts[node]
	}
	next := slices.Clone(pl.starts)
	for rank, node := range nodeOf {
		pl.order[next[node]] = rank
		next[node]++
	}
	pl.node, pl.blocked = nodes[p.Job().Process], slices.IsSorted(pl.order)
	return pl
}

func (pl *Placement) ranksOn(node int) []int { return pl.order[pl.starts[node]:pl.starts[node+1]] }

// locate returns a rank's node, and which of that node's ranks it is.
func (pl *Placement) locate(rank int) (node, member int) {
	at := rank
	if !pl.blocked {
		at = slices.Index(pl.order, rank)
	}
	node, _ = slices.BinarySearch(pl.starts, at+1)
	return node - 1, at - pl.starts[node-1]
}

// A shared is what the local ranks of one communicator have in common.
type shared struct {
	context   uint64
	placement *Placement
	team      *team

	listing sync.Once // sets ranks
	ranks   []int     // the team's, in the job
}

func share(p *xdev.Process, context uint64, pl *Placement) *shared {
	s := &shared{context: context, placement: pl, team: newTeam(len(pl.ranksOn(pl.node)), p.Spins())}
	s.team.signal.Subject = s
	return s
}

// Goal implements wait.Subject for the team's signal.
func (s *shared) Goal() wait.Goal {
	s.listing.Do(func() {
		for _, rank := range s.placement.ranksOn(s.placement.node) {
			s.ranks = append(s.ranks, s.placement.Group.Rank(rank))
		}
	})
	return wait.Goal{Kind: wait.Meeting, Context: s.context + 1, Team: s.ranks}
}

func (s *shared) join(e *xdev.Endpoint, rank int, reproducible bool) *Comm {
	member, _ := slices.BinarySearch(s.placement.ranksOn(s.placement.node), rank)
	return &Comm{
		Endpoint: e, Context: s.context, Rank: rank, Placement: s.placement,
		Reproducible: reproducible, team: s.team, member: member,
	}
}

// New returns e's part in the communicator of g. It sends nothing: all members
// have agreed on the context, and each calls New once.
func New(e *xdev.Endpoint, context uint64, g *topo.Group, reproducible bool) *Comm {
	p := e.Process()
	s := xdev.Meet(p, xdev.Meeting{Context: context}, func() (*shared, int) {
		s := share(p, context, place(p, g))
		return s, len(s.team.members)
	})
	rank, _ := s.placement.Group.Index(e.Rank())
	return s.join(e, rank, reproducible)
}
