package mpi

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// GraphCreate returns a communicator whose ranks are the nodes of a graph. Node
// i's neighbours are edges[index[i-1]:index[i]], and node 0's begin at 0. It is
// collective, every rank gives the whole graph, and ranks beyond its nodes get nil.
// Neighbourhood collectives need each edge to have its reverse.
func (c *Comm) GraphCreate(index, edges []int, reorder bool) (*Comm, error) {
	graph, err := c.graphCreate(index, edges)
	return graph, c.fail("GraphCreate", err)
}

func (c *Comm) graphCreate(index, edges []int) (*Comm, error) {
	if err := c.core().Intra(); err != nil {
		return nil, err
	}
	if len(index) > c.Size() {
		return nil, fmt.Errorf("%w: the graph has %d nodes, and the communicator %d ranks", ErrArg, len(index), c.Size())
	}
	t := &topology{Index: slices.Concat([]int{0}, index), Edges: slices.Clone(edges)}
	if !slices.IsSorted(t.Index) || t.Index[len(index)] != len(edges) {
		return nil, fmt.Errorf("%w: index must hold the running total of the nodes' degrees, up to the %d edges", ErrArg, len(edges))
	}
	if err := checkEdges(edges, nil, len(index)); err != nil {
		return nil, err
	}
	graph, err := c.firstRanks(len(index), core.Digest(slices.Concat(t.Index, edges)...), "graphs")
	if graph == nil {
		return nil, err
	}
	var balance int64
	for node := range index {
		balance += edgeBalance(node, t.neighbors(node), t.neighbors(node))
	}
	if balance != 0 {
		t.Asymmetric = fmt.Errorf("%w: some edge of its graph has no reverse; add that, or use DistGraphCreate", ErrComm)
	}
	t.Sources, t.Dests = t.neighbors(graph.Rank()), t.neighbors(graph.Rank())
	return arrange(graph, Graph, t), nil
}

func (t *topology) neighbors(node int) []int { return t.Edges[t.Index[node]:t.Index[node+1]] }

// checkEdges checks the far ends of some edges, and their weights if they have any.
func checkEdges(ends, weights []int, nodes int) error {
	if i := slices.IndexFunc(ends, func(end int) bool { return uint(end) >= uint(nodes) }); i >= 0 {
		return fmt.Errorf("%w: the node %s is not in 0 to %d", ErrRank, core.ConstantName(ends[i]), nodes-1)
	}
	if weights != nil && len(weights) != len(ends) || len(weights) > 0 && slices.Min(weights) < 0 {
		return fmt.Errorf("%w: there must be a weight of 0 or more for each of the %d edges, or nil", ErrArg, len(ends))
	}
	return nil
}

// edgeBalance returns a node's share of a sum that is 0 if both ends of every
// edge know of it, and otherwise almost surely is not.
func edgeBalance(node int, sources, dests []int) (balance int64) {
	for _, source := range sources {
		balance -= core.Digest(source, node)
	}
	for _, dest := range dests {
		balance += core.Digest(node, dest)
	}
	return balance
}

// GraphGet returns what GraphCreate was given.
func (c *Comm) GraphGet() (index, edges []int, err error) {
	if err := c.arranged(Graph); err != nil {
		return nil, nil, c.fail("GraphGet", err)
	}
	return slices.Clone(c.topology().Index[1:]), slices.Clone(c.topology().Edges), nil
}

// GraphNeighbors returns the neighbours of any rank in the graph.
func (c *Comm) GraphNeighbors(rank int) ([]int, error) {
	err := c.arranged(Graph)
	if err == nil {
		err = checkEdges([]int{rank}, nil, c.Size())
	}
	if err != nil {
		return nil, c.fail("GraphNeighbors", err)
	}
	return slices.Clone(c.topology().neighbors(rank)), nil
}

// DistGraphCreateAdjacent returns a communicator whose ranks are the nodes of a
// directed graph. It is collective, and each rank gives the edges that end and
// begin at it. Weights may be nil. An edge that only one end gives is [ErrMismatch].
func (c *Comm) DistGraphCreateAdjacent(sources, sourceWeights, dests, destWeights []int, reorder bool) (*Comm, error) {
	err := c.core().Intra()
	if err == nil {
		err = errors.Join(checkEdges(sources, sourceWeights, c.Size()), checkEdges(dests, destWeights, c.Size()))
	}
	var graph *Comm
	if err == nil {
		graph, err = c.distribute(&topology{
			Sources: slices.Clone(sources), SourceWeights: slices.Clone(sourceWeights),
			Dests: slices.Clone(dests), DestWeights: slices.Clone(destWeights),
		})
	}
	return graph, c.fail("DistGraphCreateAdjacent", err)
}

func (c *Comm) distribute(t *topology) (*Comm, error) {
	if err := c.core().UsableUnmixed(); err != nil {
		return nil, err
	}
	balance, err := AllreduceOne(c, edgeBalance(c.Rank(), t.Sources, t.Dests), Sum)
	if err != nil {
		return nil, core.CauseOf(err)
	}
	if balance != 0 {
		return nil, core.ErrDiffer("sources and destinations")
	}
	graph, err := c.core().Split(0, 0)
	return arrange(graph, DistGraph, t), err
}

// DistGraphCreate is DistGraphCreateAdjacent for edges that any rank may give:
// sources[i] leads to the next degrees[i] of dests. A rank's neighbours are in
// the order of the ranks that gave them. If only some edges have weights, the rest weigh 1.
func (c *Comm) DistGraphCreate(sources, degrees, dests, weights []int, reorder bool) (*Comm, error) {
	graph, err := c.distGraphCreate(sources, degrees, dests, weights)
	return graph, c.fail("DistGraphCreate", err)
}

// A halfEdge tells a node of one of its edges.
type halfEdge struct {
	far, weight        int
	outgoing, weighted bool
}

func (c *Comm) distGraphCreate(sources, degrees, dests, weights []int) (*Comm, error) {
	if err := c.core().Intra(); err != nil {
		return nil, err
	}
	if err := errors.Join(checkEdges(sources, nil, c.Size()), checkEdges(dests, weights, c.Size())); err != nil {
		return nil, err
	}
	errDegrees := fmt.Errorf("%w: each of the %d sources needs a degree, and those must add up to the %d destinations", ErrArg, len(sources), len(dests))
	if len(degrees) != len(sources) {
		return nil, errDegrees
	}
	news, at := map[int][]halfEdge{}, 0
	for i, source := range sources {
		if uint(degrees[i]) > uint(len(dests)-at) {
			return nil, errDegrees
		}
		for end := at + degrees[i]; at < end; at++ {
			dest, weight := dests[at], 1
			if weights != nil {
				weight = weights[at]
			}
			news[source] = append(news[source], halfEdge{dest, weight, true, weights != nil})
			news[dest] = append(news[dest], halfEdge{source, weight, false, weights != nil})
		}
	}
	if at != len(dests) {
		return nil, errDegrees
	}
	news, err := AlltoallSparse(c, news)
	if err != nil {
		return nil, core.CauseOf(err)
	}
	var edges []halfEdge
	for _, giver := range slices.Sorted(maps.Keys(news)) {
		edges = append(edges, news[giver]...)
	}
	t, weighted := new(topology), false
	for _, e := range edges {
		if weighted = weighted || e.weighted; e.outgoing {
			t.Dests, t.DestWeights = append(t.Dests, e.far), append(t.DestWeights, e.weight)
		} else {
			t.Sources, t.SourceWeights = append(t.Sources, e.far), append(t.SourceWeights, e.weight)
		}
	}
	if !weighted {
		t.SourceWeights, t.DestWeights = nil, nil
	}
	return c.distribute(t)
}

// DistGraphNeighbors returns the far ends of the edges that end and begin at the caller.
func (c *Comm) DistGraphNeighbors() (sources, dests []int, err error) {
	if err := c.arranged(DistGraph); err != nil {
		return nil, nil, c.fail("DistGraphNeighbors", err)
	}
	return slices.Clone(c.topology().Sources), slices.Clone(c.topology().Dests), nil
}

// DistGraphWeights returns the weights of those edges, or nil if they have none.
func (c *Comm) DistGraphWeights() (sourceWeights, destWeights []int, err error) {
	if err := c.arranged(DistGraph); err != nil {
		return nil, nil, c.fail("DistGraphWeights", err)
	}
	return slices.Clone(c.topology().SourceWeights), slices.Clone(c.topology().DestWeights), nil
}
