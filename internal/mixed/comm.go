//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"cmp"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// A comm is one of the library's communicators. It implements core.Library, which describes its methods.
type comm struct {
	device  *Device
	native  libmpi.Comm
	context uint64
	peers   *topo.Group
	rank    int // the caller's among peers, or noRank
}

// noRank is the caller's rank among the peers of an intercommunicator.
const noRank = core.Undefined

// wrap returns nil for MPI_COMM_NULL.
func (d *Device) wrap(native libmpi.Comm) core.Library {
	if native == 0 {
		return nil
	}
	return &comm{device: d, native: native}
}

func (c *comm) made(native libmpi.Comm, err error) (core.Library, error) {
	if err != nil {
		return nil, translate(err)
	}
	return c.device.wrap(native), nil
}

func (c *comm) Members() (local, remote []int, err error) {
	if local, err = c.native.Members(false); err == nil {
		remote, err = c.native.Members(true)
	}
	return local, remote, translate(err)
}

func (c *comm) Bind(context uint64, peers *topo.Group) {
	c.context, c.peers, c.rank = context, peers, core.IndexIn(peers, c.device.Rank)
	c.device.comms.Store(context, c)
}

func (c *comm) Handle() int { return c.native.Fortran() }

func (c *comm) Free() error {
	c.device.comms.Delete(c.context)
	return c.native.Free()
}

func (c *comm) Dup() (core.Library, error) { return c.made(c.native.Dup()) }

func (c *comm) Idup() (*xdev.Request, func() core.Library) {
	op := c.device.newCollective()
	op.StartDup(c.native)
	c.device.follow(op)
	return op.owner, func() core.Library { return c.device.wrap(op.Made()) }
}

func (c *comm) Split(color, key int) (core.Library, error) {
	if color == core.Undefined {
		color = libmpi.Undefined
	}
	if err := fit("a color or key", color, key); err != nil {
		return nil, err
	}
	return c.made(c.native.Split(color, key))
}

func (c *comm) SplitHost(key int) (core.Library, error) {
	if err := fit("a key", key); err != nil {
		return nil, err
	}
	return c.made(c.native.SplitHost(key))
}

func (c *comm) Create(ranks []int) (core.Library, error) {
	return c.made(c.native.Create(ranks, libmpi.Any))
}

func (c *comm) CreateGroup(ranks []int, tag int) (core.Library, error) {
	if err := c.device.checkTag(tag); err != nil {
		return nil, err
	}
	return c.made(c.native.Create(ranks, tag))
}

func (c *comm) Intercomm(leader int, bridge core.Library, remoteLeader, tag int) (core.Library, error) {
	if err := c.device.checkTag(tag); err != nil {
		return nil, err
	}
	across, _ := bridge.(*comm)
	return c.made(c.native.Intercomm(leader, cmp.Or(across, new(comm)).native, remoteLeader, tag))
}

func (c *comm) Merge(high bool) (core.Library, error) { return c.made(c.native.Merge(high)) }

func (c *comm) Cart(dims []int, periods []bool, reorder bool) (core.Library, error) {
	return c.made(c.native.Cart(dims, periods, reorder))
}

func (c *comm) CartSub(remain []bool) (core.Library, error) { return c.made(c.native.CartSub(remain)) }
