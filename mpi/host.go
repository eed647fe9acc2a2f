package mpi

import (
	"encoding/binary"
	"math"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

// SplitHost returns the communicator of the ranks on the caller's machine, ordered
// by key and then by rank. It is collective. A container with a network of its own
// counts as a machine.
func (c *Comm) SplitHost(key int) (*Comm, error) {
	if l := c.core().Library(); l != nil && !c.IsInter() {
		part, err := c.core().Adopt(l.SplitHost(key))
		return c.made("SplitHost", part, err)
	}
	color, err := hostColor(c.core())
	if err != nil {
		return nil, c.fail("SplitHost", err)
	}
	part, err := c.core().Split(color, key)
	return c.made("SplitHost", part, err)
}

// hostColor returns a number that the ranks of a machine share. It is collective.
func hostColor(c *core.Comm) (int, error) {
	if err := c.Intra(); err != nil {
		return 0, err
	}
	table := c.Owner().Endpoint.Process().Table()
	if table.Distance(AnySource) != topo.Network {
		return 0, nil
	}
	// Processes that share memory are on one machine, whatever each calls it.
	near, err := c.Split(table.Host(table.Self()), 0)
	if err != nil {
		return 0, err
	}
	near.NeedAll(c)
	machine := netaddr.Machine()
	id := []int64{int64(binary.LittleEndian.Uint64(machine[:]) & math.MaxInt)}
	if err := near.Greatest(id); err != nil {
		return 0, err
	}
	return int(id[0]), core.CauseOf(near.Free())
}
