package mpi

import (
	"hash/fnv"
	"math"
	"os"
	"sync"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/core"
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
	id := []int64{machineID()}
	if err := near.Greatest(id); err != nil {
		return 0, err
	}
	return int(id[0]), core.CauseOf(near.Free())
}

// machineID is a hash of the machine's name and, on Linux, of its boot and the network namespace.
var machineID = sync.OnceValue(func() int64 {
	// What a system lacks is empty in all its processes.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	h := fnv.New64a()
	h.Write([]byte(name + "\n" + string(boot) + network))
	return int64(h.Sum64() & math.MaxInt)
})
