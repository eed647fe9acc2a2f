package coll

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// A Placement says how a communicator's ranks are spread over processes and hosts.
// The ranks of one process share one, and none changes it. Hosts are numbered in the
// order of their lowest ranks, and processes likewise, host by host.
type Placement struct {
	Group *topo.Group

	order       []int // the ranks, process by process
	consecutive bool  // each process and each host has a run of ranks, so order[i] is i
	index       []int // each rank's place in order; nil if consecutive
	starts      []int // process i has order[starts[i]:starts[i+1]]
	leaders     []int // each process's lowest rank

	hostStarts  []int // host i has the processes from hostStarts[i] to hostStarts[i+1]-1
	hostLeaders []int // each host's lowest rank

	process, host int // this one
}

func place(table *topo.Table, g *topo.Group) *Placement {
	type seat struct{ host, process int } // each named by its lowest rank
	seats, hosts, seatOf := make([]seat, g.Size()), map[int]int{}, map[int]seat{}
	pl := &Placement{Group: g, order: make([]int, g.Size())}
	for rank := range seats {
		process := table.Process(g.Rank(rank))
		if _, known := seatOf[process]; !known {
			if _, known := hosts[table.Host(process)]; !known {
				hosts[table.Host(process)] = rank
			}
			seatOf[process] = seat{hosts[table.Host(process)], rank}
		}
		seats[rank], pl.order[rank] = seatOf[process], rank
	}
	slices.SortStableFunc(pl.order, func(a, b int) int {
		return cmp.Or(seats[a].host-seats[b].host, seats[a].process-seats[b].process)
	})
	for i, rank := range pl.order {
		if seats[rank].host == rank {
			pl.hostStarts, pl.hostLeaders = append(pl.hostStarts, len(pl.leaders)), append(pl.hostLeaders, rank)
		}
		if seats[rank].process == rank {
			pl.starts, pl.leaders = append(pl.starts, i), append(pl.leaders, rank)
		}
	}
	pl.starts, pl.hostStarts = append(pl.starts, g.Size()), append(pl.hostStarts, len(pl.leaders))
	if pl.consecutive = slices.IsSorted(pl.order); !pl.consecutive {
		pl.index = make([]int, g.Size())
		for i, rank := range pl.order {
			pl.index[rank] = i
		}
	}
	pl.process, _ = pl.locate(seatOf[table.Self()].process)
	pl.host = pl.hostOf(pl.process)
	return pl
}

func (pl *Placement) ranksOf(process int) []int {
	return pl.order[pl.starts[process]:pl.starts[process+1]]
}

// LocalRanks returns the ranks that are in this process, in a slice that must not be changed.
func (pl *Placement) LocalRanks() []int { return pl.ranksOf(pl.process) }

// locate returns a rank's process, and which of that process's ranks it is.
func (pl *Placement) locate(rank int) (process, member int) {
	if !pl.consecutive {
		rank = pl.index[rank]
	}
	process, _ = slices.BinarySearch(pl.starts, rank+1)
	return process - 1, rank - pl.starts[process-1]
}

func (pl *Placement) hostOf(process int) int {
	host, _ := slices.BinarySearch(pl.hostStarts, process+1)
	return host - 1
}

// A shared is what the ranks of one communicator in one process have in common.
type shared struct {
	context   uint64
	placement *Placement
	team      *team
	announcer atomic.Int64 // 1 + the one of them that tells all ranks of a revocation

	listing sync.Once // sets ranks
	ranks   []int     // the team's, in the job
}

func share(context uint64, pl *Placement, spins bool) *shared {
	s := &shared{context: context, placement: pl, team: newTeam(len(pl.ranksOf(pl.process)), spins)}
	s.team.signal.Subject = s
	return s
}

// Goal implements wait.Subject for the team's signal.
func (s *shared) Goal() wait.Goal {
	s.listing.Do(func() {
		for _, rank := range s.placement.ranksOf(s.placement.process) {
			s.ranks = append(s.ranks, s.placement.Group.Rank(rank))
		}
	})
	return wait.Goal{Kind: wait.Meeting, Context: s.context + 1, Team: s.ranks}
}

func (s *shared) join(e *xdev.Endpoint, rank int, reproducible bool) *Comm {
	pl := s.placement
	_, member := pl.locate(rank)
	c := &Comm{
		Endpoint: e, Context: s.context, Rank: rank, Placement: pl, Reproducible: reproducible, team: s.team, member: member, announcer: &s.announcer,
		mayMapCells: len(pl.hostLeaders) == 1 && len(pl.leaders) > 1 && len(pl.leaders) <= maxCellProcesses,
	}
	c.blocking.init(c, true)
	return c
}

// New returns e's part in the communicator of a group. It sends nothing: all members
// have agreed on the context, and each calls New once. Only one rank of a process
// calls group, and the others share its result.
func New(e *xdev.Endpoint, context uint64, group func() *topo.Group, reproducible bool) *Comm {
	p := e.Process()
	s := xdev.Meet(p, xdev.Meeting{Context: context}, func() (*shared, int) {
		s := share(context, place(p.Table(), group()), p.Spins())
		return s, len(s.team.members)
	})
	rank, _ := s.placement.Group.Index(e.Rank())
	return s.join(e, rank, reproducible)
}
