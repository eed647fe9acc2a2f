//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"encoding/binary"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/p2p"
	"github.com/mpjgo/mpj/xdev"
)

// A call into the library cannot be interrupted, so all ranks go in or none does. They decide in
// two rounds of dissemination.
//
// The first compares their calls and combines their ballots. A revocation may end it at only some
// ranks, and nothing would get the others out of the library. So the second, which cannot be revoked,
// confirms that all have finished the first and have their reservation. It still ends: a rank that
// has finished the first knows that all the others are in the call, and each of those answers.

// A ballot has a bit for each way in which a rank can go on.
const (
	voteInPlace = 1 << iota
	voteApart
	voteYes = voteInPlace | voteApart
)

// A vote is one rank's part in that decision.
type vote struct {
	ballot byte  // what is common to the ballots so far; at the end, 0 unless all ranks go in
	times  times // the longest so far
	cast   bool  // some rank may wait for this one's confirmation
	heard  [1]byte
	// wants is what the rank reserves between the rounds.
	wants, reserved reservation
}

// voteSize is a whole number of elements of any built-in type.
const voteSize = 32

// vote appends the steps that decide on k.vote.ballot.
func (b *builder) vote(ranks int) {
	for distance := 1; distance < ranks; distance *= 2 {
		b.add(step{action: doTask, task: castBallot, peer: distance})
		b.wait()
		b.add(step{action: doTask, task: countBallot, peer: distance})
	}
	b.add(step{action: doTask, task: reserve})
	for distance := 1; distance < ranks; distance *= 2 {
		b.add(step{action: doAlways, task: confirm, peer: distance})
		b.wait()
		b.add(step{action: doAlways, task: countConfirmation})
	}
}

// castBallot also sends the size and the root in full, as the stamp is only a digest.
func castBallot(k *call, s *step, _ int) {
	le, memory := binary.LittleEndian, k.taskScratch(forOperand, 2*voteSize)
	mine, theirs := memory[:voteSize], memory[voteSize:]
	le.PutUint64(mine, uint64(k.signature.size))
	le.PutUint32(mine[8:], uint32(k.signature.root))
	le.PutUint32(mine[12:], uint32(k.vote.ballot))
	le.PutUint64(mine[16:], k.vote.times[byLibrary])
	le.PutUint64(mine[24:], k.vote.times[byUs])
	k.vote.cast = k.vote.ballot != 0
	k.sendBlock(&Block{xdev.Contiguous(mine), k.Type, k.ahead(s.peer)})
	if b := (Block{xdev.Contiguous(theirs), k.Type, k.ahead(-s.peer)}); !k.takeBlock(&b) {
		k.recvBlock(&b, nil)
	}
}

func countBallot(k *call, s *step, _ int) {
	le, theirs := binary.LittleEndian, k.taskScratch(forOperand, 2*voteSize)[voteSize:]
	other := k.signature
	other.size, other.root = int(le.Uint64(theirs)), int32(le.Uint32(theirs[8:]))
	if err := signaturesDiffer(k.signature, other, k.rank, k.ahead(-s.peer)); err != nil {
		k.fail(err)
		return
	}
	v := &k.vote
	v.ballot &= theirs[12]
	v.times = times{byLibrary: max(v.times[byLibrary], le.Uint64(theirs[16:])), byUs: max(v.times[byUs], le.Uint64(theirs[24:]))}
}

// reserve leaves out the second round if the ballot is 0. Every rank that finishes the first finds so, and none waits for this one.
func reserve(k *call, _ *step, _ int) {
	if v := &k.vote; v.ballot == 0 {
		v.cast = false
	} else if v.reserved = k.comm.native.reserve(v.wants); v.reserved == 0 {
		v.ballot = 0
	}
}

// ballots holds each ballot in memory that outlasts any call.
var ballots = [...]byte{0, voteInPlace, voteApart, voteYes}

// confirm does not wait for its send, since a rank that has failed receives nothing more.
func confirm(k *call, s *step, _ int) {
	v := &k.vote
	if !v.cast {
		return
	}
	if k.err != nil {
		v.ballot = 0
	}
	env := xdev.Envelope{Context: 1<<63 | k.env.Context, Tag: k.env.Tag, Type: datatype.PackedType, Source: int32(k.rank)} // of no communicator
	k.lock()
	p2p.SendLocked(k.endpoint, k.comm.Group.Rank(k.ahead(s.peer)), &env, new(xdev.Contiguous(ballots[v.ballot:][:1])), p2p.Options{})
	from := k.comm.Group.Rank(k.ahead(-s.peer))
	if env.Source = int32(k.ahead(-s.peer)); k.err == nil && k.endpoint.TakeLocked(from, &env, v.heard[:], k.manner) < 0 {
		r := p2p.NewRequestLocked(k.endpoint, from, &env, new(xdev.Contiguous(v.heard[:])), p2p.Options{Work: k.work})
		k.recvs = append(k.recvs, r)
		k.endpoint.RecvLocked(r)
	}
}

func countConfirmation(k *call, _ *step, _ int) {
	if k.vote.ballot &= k.vote.heard[0]; k.err != nil {
		k.vote.ballot = 0
	}
}

// ahead returns the rank that is n places on, around the ring of all.
func (k *call) ahead(n int) int { return (&view{rank: k.rank, size: k.comm.Group.Size()}).ahead(n) }
