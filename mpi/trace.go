package mpi

import (
	"context"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/internal/tools/trace"
)

// labelRank adds the rank to ctx's pprof labels, for the calling goroutine and those that it starts.
func labelRank(ctx context.Context, rank int) {
	pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("rank", strconv.Itoa(rank))))
}

// A tracer is the observer behind mpjrun's -trace and -report.
type tracer struct{ rank *trace.Rank }

func (t tracer) enter(e *event) {
	name, direction, _ := strings.Cut(e.name, " ")
	peer := trace.NoPeer
	if (direction == "to" || direction == "from") && uint(e.peer) < uint(e.comm.peers.Size()) {
		peer = e.comm.peers.Rank(e.peer)
	}
	e.span = t.rank.Enter(trace.Label{Call: name, Comm: (&Comm{comm: e.comm}).Name()}, peer, e.tag)
}

func (tracer) leave(e *event) { e.span.Leave() }

func (tracer) start(e *event) {
	switch {
	case e.mode == collective:
		e.span.Collective(contribution(e.args), func(to func(peer, size int)) { addressees(e.comm, e.args, to) })
	case e.mode != receiving && e.peer != ProcNull:
		e.span.Send(e.envelope(e.peer, e.tag, e.buffer.Len))
	}
}

func (tracer) finish(e *event) {
	switch {
	case e.mode == collective || e.peer == ProcNull:
	case e.mode != receiving && e.err != nil:
		e.span.Withdraw(e.envelope(e.peer, e.tag, e.buffer.Len))
	case e.mode == receiving && e.status.Source >= 0:
		e.span.Receive(e.envelope(e.status.Source, e.status.Tag, e.status.Count*e.typ.Size()))
	}
}

func (tracer) failed(error)    {}
func (tracer) returned() error { return nil }

func (e *event) envelope(peer, tag, size int) trace.Envelope {
	return trace.Envelope{Context: e.comm.context, Peer: e.comm.peers.Rank(peer), Tag: tag, Bytes: size}
}

// contribution returns the bytes that a rank gives to a collective, or gets from a Bcast.
func contribution(a *coll.Args) int {
	if a.Kind == coll.Bcast {
		return a.Size
	}
	size := 0
	for _, b := range a.Sends {
		size += b.Len
	}
	if a.Sends == nil {
		size = a.Send.Len
	}
	return size
}

// addressees calls to with each rank that a collective's arguments address data
// to, whichever way an algorithm takes it there. What is combined with other
// ranks' data on its way to several has no one addressee.
func addressees(c *comm, a *coll.Args, to func(peer, size int)) {
	all := func(size int) {
		for peer := range c.peers.Size() {
			to(c.peers.Rank(peer), size)
		}
	}
	switch {
	case a.Kind == coll.Bcast && a.Root == c.coll.Rank, a.Kind == coll.Alltoall:
		all(a.Size)
	case a.Kind == coll.Allgather, a.Kind == coll.Allgatherv:
		all(a.Send.Len)
	case a.Kind == coll.Reduce && a.Root >= 0:
		to(c.coll.Group.Rank(a.Root), a.Send.Len)
	default:
		for _, b := range a.Sends {
			to(c.coll.Group.Rank(b.Peer), b.Len)
		}
	}
}
