//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"fmt"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// A call that the library may take has three parts. The ranks check that they made the same call
// and vote, which costs 3 log p short steps. Then the library runs it, or else our algorithm does.

// nativeCall is the state of such a call.
type nativeCall struct {
	vote    vote
	trial   *trial // or nil, if the library always takes it
	turn    turn
	counted bool // among the communicator's calls under way
	// began is when the time of the call's trial starts.
	began     time.Duration
	arguments libmpi.Call
}

// planInLibrary plans a call that the library may take, and reports whether this is one.
func (p planner) planInLibrary(k *call) bool {
	if !p.comm.onLibrary() || !fitsLibrary(k) {
		return false
	}
	var t *trial
	if p.shape.op == exactOp || p.size == 2 {
		t = p.comm.native.trialOf(k)
	} else if !p.suitsLibrary(k) { // a trial would let the clock choose how floats are rounded
		return false
	}
	p.add(step{action: doTask, task: func(k *call, _ *step, _ int) { k.beginNative(t) }})
	p.wait()
	opening := p.mark(step{action: doTask, task: openVote, a: p.in, b: p.out})
	p.rehearse()
	p.vote(p.size)
	entering := p.mark(step{action: doAlways, task: enterLibrary})
	opening()
	p.run(p.stage, p.kind, p.in, p.out)
	entering()
	p.wait()
	p.add(step{action: doAlways, task: endNative})
	return true
}

// suitsLibrary is the rule for calls that have no trial. On one host, our non-blocking calls and scans are faster.
func (p planner) suitsLibrary(k *call) bool {
	return k.Size >= trialAtOnce && k.Kind != Scan && k.Kind != Exscan && (k.blocking || !libmpi.Started().OnOneHost)
}

// mark appends a step. The function that it returns sets the step's count to the number of those appended since.
func (b *builder) mark(s step) func() {
	b.add(s)
	next := len(b.steps)
	return func() { b.steps[next-1].count = len(b.steps) - next }
}

// rehearse plans our algorithm on one element, under the call's stamp. A rank that
// wrongly gave a small count is in that algorithm, and might never meet the vote.
func (p planner) rehearse() {
	s, in, out := p.stage, p.unit, p.unit
	s.blockLen, s.cut = p.unit, nil
	if p.kind == Alltoall || p.kind == ReduceScatter {
		in *= p.size
	}
	if p.kind == Alltoall || p.kind == Allgather {
		out *= p.size
	}
	zeros := p.temporary(in + out)
	p.add(step{action: doTask, a: zeros, task: func(k *call, s *step, _ int) { clear(k.buffer(&s.a).Data) }})
	p.run(s, p.kind, zeros.slice(0, in), zeros.slice(in, out))
}

// beginNative runs as the call starts. Persistent calls stay ours, since ranks may start them in different orders.
func (k *call) beginNative(t *trial) {
	switch {
	case k.async != nil && k.async.persistent:
		return
	case t != nil:
		k.trial = t
		k.turn, k.vote.times = t.begin(k)
	default:
		k.turn = triesLibrary
	}
	if k.counted = k.turn != oursAtOnce; k.counted {
		k.comm.native.underWay.Add(1)
	}
}

// openVote sets this rank's ballot, or skips the step's count of steps if there is no vote.
func openVote(k *call, s *step, _ int) {
	if k.turn == awaitsDecision {
		k.turn, _ = k.trial.begin(k)
	}
	if k.turn == oursAtOnce {
		k.steps = k.steps[s.count:]
		return
	}
	k.began, k.vote.wants = wait.Now(), k.comm.native.needs(k.blocking)
	// A blocking native call cannot be interrupted, so it is not for one that has a context.
	if k.turn == timesOurs || k.turn == decides || k.cancel != nil || !k.describe(k.buffer(&s.a), k.buffer(&s.b)) {
		return
	}
	switch {
	case k.Kind != Allreduce && k.Kind != Allgather:
		k.vote.ballot = voteYes
	case k.arguments.InPlace: // which MPI wants at all ranks or none
		k.vote.ballot = voteInPlace
	default:
		k.vote.ballot = voteApart
	}
}

// enterLibrary follows the vote. If that is for the library, it skips the step's count of steps, which are our algorithm.
func enterLibrary(k *call, s *step, _ int) {
	if k.turn == decides && k.err == nil {
		k.trial.decide(k.vote.times)
		k.turn = oursAtOnce
	}
	if k.turn == timesOurs { // which has no vote once it has won
		k.began = wait.Now()
	}
	if k.vote.ballot == 0 {
		k.comm.native.release(&k.vote.reserved, everything)
		return
	}
	k.steps = k.steps[s.count:]
	if k.blocking {
		k.failUnlessNil(k.withLease(func(l *libmpi.Lease) error { return k.fatal(l.Collective(&k.arguments)) }))
		return
	}
	r := k.expect()
	start := func() {
		err := k.withLease(func(l *libmpi.Lease) error {
			l.Start(&k.arguments, func(err error) { r.Finish(k.fatal(err)) })
			return nil
		})
		if err != nil {
			r.Finish(err)
		}
	}
	if k.vote.reserved&theMaking != 0 {
		go start() // making a communicator waits for the other ranks
	} else {
		start()
	}
}

// fatal fails the process for an error of a native collective. The others may wait in the
// library for this rank, and only the job's end gets them out.
func (k *call) fatal(err error) error {
	if err != nil {
		err = fmt.Errorf("%w: %w", xdev.ErrProcFailed, err)
		k.endpoint.Process().FailSoon(err) // the caller may be the device
	}
	return err
}

func endNative(k *call, _ *step, _ int) {
	switch {
	case k.turn == decides: // it has failed, and the calls that wait for it have to go on
		k.trial.decide(times{})
	case k.err != nil:
	case k.turn == timesLibrary && k.vote.ballot != 0:
		k.trial.record(byLibrary, wait.Now()-k.began, k.Size)
	case k.turn == timesOurs:
		k.trial.record(byUs, wait.Now()-k.began, k.Size)
	}
	if k.comm.native.release(&k.vote.reserved, everything); k.counted {
		k.comm.native.underWay.Add(-1)
		_ = k.comm.native.releaseIfDone() // Free has returned, so nobody is left to tell
	}
	k.nativeCall = nativeCall{}
}
