//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"encoding/binary"

	"github.com/mpjgo/mpj/internal/transport/p2p"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A call into the library cannot be interrupted, so all ranks go in or none does.

// A ballot has a bit for each way in which a rank can go on.
const (
	voteInPlace = 1 << iota
	voteApart
	voteYes = voteInPlace | voteApart
)

// vote reports whether all ballots have a bit in common, by dissemination. It fails the call
// if a rank made another; the stamp is only a digest, so size and root go in full.
func (k *call) vote(ballot byte) bool {
	if k.err != nil {
		return false // without this rank's ballot, no other finishes
	}
	const size = 16 // a whole number of elements of any built-in type
	le, memory := binary.LittleEndian, k.taskScratch(forOperand, 2*size)
	mine, theirs := memory[:size], memory[size:]
	clear(mine)
	le.PutUint64(mine, uint64(k.signature.size))
	le.PutUint32(mine[8:], uint32(k.signature.root))
	for distance := 1; distance < k.comm.Group.Size() && k.err == nil; distance *= 2 {
		mine[12] = ballot
		from := k.ahead(-distance)
		k.recvBlock(&Block{xdev.Contiguous(theirs), k.Type, from}, nil)
		k.sendBlock(&Block{xdev.Contiguous(mine), k.Type, k.ahead(distance)})
		k.awaitTransfers()
		if k.unlock(); k.err != nil {
			break
		}
		other := k.signature
		other.size, other.root = int(le.Uint64(theirs)), int32(le.Uint32(theirs[8:]))
		if err := signaturesDiffer(k.signature, other, k.rank, from); err != nil {
			k.fail(err)
		}
		ballot &= theirs[12]
	}
	if ballot == 0 {
		return false // as every rank that finishes finds, so none waits to confirm
	}
	if k.err != nil {
		k.voteNo(1)
		return false
	}
	return k.confirm()
}

// confirm reports whether every rank finished the vote. A revocation may have
// ended it at only some, and nothing would get the others out of the library.
// So these steps cannot be revoked. They still end: a rank that finished knows
// that all the others are in the call, and each of those confirms or votes no.
func (k *call) confirm() bool {
	for distance := 1; distance < k.comm.Group.Size(); distance *= 2 {
		from := k.ahead(-distance)
		r := p2p.Recv(k.endpoint, k.comm.Group.Rank(from), k.verdict(from), &xdev.Buffer{}, p2p.Options{})
		k.announce(distance, voteYes)
		err := r.Wait(nil)
		if env, _ := r.Received(); err == nil && env.Stamp != voteYes {
			err = xdev.ErrRevoked
		}
		if r.Release(); err != nil {
			k.fail(err)
			k.voteNo(2 * distance)
			return false
		}
	}
	return true
}

// voteNo answers no in the steps of confirm, from the given distance on.
func (k *call) voteNo(distance int) {
	for ; distance < k.comm.Group.Size(); distance *= 2 {
		k.announce(distance, 0)
	}
}

// announce does not wait, since a rank that has voted no receives nothing more.
func (k *call) announce(distance int, ballot uint32) {
	env := k.verdict(k.rank)
	env.Stamp = ballot
	p2p.Send(k.endpoint, k.comm.Group.Rank(k.ahead(distance)), env, &xdev.Buffer{}, p2p.Options{})
}

// ahead returns the rank that is n places on, around the ring of all.
func (k *call) ahead(n int) int { return (&view{rank: k.rank, size: k.comm.Group.Size()}).ahead(n) }

// verdict is an envelope in a context that no communicator has, and none revokes.
func (k *call) verdict(source int) xdev.Envelope {
	return xdev.Envelope{Context: 1<<63 | (k.comm.Context + 1), Tag: k.env.Tag, Type: mpjbuf.PackedType, Source: int32(source)}
}
