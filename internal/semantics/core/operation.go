package core

import (
	"iter"
	"slices"

	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// An Operation is a transfer or a collective, as observers see it. It holds copies
// of the call's arguments, so that those of an unobserved call stay on its stack.
type Operation struct {
	Comm *Comm
	// Transfer has only a name and a mode for a collective.
	Transfer
	// Args and BlockArgs are a collective's.
	Args      coll.Args
	BlockArgs coll.BlockArgs
	// Blocking says that it ends inside the call that starts it.
	Blocking bool
	// Init marks the making of a persistent collective, which moves no data. Restart
	// marks its starts, which have no place in the communicator's order.
	Init, Restart bool

	onEnd []func(Status, error)
}

func (c *Comm) transferOperation(t *Transfer, blocking bool) *Operation {
	return &Operation{Comm: c, Transfer: *t, Blocking: blocking}
}

func (c *Comm) collectiveOperation(name string, a *coll.Args, blockArgs *coll.BlockArgs) *Operation {
	op := &Operation{Comm: c, Transfer: Transfer{Call: Call{Name: name}, Mode: Collective}, Args: *a}
	if a.Varying {
		op.BlockArgs = *blockArgs
		for _, b := range []*coll.Blocks{&op.BlockArgs.Sends, &op.BlockArgs.Recvs} {
			b.Counts, b.Displs, b.Layouts = slices.Clone(b.Counts), slices.Clone(b.Displs), slices.Clone(b.Layouts)
		}
	}
	return op
}

// OnEnd asks for op's result, and is for Observer.Enter alone. f runs before the program can learn
// of the end, perhaps under the lock of op's Request. It never runs if the program abandons that Request.
func (op *Operation) OnEnd(f func(Status, error)) { op.onEnd = append(op.onEnd, f) }

// end gives the result to those that asked for it. op may be nil.
func (op *Operation) end(status Status, err error) {
	if op != nil {
		for _, f := range op.onEnd {
			f(status, err)
		}
	}
}

// Bytes returns the size of a transfer's buffer, or what the rank gives to a collective or gets from a Bcast.
func (op *Operation) Bytes() (size int) {
	switch {
	case op.Mode != Collective:
		return op.Buffer.Len
	case op.Args.Kind == coll.Bcast:
		return op.Args.Size
	case op.BlockArgs.Sends.N == 0:
		return op.Args.Send.Len
	}
	for b := range op.BlockArgs.Sends.All() {
		size += b.Len
	}
	return size
}

// Memory yields what the operation may touch until it ends, and whether it writes there.
func (op *Operation) Memory() iter.Seq2[xdev.Buffer, bool] {
	return func(yield func(xdev.Buffer, bool) bool) {
		going := !op.Init
		add := func(b xdev.Buffer, writes bool) { going = going && (b.Len == 0 || yield(b, writes)) }
		side := func(whole xdev.Buffer, blocks coll.Blocks, writes bool) {
			add(whole, writes)
			for b := range blocks.All() {
				add(b.Buffer, writes)
			}
		}
		switch a := &op.Args; {
		case op.Mode != Collective && op.Peer == ProcNull:
		case op.Mode != Collective:
			add(op.Buffer, op.Mode == Receiving)
		case a.InPlace && a.Kind == coll.Scatter:
			side(a.Send, op.BlockArgs.Sends, false)
		default:
			side(a.Recv, op.BlockArgs.Recvs, a.Kind != coll.Bcast || a.Root != op.Comm.coll.Rank)
			if !a.InPlace {
				side(a.Send, op.BlockArgs.Sends, false)
			}
		}
	}
}
