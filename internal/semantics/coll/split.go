package coll

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// Split: the processes allgather everybody's requests, and each sorts them once for
// all its ranks. log p steps; 24p bytes and p log p work for each process.

// WorldContext is the context of the communicator of all ranks.
const WorldContext = 0

// contexts counts the calls of NewContext. Few ranks share a counter, so that
// the contexts of one rank are dense, and a set of them is small.
var contexts [1024]atomic.Uint64

// NewContext returns a context that no other call in the job returns, without
// communication: the rank makes it unique between processes. Its 38-bit counter
// would last three days at a million communicators a second.
func NewContext(e *xdev.Endpoint) uint64 {
	return (contexts[e.Rank()%len(contexts)].Add(1)*xdev.MaxRanks + uint64(e.Rank())) * xdev.ContextsPerGroup
}

const splitRequestSize = 24 // color, key, context

type splitRequest struct {
	color, key, rank int
	context          uint64
}

// A splitResult is what Split found for one rank.
type splitResult struct {
	shared   *shared
	rank     int
	boundary int
}

// Split returns the communicator of the ranks that gave the same color, ordered
// by key and then by rank, or nil for a negative color. The ranks below boundary
// come first whatever their keys, and the result's Boundary says how many they are.
func (c *Comm) Split(cancel <-chan struct{}, color, key int) (*Comm, error) {
	mine := []int64{int64(color), int64(key), 0}
	if color >= 0 {
		mine[2] = int64(NewContext(c.Endpoint))
	}
	var result splitResult
	args := Args{Kind: split, Type: datatype.PackedType, Size: splitRequestSize, Send: xdev.Contiguous(raw.Bytes(mine)), result: &result}
	if err := c.Run(cancel, &args, nil); err != nil || result.shared == nil {
		return nil, err
	}
	next := result.shared.join(c.Endpoint, result.rank, c.Reproducible)
	next.Boundary = result.boundary
	return next, nil
}

func (p planner) split() {
	p.lead(p.enterStep(), func() {
		table := p.temporary(p.size * splitRequestSize)
		p.gatherTable(hostLevel, table)
		p.add(step{action: doTask, task: sortRequests, a: table})
	})
}

// sortRequests makes the communicators that the table in the step's a asks for.
func sortRequests(k *call, s *step, _ int) {
	c, table := k.comm, k.buffer(&s.a).Data
	requests := make([]splitRequest, 0, c.Group.Size())
	for i, rank := range c.order {
		word := func(n int) uint64 { return binary.NativeEndian.Uint64(table[i*splitRequestSize+8*n:]) }
		if color := int(word(0)); color >= 0 {
			requests = append(requests, splitRequest{color, int(word(1)), rank, word(2)})
		}
	}
	side := func(r splitRequest) int { return min(1, max(0, r.rank-c.Boundary+1)) }
	slices.SortFunc(requests, func(a, b splitRequest) int {
		return cmp.Or(cmp.Compare(a.color, b.color), side(a)-side(b), cmp.Compare(a.key, b.key), a.rank-b.rank)
	})
	for len(requests) > 0 {
		n, below := 0, 0
		for ; n < len(requests) && requests[n].color == requests[0].color; n++ {
			below += 1 - side(requests[n])
		}
		k.publishComm(requests[:n], below)
		requests = requests[n:]
	}
}

// publishComm hands a new communicator to those of its members that are in this process.
func (k *call) publishComm(members []splitRequest, boundary int) {
	c := k.comm
	var s *shared
	for rank, r := range members {
		member, local := slices.BinarySearch(c.ranksOf(c.process), r.rank)
		if !local {
			continue
		}
		if s == nil {
			s = share(members[0].context, c.placeMembers(members), c.team.spins)
		}
		*k.slot(member).result = splitResult{s, rank, boundary}
	}
}

func (c *Comm) placeMembers(members []splitRequest) *Placement {
	if len(members) == c.Group.Size() && slices.IsSortedFunc(members, func(a, b splitRequest) int { return a.rank - b.rank }) {
		return c.Placement
	}
	ranks := make([]int, len(members))
	for i, r := range members {
		ranks[i] = c.Group.Rank(r.rank)
	}
	return place(c.Endpoint.Process().Table(), topo.NewGroup(ranks))
}
