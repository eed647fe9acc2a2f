package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// A Library is an MPI library's own communicator, which stands behind each Comm of mpi.MainMixed.
// Its methods take arguments that have been checked, and return causes. Its
// other transfers come through the rank's xdev.Delegate, under the context that Bind gives it.
type Library interface {
	// Members returns the job's ranks of its group, and of an intercommunicator's other.
	Members() (local, remote []int, err error)
	Bind(context uint64, peers *topo.Group)
	// Handle returns its Fortran handle.
	Handle() int
	Free() error
	// Note learns the primitives of a datatype, which may be nil, before a call uses it.
	Note(*datatype.Layout)

	// Send and Recv are whole blocking calls. They report false if they have left the call to the delegate.
	Send(t datatype.Type, data []byte, dest, tag int) (bool, error)
	Recv(t datatype.Type, into []byte, source, tag int) (Status, bool, error)

	// Run and Start are the collective that package mpi has under name. root is as the program gave it.
	Run(name string, a coll.Args, blockArgs *coll.BlockArgs, root int) error
	Start(name string, a coll.Args, blockArgs *coll.BlockArgs, root int) (*xdev.Request, error)

	// The constructors return nil for a rank that they leave out. Ranks are its own.
	Dup() (Library, error)
	Idup() (r *xdev.Request, made func() Library)
	Split(color, key int) (Library, error)
	SplitHost(key int) (Library, error)
	Create(ranks []int) (Library, error)
	CreateGroup(ranks []int, tag int) (Library, error)
	Intercomm(leader int, bridge Library, remoteLeader, tag int) (Library, error)
	Merge(high bool) (Library, error)
	Cart(dims []int, periods []bool, reorder bool) (Library, error)
	CartSub(remain []bool) (Library, error)
}

// ErrUnderMixed returns the cause for something that has no counterpart under MainMixed.
func ErrUnderMixed(what string) error {
	return fmt.Errorf("%w: under MainMixed a rank makes only plain MPI calls, which cannot carry %s", errors.ErrUnsupported, what)
}

// Library returns what stands behind c, or nil if that is nothing or c is not usable.
func (c *Comm) Library() Library {
	if c.Usable() != nil {
		return nil
	}
	return c.library
}

// NoteDatatype shows c's Library, if it has one, the datatype of a call. c exists.
func (c *Comm) NoteDatatype(t *datatype.Layout) {
	if c.library != nil {
		c.library.Note(t)
	}
}

// UsableUnmixed is Usable, but also fails under MainMixed. It guards what needs every rank to run this module's protocol.
func (c *Comm) UsableUnmixed() error {
	if c.Library() != nil {
		return ErrUnderMixed("it")
	}
	return c.Usable()
}

// Adopt returns the Comm for what a constructor of c's Library has returned.
func (c *Comm) Adopt(made Library, err error) (*Comm, error) {
	if made == nil || err != nil {
		return nil, err
	}
	return c.owner.adopt(made, coll.NewContext(c.endpoint))
}

func (r *Rank) adopt(l Library, context uint64) (*Comm, error) {
	local, remote, err := l.Members()
	if err != nil {
		return nil, err
	}
	boundary := 0
	if remote != nil {
		boundary = len(local)
	}
	return r.join(context, func() *topo.Group { return topo.NewGroup(slices.Concat(local, remote)) }, boundary).backedBy(l), nil
}

// backedBy puts l, which may be nil, behind a communicator that was just made.
func (c *Comm) backedBy(l Library) *Comm {
	if l != nil {
		c.library = l
		c.usualPeers.Store(0)
		l.Bind(c.context, c.peers)
	}
	return c
}

// blocksInLibrary reports whether a blocking transfer can be one call of c's Library.
func (c *Comm) blocksInLibrary(peer, tag int, wildcards bool) bool {
	return c.exists() && c.library != nil && c.cancel == nil && peer != ProcNull && c.checkPeer(peer, tag, wildcards) == nil
}

// rootOf undoes package mpi's numbering of a root among both groups.
func (c *Comm) rootOf(a *coll.Args) int {
	switch {
	case !c.IsInter():
		return a.Root
	case a.Root < 0:
		return ProcNull
	case a.Root == c.coll.Rank:
		return Root
	}
	return a.Root - c.peerBase
}

// runInLibrary looks at c's context only before it begins, since nothing can stop a collective of the library's.
func (c *Comm) runInLibrary(name string, a *coll.Args, blockArgs *coll.BlockArgs) error {
	if c.cancelled() {
		return xdev.ErrCancelled
	}
	return c.library.Run(name, *a, copyOf(a, blockArgs), c.rootOf(a))
}

func (c *Comm) startInLibrary(name string, a *coll.Args, blockArgs *coll.BlockArgs) (*xdev.Request, error) {
	if c.cancelled() {
		return nil, xdev.ErrCancelled
	}
	return c.library.Start(name, *a, copyOf(a, blockArgs), c.rootOf(a))
}

// copyOf keeps blockArgs from escaping through the interface, which would cost every job an allocation.
func copyOf(a *coll.Args, blockArgs *coll.BlockArgs) *coll.BlockArgs {
	if !a.Varying {
		return nil
	}
	return new(*blockArgs)
}

// ranksIn returns the ranks in c of g's members.
func (c *Comm) ranksIn(g *topo.Group) (ranks []int) {
	for i := 0; g != nil && i < g.Size(); i++ {
		ranks = append(ranks, IndexIn(c.group, g.Rank(i)))
	}
	return ranks
}

func (c *Comm) intercommInLibrary(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	if c.rank != leader {
		bridge, remoteLeader = c, 0 // some libraries check these at every rank
	}
	if err := bridge.checkLeader(remoteLeader, tag); err != nil {
		return nil, err
	}
	return c.Adopt(c.library.Intercomm(leader, bridge.library, remoteLeader, tag))
}
