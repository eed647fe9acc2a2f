//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// A comm is one of the library's communicators. It implements core.Library, which describes its methods.
type comm struct {
	device  *Device
	native  libmpi.Comm
	context uint64
	peers   *topo.Group
	rank    int          // the caller's among peers, or noRank
	lasts   bool         // it is never freed, so its users need not be counted
	users   atomic.Int32 // the calls under way, and 1 more until Free
}

// noRank is the caller's rank among the peers of an intercommunicator.
const noRank = core.Undefined

// wrap returns nil for MPI_COMM_NULL.
func (d *Device) wrap(native libmpi.Comm) core.Library {
	if native == 0 {
		return nil
	}
	return d.newComm(native)
}

func (d *Device) newComm(native libmpi.Comm) *comm {
	c := &comm{device: d, native: native, lasts: native == d.World || native == d.Self}
	c.users.Store(1)
	return c
}

// hold keeps c from being freed, and the library from being finalized, until release.
func (c *comm) hold() error {
	c.device.calls.Add(1)
	err := c.use()
	if err != nil {
		c.device.calls.Add(-1)
	}
	return err
}

func (c *comm) release() {
	c.unuse()
	c.device.calls.Add(-1)
}

// use and unuse are hold and release for a caller that Close already waits for.
func (c *comm) use() error {
	if c.device.closing.Load() {
		return errReturned
	}
	if c.lasts {
		return nil
	}
	for n := c.users.Load(); n > 0; n = c.users.Load() {
		if c.users.CompareAndSwap(n, n+1) {
			return nil
		}
	}
	return xdev.ErrDiscarded
}

func (c *comm) unuse() {
	if !c.lasts && c.users.Add(-1) == 0 {
		_ = c.native.Free() // it fails only for a handle that is not valid
	}
}

// construct runs one of the library's constructors.
func (c *comm) construct(call func() (libmpi.Comm, error)) (core.Library, error) {
	if err := c.hold(); err != nil {
		return nil, err
	}
	defer c.release()
	native, err := call()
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
	err := c.hold()
	if err == nil {
		c.users.Add(-1)
		c.release()
	}
	return err
}

func (c *comm) Dup() (core.Library, error) { return c.construct(c.native.Dup) }

func (c *comm) Idup() (*xdev.Request, func() core.Library) {
	op := c.device.newCollective()
	err := op.hold(c)
	if err == nil {
		op.StartDup(c.native)
	}
	c.device.followUnless(err, op)
	return op.owner, func() core.Library { return c.device.wrap(op.Made()) }
}

func (c *comm) Split(color, key int) (core.Library, error) {
	if color == core.Undefined {
		color = libmpi.Undefined
	}
	if err := fit("a color or key", color, key); err != nil {
		return nil, err
	}
	return c.construct(func() (libmpi.Comm, error) { return c.native.Split(color, key) })
}

func (c *comm) SplitHost(key int) (core.Library, error) {
	if err := fit("a key", key); err != nil {
		return nil, err
	}
	return c.construct(func() (libmpi.Comm, error) { return c.native.SplitHost(key) })
}

func (c *comm) Create(ranks []int) (core.Library, error) {
	return c.construct(func() (libmpi.Comm, error) { return c.native.Create(ranks, libmpi.Any) })
}

func (c *comm) CreateGroup(ranks []int, tag int) (core.Library, error) {
	if err := c.device.checkTag(tag); err != nil {
		return nil, err
	}
	return c.construct(func() (libmpi.Comm, error) { return c.native.Create(ranks, tag) })
}

func (c *comm) Intercomm(leader int, bridge core.Library, remoteLeader, tag int) (core.Library, error) {
	if err := c.device.checkTag(tag); err != nil {
		return nil, err
	}
	return c.construct(func() (libmpi.Comm, error) {
		return c.native.Intercomm(leader, bridge.(*comm).native, remoteLeader, tag)
	})
}

func (c *comm) Merge(high bool) (core.Library, error) {
	return c.construct(func() (libmpi.Comm, error) { return c.native.Merge(high) })
}

func (c *comm) Cart(dims []int, periods []bool, reorder bool) (core.Library, error) {
	return c.construct(func() (libmpi.Comm, error) { return c.native.Cart(dims, periods, reorder) })
}

func (c *comm) CartSub(remain []bool) (core.Library, error) {
	return c.construct(func() (libmpi.Comm, error) { return c.native.CartSub(remain) })
}
