package trace

import (
	"strings"

	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/internal/semantics/core"
)

// Observer returns what records a rank's calls in r, for mpjrun's -trace and -report.
func (r *Rank) Observer() core.Observer {
	return core.Observer{Enter: r.observeCall, Begin: r.observeSpan}
}

func (r *Rank) observeCall(c *core.Comm, k core.Call, starts []*core.Operation) (leave func()) {
	place, inner := caller()
	if inner { // the call on the window or the file has a span already
		return nil
	}
	name, direction, _ := strings.Cut(k.Name, " ")
	peer := NoPeer
	if direction == "to" || direction == "from" {
		peer = jobRank(c, k.Peer)
	}
	span := r.Enter(Label{Call: name, Comm: c.Name(), Place: place}, peer, k.Tag)
	for _, op := range starts {
		span.start(op)
	}
	return span.Leave
}

func (r *Rank) observeSpan(c *core.Comm, s core.Span) (end func()) {
	place, _ := caller()
	if s.Region {
		return r.BeginRegion(s.Name, place).End
	}
	const noTag = -1
	span := r.Enter(Label{Call: s.Name, Comm: c.Name(), Place: place}, jobRank(c, s.Target), noTag)
	span.Access(max(s.Out, 0), max(s.In, 0))
	return span.Leave
}

// jobRank returns the job's rank for one of c's peers, or NoPeer for a wildcard or ProcNull.
func jobRank(c *core.Comm, peer int) int {
	if uint(peer) >= uint(c.Peers().Size()) {
		return NoPeer
	}
	return c.Peers().Rank(peer)
}

// start records an operation that the call starts.
func (s *Span) start(op *core.Operation) {
	envelope := func(peer, tag, size int) Envelope {
		return Envelope{Context: op.Comm.ID(), Peer: jobRank(op.Comm, peer), Tag: tag, Bytes: size}
	}
	switch {
	case op.Init:
	case op.Mode == core.Collective:
		s.Collective(op.Bytes(), func(to func(peer, size int)) { addressees(op, to) })
	case op.Peer == core.ProcNull:
	case op.Mode == core.Receiving:
		op.OnEnd(func(status core.Status, _ error) {
			if status.Source >= 0 {
				s.Receive(envelope(status.Source, status.Tag, status.Count*op.Type.Size()))
			}
		})
	default:
		sent := envelope(op.Peer, op.Tag, op.Bytes())
		s.Send(sent)
		op.OnEnd(func(_ core.Status, err error) {
			if err != nil {
				s.Withdraw(sent)
			}
		})
	}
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
	case op.BlockArgs.Sends.N > 0:
		for b := range op.BlockArgs.Sends.All() {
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
