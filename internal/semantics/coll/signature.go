package coll

import (
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// A signature is what the ranks must agree on. Ranks that share memory compare it
// whole, and each message carries a digest of it, its stamp.
type signature struct {
	typ  datatype.Type
	size int
	root int32
	kind Kind
	op   uint8
	// history is a hash of the communicator's earlier collectives. Ranks that differed
	// in one of them may all have only sent, and then nothing else would tell.
	history uint16
}

// signatureOf returns that of k, with no history.
func signatureOf(k *call) signature {
	s := signature{typ: k.Type, size: k.Size, root: int32(k.Root), kind: k.Kind, op: uint8(k.Op.Builtin)}
	if k.comm.Boundary != 0 { // the groups' roots and sizes need not agree
		s.root, s.size = 0, 0
	} else if k.Kind == Gather || k.Kind == Scatter { // each message's length is checked
		if s.size = 0; k.Varying && len(k.comm.leaders) > gatherMany {
			s.op = varyingForm // it takes no tree, and so cannot meet the plain form
		}
	}
	return s
}

// set and equal go field by field, since a wide load of what was just stored in parts would stall.
func (s *signature) set(from *signature) {
	s.typ, s.size, s.root, s.kind, s.op, s.history = from.typ, from.size, from.root, from.kind, from.op, from.history
}

func (s *signature) equal(t *signature) bool {
	return s.typ == t.typ && s.size == t.size && s.root == t.root && s.kind == t.kind && s.op == t.op && s.history == t.history
}

// after folds s into the hash of the earlier collectives. The multiplier is
// odd, so later equal calls cannot cancel a mismatch.
func (s *signature) after(history uint16) uint16 {
	return history*40503 + uint16(s.root)*31 + uint16(s.kind)
}

// The fields of a stamp begin at these bits. The size and the history share the rest.
const stampKind, stampOp, stampRoot = 28, 24, 17

// varyingForm is the op in the signature of a Gatherv or Scatterv that a Gather or Scatter could not take part in.
const varyingForm = 15

// stamp condenses s for an envelope, which carries the type apart. The history goes in by an exclusive or.
func (s *signature) stamp() uint32 {
	return uint32(s.kind)<<stampKind | uint32(s.op)<<stampOp | uint32(s.root%127)<<stampRoot |
		sizeDigest(s.size) ^ uint32(s.history)
}

// sizeDigest is 0 only for no data: the message of such a call is as empty as the one that opens a pair's long call.
func sizeDigest(size int) uint32 { return uint32((size-1)%(1<<stampRoot-1) + 1) }

// stampsDiffer explains why the stamp of a peer's message is not ours.
func stampsDiffer(ours, theirs uint32, peer int) error {
	switch differs := ours ^ theirs; {
	case differs>>stampKind != 0:
		return fmt.Errorf("%w: rank %d called %v", xdev.ErrMismatch, peer, Kind(theirs>>stampKind))
	case differs>>stampOp == varyingForm && Kind(ours>>stampKind) >= Gather:
		return fmt.Errorf("%w: only one of rank %d and this one called the v form; call it at every rank", xdev.ErrMismatch, peer)
	case differs>>stampOp != 0:
		return fmt.Errorf("%w: rank %d gave another operation", xdev.ErrMismatch, peer)
	case differs>>stampRoot != 0:
		return fmt.Errorf("%w: rank %d gave another root", xdev.ErrMismatch, peer)
	}
	return fmt.Errorf("%w: %w: rank %d gave another count, or differed in an earlier collective", xdev.ErrMismatch, datatype.ErrCount, peer)
}

// signaturesDiffer explains why the signatures of two ranks differ, or returns nil.
func signaturesDiffer(a, b signature, rankA, rankB int) error {
	var what error
	switch {
	case a.history != b.history:
		what = fmt.Errorf("ranks %d and %d differed in the call or the root of an earlier collective", rankA, rankB)
	case a.kind != b.kind:
		what = fmt.Errorf("rank %d called %v and rank %d %v", rankA, a.kind, rankB, b.kind)
	case a.root != b.root:
		what = fmt.Errorf("rank %d gave root %d and rank %d root %d", rankA, a.root, rankB, b.root)
	case a.op != b.op:
		what = fmt.Errorf("ranks %d and %d gave different operations", rankA, rankB)
	case a.typ != b.typ && a.size > 0 && b.size > 0:
		what = fmt.Errorf("%w: rank %d gave %v and rank %d %v", datatype.ErrType, rankA, a.typ, rankB, b.typ)
	case a.size != b.size:
		what = countError{fmt.Errorf("%w: rank %d gave %d elements and rank %d %d", datatype.ErrCount,
			rankA, a.size/max(1, a.typ.Size()), rankB, b.size/max(1, b.typ.Size()))}
	default:
		return nil
	}
	return fmt.Errorf("%w: %w", xdev.ErrMismatch, what)
}

// checkReceived returns why a receive that is done did not get the message that its step expects, or nil.
func checkReceived(r *xdev.Request) error {
	err := r.Err()
	env, size := r.Received()
	switch matched := env.Context != 0; {
	case err == nil && env.Stamp == r.Stamp && size == r.Buffer.Len:
		return nil
	case matched && env.Stamp != r.Stamp && (!errors.Is(err, datatype.ErrType) || (env.Stamp^r.Stamp)>>stampRoot != 0):
		cause := stampsDiffer(r.Stamp, env.Stamp, int(r.Source))
		if unit := max(1, r.Type.Size()); (env.Stamp^r.Stamp)>>stampRoot == 0 && size != r.Buffer.Len && min(size, r.Buffer.Len) > 0 {
			cause = fmt.Errorf("%w: it sent %d elements where %d were expected", cause, size/unit, r.Buffer.Len/unit)
		}
		if errors.Is(err, xdev.ErrTruncate) {
			cause = countError{cause}
		}
		return cause
	case errors.Is(err, datatype.ErrType) || errors.Is(err, xdev.ErrTruncate):
		return fmt.Errorf("%w: from rank %d: %w", xdev.ErrMismatch, r.Source, err)
	case err != nil:
		return err
	}
	return errLength(int(r.Source), r.Type, size, r.Buffer.Len)
}

// checkOwnBlock is checkReceived for the block that a rank has for itself.
func checkOwnBlock(dst, src *Block, rank int) error {
	switch {
	case src.Len > 0 && dst.Type != src.Type:
		return fmt.Errorf("%w: from rank %d: %w: the block has %v, and its place is for %v", xdev.ErrMismatch, rank, datatype.ErrType, src.Type, dst.Type)
	case src.Len > dst.Len:
		return countError{errLength(rank, src.Type, src.Len, dst.Len)}
	case src.Len < dst.Len:
		return errLength(rank, dst.Type, src.Len, dst.Len)
	}
	return nil
}

func errLength(source int, t datatype.Type, got, want int) error {
	unit := max(1, t.Size())
	return fmt.Errorf("%w: %w: rank %d sent %d elements where %d were expected", xdev.ErrMismatch, datatype.ErrCount, source, got/unit, want/unit)
}

// A countError is also a truncation, as it would be over point-to-point.
type countError struct{ error }

func (e countError) Unwrap() []error { return []error{e.error, xdev.ErrTruncate} }
