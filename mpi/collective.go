package mpi

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// Each collective has one method that checks its arguments and fills in a coll.Args, or
// a blockArgs. Its three forms give that to run, start or init, with the method's error.

func (c *Comm) run(name string, a *coll.Args, err error) error {
	return c.core().Run(name, a, nil, err)
}

func (c *Comm) start(name string, a *coll.Args, err error) *Request {
	return (*Request)(c.core().Start(name, a, nil, err))
}

func (c *Comm) init(name string, a *coll.Args, err error) *Request {
	return (*Request)(c.core().Init(name, a, nil, err))
}

// blockArgs are all the arguments of a collective whose blocks may differ in size.
type blockArgs struct {
	coll.Args
	coll.BlockArgs
}

func (a *blockArgs) run(c *Comm, name string, err error) error {
	return c.core().Run(name, &a.Args, &a.BlockArgs, err)
}

func (a *blockArgs) start(c *Comm, name string, err error) *Request {
	return (*Request)(c.core().Start(name, &a.Args, &a.BlockArgs, err))
}

func (a *blockArgs) init(c *Comm, name string, err error) *Request {
	return (*Request)(c.core().Init(name, &a.Args, &a.BlockArgs, err))
}

// check begins the checks of a collective that has these operands and options.
func (c *Comm) check(send, recv *operand, opts []Option, allowed optionKind) error {
	if err := c.usable(); err != nil {
		return err
	}
	if send.err != nil || len(opts) == 0 {
		return send.err
	}
	for i := range opts {
		c.core().NoteDatatype(opts[i].layout)
	}
	return apply(opts, allowed, send, recv)
}

// A role is what a rank does in a collective that has a root.
type role struct {
	root bool // it is the root
	leaf bool // it has a block to give to the root or get from it
}

// rooted sets a.Root, and returns the caller's role.
func (c *Comm) rooted(a *coll.Args, root int) (role, error) {
	switch {
	case uint(root) < uint(c.peers()):
		a.Root = c.core().FirstPeer() + root
		return role{root: a.Root == c.core().Coll().Rank, leaf: true}, nil
	case c.IsInter() && root == Root:
		a.Root = c.core().Coll().Rank
		return role{root: true}, nil
	case c.IsInter() && root == ProcNull:
		a.Root = -1
		return role{}, nil
	}
	return role{}, fmt.Errorf("root: %w", c.core().BadRank(root))
}

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.core().Barrier() }

// Ibarrier starts a Barrier. Like every non-blocking collective, it goes on while
// the rank computes, and all ranks must start theirs in the same order.
func (c *Comm) Ibarrier() *Request {
	if r := c.startRepeat("Ibarrier", coll.FormOf(coll.Barrier, 0, 0), 0, raw.Span{}, raw.Span{}); r != nil {
		return r
	}
	return c.start("Ibarrier", &coll.Args{}, c.usable())
}

// BarrierInit returns a persistent Barrier: each [Request.Start] is an Ibarrier.
//
// Every collective has such a form. It takes the arguments once, and each start sends
// what the slices then hold. All ranks make theirs in the same order, among their other
// collectives on c, and may then start them in any order. Starting allocates nothing, unless
// c has a context or the operation is the user's.
func (c *Comm) BarrierInit() *Request { return c.init("BarrierInit", &coll.Args{}, c.usable()) }

// Bcast copies the root's buf to every rank's. All must be as long.
func Bcast[T any](c *Comm, buf []T, root int, opts ...Option) error {
	if done, cause := c.core().Repeat(formOf(coll.Bcast, 0, root, opts), datatype.KnownType[T](), raw.Span{}, raw.SpanOf(buf)); done {
		return c.core().Fail("Bcast", cause)
	}
	var a coll.Args
	return c.run("Bcast", &a, c.bcast(&a, operandOf(&operand{}, buf), root, opts))
}

// Ibcast starts a Bcast.
func Ibcast[T any](c *Comm, buf []T, root int, opts ...Option) *Request {
	if req := c.startRepeat("Ibcast", formOf(coll.Bcast, 0, root, opts), datatype.KnownType[T](), raw.Span{}, raw.SpanOf(buf)); req != nil {
		return req
	}
	var a coll.Args
	return c.start("Ibcast", &a, c.bcast(&a, operandOf(&operand{}, buf), root, opts))
}

// BcastInit returns a persistent Bcast. See [Comm.BarrierInit].
func BcastInit[T any](c *Comm, buf []T, root int, opts ...Option) *Request {
	var a coll.Args
	return c.init("BcastInit", &a, c.bcast(&a, operandOf(&operand{}, buf), root, opts))
}

func (c *Comm) bcast(a *coll.Args, o *operand, root int, opts []Option) error {
	asRoot := o
	if len(opts) > 0 {
		asRoot = new(*o)
	}
	if err := c.check(asRoot, o, opts, layouts); err != nil {
		return err
	}
	role, err := c.rooted(a, root)
	if role.root {
		o = asRoot
	}
	if role.root || role.leaf {
		err = o.into(&a.Recv, use(!role.root))
	}
	a.Kind, a.Type, a.Size = coll.Bcast, o.wireType(), a.Recv.Len
	return err
}
