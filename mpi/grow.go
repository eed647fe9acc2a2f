package mpi

import "github.com/mpjgo/mpj/internal/semantics/core"

// ErrNoNewcomers means that [Comm.Grow] asks for more ranks than can come, or that [Comm.Spawn] cannot start its program.
var ErrNoNewcomers = core.ErrNoNewcomers

// Grow admits the newcomers that wait: processes that mpjrun's -respawn has started, or that have come to the
// job's rendezvous since it formed. The result has c's ranks in order, and then theirs. It waits until that makes
// atLeast ranks, and returns c itself if nobody is added. A newcomer's body starts with the result as its world.
//
// It is collective, and succeeds at all ranks or at none, whoever dies meanwhile. If a rank of c is dead, the error
// is [ErrProcFailed], and the newcomers go on waiting: call [Comm.Shrink] first. A rank of the result may have died
// since. The end of one rank's context fails the call at the others too, with [ErrNoNewcomers], and leaves c usable.
func (c *Comm) Grow(atLeast int) (*Comm, error) {
	next, err := c.core().Grow(atLeast)
	return c.made("Grow", next, err)
}

// IsNewcomer reports whether the calling rank has joined its job through a [Comm.Grow].
func (c *Comm) IsNewcomer() bool { return c.core().Owner().IsNewcomer() }

// Spawn has mpjrun start n more ranks of the job, each in a process of its own, and returns an intercommunicator
// to them. They have a world of their own, and reach c's ranks through [Comm.Parent]. program is
// os.Args[0] for this one, or any Go program as mpjrun would take it, in mpjrun's working directory.
//
// It is collective, and all ranks give the same arguments. It fails as [Comm.Grow] does.
func (c *Comm) Spawn(n int, program string, args ...string) (*Comm, error) {
	children, err := c.core().Spawn(n, append([]string{program}, args...))
	return c.made("Spawn", children, err)
}

// Parent returns the intercommunicator to the ranks whose [Comm.Spawn] has started the calling one, or nil if none has.
func (c *Comm) Parent() *Comm { return (*Comm)(c.core().Owner().Spawner()) }
