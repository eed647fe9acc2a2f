package trace

import (
	"context"
	"strings"

	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Observer returns what records a rank's calls in r, for mpjrun's -trace and -report.
func (r *Rank) Observer() core.CallObserver { return observer{r} }

type observer struct{ rank *Rank }

func (observer) Bound(context.Context) {}
func (observer) Returned() error       { return nil }
func (observer) Failed(error)          {}
func (observer) Opened(core.Window)    {}

func (o observer) Enter(c *core.Comm, k core.Call) core.Visit {
	place, inner := caller()
	if inner {
		return unrecorded{}
	}
	name, direction, _ := strings.Cut(k.Name, " ")
	peer := NoPeer
	if (direction == "to" || direction == "from") && uint(k.Peer) < uint(c.Peers().Size()) {
		peer = c.Peers().Rank(k.Peer)
	}
	return visit{o.rank.Enter(Label{Call: name, Comm: c.Name(), Place: place}, peer, k.Tag)}
}

func (o observer) Begin(c *core.Comm, s core.Span) (end func()) {
	place, _ := caller()
	if s.Region {
		return o.rank.BeginRegion(s.Name, place).End
	}
	peer := NoPeer
	if uint(s.Target) < uint(c.Peers().Size()) {
		peer = c.Peers().Rank(s.Target)
	}
	span := o.rank.Enter(Label{Call: s.Name, Comm: c.Name(), Place: place}, peer, noTag)
	span.Access(max(s.Out, 0), max(s.In, 0))
	return span.Leave
}

const noTag = -1

// unrecorded is the visit of a message or a collective inside a call that has a span already.
type unrecorded struct{}

func (unrecorded) Start(*core.Operation) func(core.Status, error) { return func(core.Status, error) {} }
func (unrecorded) Leave()                                         {}

type visit struct{ *Span }

func (v visit) Start(op *core.Operation) func(core.Status, error) {
	envelope := func(peer, tag, size int) Envelope {
		return Envelope{Context: op.Comm.ID(), Peer: op.Comm.Peers().Rank(peer), Tag: tag, Bytes: size}
	}
	switch {
	case op.Init:
	case op.Mode == core.Collective:
		v.Collective(contribution(op), func(to func(peer, size int)) { addressees(op, to) })
	case op.Peer == core.ProcNull:
	case op.Mode == core.Receiving:
		return func(status core.Status, _ error) {
			if status.Source >= 0 {
				v.Receive(envelope(status.Source, status.Tag, status.Count*op.Type.Size()))
			}
		}
	default:
		v.Send(envelope(op.Peer, op.Tag, op.Buffer.Len))
		return func(_ core.Status, err error) {
			if err != nil {
				v.Withdraw(envelope(op.Peer, op.Tag, op.Buffer.Len))
			}
		}
	}
	return func(core.Status, error) {}
}

// contribution returns the bytes that a rank gives to a collective, or gets from a Bcast.
func contribution(op *core.Operation) (size int) {
	switch {
	case op.Args.Kind == coll.Bcast:
		return op.Args.Size
	case op.Parts.Sends.N == 0:
		return op.Args.Send.Len
	}
	for b := range op.Parts.Sends.All() {
		size += b.Len
	}
	return size
}

// addressees calls to with each rank that a collective's arguments address data
// to, whichever way an algorithm takes it there. What is combined with other
// ranks' data on its way to several has no one addressee.
func addressees(op *core.Operation, to func(peer, size int)) {
	a, cc, peers := &op.Args, op.Comm.Coll(), op.Comm.Peers()
	all := func(size int) {
		for peer := range peers.Size() {
			to(peers.Rank(peer), size)
		}
	}
	switch {
	case a.Kind == coll.ReduceScatter:
	case op.Parts.Sends.N > 0:
		for b := range op.Parts.Sends.All() {
			to(cc.Group.Rank(b.Peer), b.Len)
		}
	case (a.Kind == coll.Bcast || a.Kind == coll.Scatter) && a.Root == cc.Rank, a.Kind == coll.Alltoall:
		all(a.Size)
	case a.Kind == coll.Allgather, a.Kind == coll.Allgatherv:
		all(a.Send.Len)
	case a.Kind == coll.Reduce && a.Root >= 0, a.Kind == coll.Gather && cc.Boundary == 0:
		to(cc.Group.Rank(a.Root), a.Send.Len)
	}
}
