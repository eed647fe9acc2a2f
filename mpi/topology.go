package mpi

import "fmt"

// A Topology is a kind of arrangement of a communicator's ranks. Dup keeps the
// arrangement, and Split and Create do not.
//
// Each constructor's reorder allows the ranks to be renumbered. They never are.
type Topology int

// The kinds of topology.
const (
	NoTopology Topology = iota
	Cart
	Graph
	DistGraph
)

func (t Topology) String() string {
	return enumName(int(t), "NoTopology", "Cart", "Graph", "DistGraph")
}

// A topology is one rank's view of an arrangement. It never changes.
type topology struct {
	kind Topology
	// The neighbours, in the order of the blocks of a neighbourhood collective.
	sources, dests []int

	dims    []int // of a Cart
	periods []bool

	index, edges []int // of a Graph
	lopsided     error // why it has no neighbourhood collectives

	sourceWeights, destWeights []int // of a DistGraph
}

// Topology returns the kind of topology that c has.
func (c *Comm) Topology() Topology {
	if c == nil || c.topology == nil {
		return NoTopology
	}
	return c.topology.kind
}

// arranged fails unless c is usable and has the given kind of topology.
func (c *Comm) arranged(kind Topology) error {
	if err := c.usable(); err != nil || c.Topology() == kind {
		return err
	}
	return fmt.Errorf("%w: it has no %v topology; use the communicator that %[2]vCreate returns", ErrComm, kind)
}

// splitAgreed is a Split that keeps the order, once all ranks are known to have
// the same digest of what they describe.
func (c *Comm) splitAgreed(color int, description int64, what string) (*Comm, error) {
	if err := c.everywhere([]int64{description, ^description}, func(most []int64) bool { return most[0] == ^most[1] }, what); err != nil {
		return nil, err
	}
	return c.split(color, 0)
}

// firstRanks is splitAgreed for the communicator of c's first n ranks.
func (c *Comm) firstRanks(n int, description int64, what string) (*Comm, error) {
	if c.rank >= n {
		return c.splitAgreed(Undefined, description, what)
	}
	return c.splitAgreed(0, description, what)
}
