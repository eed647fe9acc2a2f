package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/core"
)

// A Topology is a kind of arrangement of a communicator's ranks. Dup keeps the
// arrangement, and Split and Create do not.
//
// Each constructor's reorder allows the ranks to be renumbered. Only the MPI library does so, under [MainMixed].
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

// A topology is one rank's view of an arrangement.
type topology core.Topology

func (c *Comm) topology() *topology { return (*topology)(c.core().Topology()) }

// arrange gives a communicator that was just made its topology. It returns nil for nil.
func arrange(c *core.Comm, kind Topology, t *topology) *Comm {
	if c != nil {
		t.Kind = int(kind)
		c.SetTopology((*core.Topology)(t))
	}
	return (*Comm)(c)
}

// Topology returns the kind of topology that c has.
func (c *Comm) Topology() Topology {
	if c == nil || c.topology() == nil {
		return NoTopology
	}
	return Topology(c.topology().Kind)
}

// arranged fails unless c is usable and has the given kind of topology.
func (c *Comm) arranged(kind Topology) error {
	if err := c.usable(); err != nil || c.Topology() == kind {
		return err
	}
	return fmt.Errorf("%w: it has no %v topology; use the communicator that %[2]vCreate returns", ErrComm, kind)
}

// firstRanks returns the communicator of c's first n ranks, if all have the same digest of what they describe.
func (c *Comm) firstRanks(n int, description int64, what string) (*core.Comm, error) {
	if c.Rank() >= n {
		return c.core().SplitAgreed(Undefined, description, what)
	}
	return c.core().SplitAgreed(0, description, what)
}
