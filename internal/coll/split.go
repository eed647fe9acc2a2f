package coll

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Split: leaders allgather everybody's wishes, and each process sorts them once
// for all its ranks. log p steps; 24p bytes and p log p work for each process.

// WorldContext is the context of the communicator of all ranks.
const WorldContext = 0

var contexts atomic.Uint64

// NewContext returns a context that no other call in the job returns, without
// communication: the rank makes it unique between processes. Its 38-bit counter
// would last three days at a million communicators a second.
func NewContext(e *xdev.Endpoint) uint64 {
	return (contexts.Add(1)*xdev.MaxRanks + uint64(e.Rank())) * xdev.ContextsPerGroup
}

const wishSize = 24 // color, key, context

type wish struct {
	color, key, rank int
	context          uint64
}

// An outcome is what Split found for one rank.
type outcome struct {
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
	var result outcome
	args := Args{Kind: split, Type: mpjbuf.PackedType, Size: wishSize, Send: xdev.Contiguous(raw.Bytes(mine)), result: &result}
	if err := c.Run(cancel, &args); err != nil || result.shared == nil {
		return nil, err
	}
	next := result.shared.join(c.Endpoint, result.rank, c.Reproducible)
	next.Boundary, next.force = result.boundary, c.force
	return next, nil
}

func splitTwoLevel(k *call) { k.solo(splitForTeam) }

func splitForTeam(k *call) {
	c, table := k.comm, k.scratch(k.comm.Group.Size()*wishSize)
	if k.gatherNodes(xdev.Contiguous(table)); k.err != nil {
		return
	}
	wishes := make([]wish, 0, c.Group.Size())
	for i, rank := range c.order {
		word := func(n int) uint64 { return binary.NativeEndian.Uint64(table[i*wishSize+8*n:]) }
		if color := int(word(0)); color >= 0 {
			wishes = append(wishes, wish{color, int(word(1)), rank, word(2)})
		}
	}
	side := func(w wish) int { return min(1, max(0, w.rank-c.Boundary+1)) }
	slices.SortFunc(wishes, func(a, b wish) int {
		return cmp.Or(cmp.Compare(a.color, b.color), side(a)-side(b), cmp.Compare(a.key, b.key), a.rank-b.rank)
	})
	for len(wishes) > 0 {
		n, below := 0, 0
		for ; n < len(wishes) && wishes[n].color == wishes[0].color; n++ {
			below += 1 - side(wishes[n])
		}
		k.found(wishes[:n], below)
		wishes = wishes[n:]
	}
}

// found tells the local ranks among members what communicator they make.
func (k *call) found(members []wish, boundary int) {
	c, p := k.comm, k.comm.Endpoint.Process()
	var s *shared
	for rank, w := range members {
		member, local := slices.BinarySearch(c.ranksOn(c.node), w.rank)
		if !local {
			continue
		}
		if s == nil {
			s = share(p, members[0].context, c.placeMembers(members))
		}
		*k.slot(member).result = outcome{s, rank, boundary}
	}
}

func (c *Comm) placeMembers(members []wish) *Placement {
	if len(members) == c.Group.Size() && slices.IsSortedFunc(members, func(a, b wish) int { return a.rank - b.rank }) {
		return c.Placement
	}
	ranks := make([]int, len(members))
	for i, w := range members {
		ranks[i] = c.Group.Rank(w.rank)
	}
	return place(c.Endpoint.Process(), topo.NewGroup(ranks))
}
