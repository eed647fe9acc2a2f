// Package coll holds the collective algorithms, one to a file, and the table
// that selects among them (select.go).
//
// Flat algorithms are written over point-to-point (call.go) and serve blocking
// and non-blocking calls alike. Direct ones let the ranks of one process work on
// each other's slices (team.go). Two-level ones do that inside each process, and
// run a flat algorithm between one leader from each.
//
// In the costs that head each file, p is the number of ranks and n the bytes.
package coll

import (
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// A Kind is a collective operation.
type Kind uint8

// The kinds. Exchange is every other collective that only moves listed blocks, as Gather and Scatter do.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	ReduceScatter
	Scan
	Exscan
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Gather
	Scatter
	Exchange
	split
	kinds
)

var kindNames = [kinds]string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "ReduceScatter", "Scan", "Exscan", "Allgather", "Allgatherv",
	"Alltoall", "Alltoallv", "Gather", "Scatter", "a neighbour collective or another exchange", "a communicator's constructor",
}

func (k Kind) String() string { return kindNames[min(k, kinds-1)] }

// A Block is one rank's part of a buffer.
type Block struct {
	xdev.Buffer
	Type mpjbuf.Type
	Peer int
}

// Args are one rank's arguments to a collective, already checked. Ranks are
// those of the Comm. A buffer that this rank does not use is empty.
type Args struct {
	Kind Kind
	// InPlace says that Send is Recv, or this rank's block of it.
	InPlace bool
	// Root is the root, if the kind has one. Between two groups, only the root
	// and the other group know it; for the rest of its own it is negative.
	Root int
	Type mpjbuf.Type
	// Size is the bytes that all ranks must agree on: the buffer's, or one block's.
	Size       int
	Send, Recv xdev.Buffer
	// Sends and Recvs are the blocks of the kinds whose sizes vary. For an
	// Exchange, two with the same peer are matched in order. For the others they
	// are indexed by rank.
	Sends, Recvs []Block
	Op           Op

	result *outcome
}

// ErrBusy is the error of a collective that starts while a blocking one runs.
var ErrBusy = errors.New("another goroutine is in a blocking collective on this communicator; give each goroutine its own with Dup")

// A Comm is one rank's part in a communicator's collectives.
type Comm struct {
	Endpoint *xdev.Endpoint
	// Context is the first of the communicator's contexts, which is for
	// point-to-point. Collectives use the next.
	Context uint64
	Rank    int
	*Placement
	// Boundary, if not 0, makes this an intercommunicator between the ranks
	// below it and the rest.
	Boundary int
	// Reproducible makes the rounding of a reduction depend on the size alone.
	Reproducible bool

	team   *team
	member int    // index in the team
	phase  uint64 // team synchronizations so far
	force  string // the algorithm that a test asks for

	busy     atomic.Bool // guards the fields below, and phase
	sequence int         // collectives so far: each one's tag
	past     uint16      // a digest of their kinds and roots
	blocking call
	_        cpu.CacheLinePad // the next object may be another rank's Comm
	native   nativeComms
}

// Run does a collective. If it fails once under way, or cancel is closed before
// it is done, the communicator is revoked, so that no other rank waits for ever.
func (c *Comm) Run(cancel <-chan struct{}, args *Args) error {
	if c.busy.Swap(true) {
		return ErrBusy
	}
	k := &c.blocking
	k.begin(c, cancel, args)
	k.blocking = true
	k.execute()
	err := k.err
	k.Args = Args{}
	c.busy.Store(false)
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*opPanic](err); ok && p.call == k {
		panic(p)
	}
	return err
}

// Start begins a collective on a goroutine of its own.
func (c *Comm) Start(cancel <-chan struct{}, args *Args) (*xdev.Request, error) {
	if c.busy.Swap(true) {
		return nil, ErrBusy
	}
	k, r := new(call), c.Endpoint.NewRequest()
	k.begin(c, cancel, args)
	c.busy.Store(false)
	r.Peer = c.Endpoint.Rank() // its goroutine does the polling
	wait.Go(func() {
		defer func() { r.Finish(k.err) }() // a user's operation may end the goroutine
		k.execute()
	})
	return r, nil
}

// Revoke breaks the communicator at every rank.
func (c *Comm) Revoke() {
	if c.Endpoint.Check(c.Context) == nil {
		c.Endpoint.Revoke(c.Context, c.Group.Ranks())
	}
}

// A signature is what the ranks must agree on.
type signature struct {
	typ  mpjbuf.Type
	size int
	root int32
	kind Kind
	op   uint8
	// past covers the collectives before this one. Ranks that differed in one of
	// them may all have only sent, and then nothing else would tell.
	past uint16
}

// next returns the past of the collective after s. A difference never fades, as the factors are odd.
func (s *signature) next() uint16 { return s.past*40503 + uint16(s.root)*31 + uint16(s.kind) }

// stamp condenses s for an envelope, which carries the type apart.
func (s signature) stamp() uint32 {
	return uint32(s.kind)<<28 | uint32(s.op)<<24 | uint32(s.root%127)<<17 | uint32(s.size%(1<<17-1)) ^ uint32(s.past)
}

// disagree explains why two stamps differ.
func disagree(ours, theirs uint32, peer int) error {
	switch differs := ours ^ theirs; {
	case differs>>28 != 0:
		return fmt.Errorf("%w: rank %d called %v", xdev.ErrMismatch, peer, Kind(theirs>>28))
	case differs>>24 != 0:
		return fmt.Errorf("%w: rank %d gave another operation", xdev.ErrMismatch, peer)
	case differs>>17 != 0:
		return fmt.Errorf("%w: rank %d gave another root", xdev.ErrMismatch, peer)
	}
	return fmt.Errorf("%w: %w: rank %d gave another count, or differed in an earlier collective", xdev.ErrMismatch, mpjbuf.ErrCount, peer)
}

// differ explains why the signatures of two ranks differ, or returns nil.
func differ(a, b signature, rankA, rankB int) error {
	var what error
	switch {
	case a.past != b.past:
		what = fmt.Errorf("ranks %d and %d differed in the call or the root of an earlier collective", rankA, rankB)
	case a.kind != b.kind:
		what = fmt.Errorf("rank %d called %v and rank %d %v", rankA, a.kind, rankB, b.kind)
	case a.root != b.root:
		what = fmt.Errorf("rank %d gave root %d and rank %d root %d", rankA, a.root, rankB, b.root)
	case a.op != b.op:
		what = fmt.Errorf("ranks %d and %d gave different operations", rankA, rankB)
	case a.typ != b.typ && a.size > 0 && b.size > 0:
		what = fmt.Errorf("%w: rank %d gave %v and rank %d %v", mpjbuf.ErrType, rankA, a.typ, rankB, b.typ)
	case a.size != b.size:
		what = countError{fmt.Errorf("%w: rank %d gave %d elements and rank %d %d", mpjbuf.ErrCount,
			rankA, a.size/max(1, a.typ.Size()), rankB, b.size/max(1, b.typ.Size()))}
	default:
		return nil
	}
	return fmt.Errorf("%w: %w", xdev.ErrMismatch, what)
}

// A countError is also a truncation, as it would be over point-to-point.
type countError struct{ error }

func (e countError) Unwrap() []error { return []error{e.error, xdev.ErrTruncate} }
