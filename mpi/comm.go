package mpi

import (
	"context"
	"fmt"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// These lie far below -1, so that rank-1 at an edge is an error and not a wildcard.
const (
	// AnySource receives from any rank.
	AnySource = xdev.AnySource
	// AnyTag receives any tag.
	AnyTag = xdev.AnyTag
	// ProcNull is a rank that takes and gives nothing, at once.
	ProcNull = core.ProcNull
	// Undefined is the color of a rank that joins nothing, and the answer when there is none.
	Undefined = core.Undefined
	// Root is what the root of a collective on an intercommunicator passes as the root.
	// The rest of its group pass ProcNull.
	Root = core.Root
)

// A Comm is a communicator: a group of ranks, and a space for their messages
// that no other communicator shares.
//
// A rank that a constructor leaves out gets nil. A call on nil is [ErrComm] if it
// can return an error; Rank and Size panic.
type Comm core.Comm

func (c *Comm) core() *core.Comm { return (*core.Comm)(c) }

func (c *Comm) usable() error { return c.core().Usable() }

// peers returns the number of ranks that c's calls can name.
func (c *Comm) peers() int { return c.core().Peers().Size() }

// made returns the result of a constructor, whose error is still a cause.
func (c *Comm) made(call string, next *core.Comm, cause error) (*Comm, error) {
	return (*Comm)(next), c.fail(call, cause)
}

// Rank returns the caller's rank in c, from 0.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks in c, or in the caller's group of an intercommunicator.
func (c *Comm) Size() int { return c.core().Size() }

// WithContext returns c with its calls and requests bound to ctx. One that ctx
// ends returns an error that matches ctx's.
//
// A receive that ends that way consumes nothing, and a transfer that has matched
// completes. A collective that ends that way revokes the communicator: every
// rank gets [ErrRevoked]. Communicators made from the result are not bound.
func (c *Comm) WithContext(ctx context.Context) *Comm { return (*Comm)(c.core().WithContext(ctx)) }

// Context returns a context for the rank's other work. It ends when the job fails or is over,
// and when the context given to [Run] or to [Comm.WithContext] does. context.Cause says why.
func (c *Comm) Context() context.Context { return c.core().Context() }

// Dup returns a communicator with the same ranks and topology, the attributes
// that their keys copy, and a space of its own. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	dup, err := c.core().Dup()
	return c.made("Dup", dup, err)
}

// Idup starts a Dup, which copies the attributes as they are now. The communicator
// may be used once a Wait or Test has found the request done without an error.
func (c *Comm) Idup() (*Comm, *Request) {
	dup, r := c.core().Idup()
	return (*Comm)(dup), (*Request)(r)
}

// Split returns a communicator of the ranks that gave the same color, ordered by
// key and then by rank, or nil for the color Undefined. It is collective. On an
// intercommunicator, a color that only one group gave also yields nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 && color != Undefined {
		return nil, c.fail("Split", fmt.Errorf("%w: color %d; use 0 or more, or Undefined", ErrArg, color))
	}
	if l := c.core().Library(); l != nil {
		part, err := c.core().Adopt(l.Split(color, key))
		return c.made("Split", part, err)
	}
	part, err := c.core().Split(color, key)
	return c.made("Split", part, err)
}

// Self returns the communicator that has only the caller.
func (c *Comm) Self() *Comm { return (*Comm)(c.core().Owner().Self()) }

// Free deletes c's attributes and ends its use: later calls fail, while pending
// requests go on, and a message from Mprobe can still be received. Other messages to
// the caller on c are dropped, and an Ssend of one is [ErrRevoked]. A Probe, Mprobe or
// [RecvBuffer] that is waiting ends with [ErrComm]. Free waits for no other rank.
//
// A communicator that is never freed keeps its unreceived messages until a garbage collection
// finds it unreachable. They count against the budget until then, and may block senders.
func (c *Comm) Free() error { return c.core().Free() }
