//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/kernel"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// The native library's own algorithm: blocking, on nativedev, for built-in types
// and operations. It costs about 3 log p short steps more than the library's, in which
// the ranks check that they made the same call and vote on leaving it to the library.

const (
	// nativeLeast is the size in bytes from which the vote is cheap beside the call.
	nativeLeast = 64 << 10
	// maxNativeCalls bounds the threads that a process has waiting in the library.
	maxNativeCalls = 8
)

var nativeCalls atomic.Int32

var nativeKinds = map[Kind]int{
	Bcast: libmpi.Bcast, Reduce: libmpi.Reduce, Allreduce: libmpi.Allreduce, ReduceScatter: libmpi.ReduceScatter,
	Scan: libmpi.Scan, Exscan: libmpi.Exscan, Allgather: libmpi.Allgather, Alltoall: libmpi.Alltoall,
}

var nativeOps = map[kernel.Op]int{
	kernel.Sum: libmpi.Sum, kernel.Prod: libmpi.Prod, kernel.Min: libmpi.Min, kernel.Max: libmpi.Max,
	kernel.BAnd: libmpi.Band, kernel.BOr: libmpi.Bor, kernel.BXor: libmpi.Bxor,
}

// nativeType returns the library's type for t, if it reduces it by op as our kernels do.
func nativeType(t mpjbuf.Type, op kernel.Op) (int, bool) {
	orders, adds := op == kernel.Min || op == kernel.Max, op == kernel.Sum || op == kernel.Prod
	width := slices.Index([]int{1, 2, 4, 8}, t.Size())
	switch kind := t.Kind(); {
	case kind >= reflect.Int && kind <= reflect.Int64:
		// Open MPI's vector code saturates narrow integers, where Go wraps around.
		return []int{libmpi.Int8, libmpi.Int16, libmpi.Int32, libmpi.Int64}[width], !adds || t.Size() >= 4
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		// Some releases of both libraries compare unsigned integers as signed.
		return []int{libmpi.Uint8, libmpi.Uint16, libmpi.Uint32, libmpi.Uint64}[width], !orders && (!adds || t.Size() >= 4)
	case kind == reflect.Float32 || kind == reflect.Float64:
		// C's comparisons lose NaN and the sign of zero.
		return []int{2: libmpi.Float32, 3: libmpi.Float64}[width], !orders
	case kind == reflect.Complex64:
		return libmpi.Complex64, op != kernel.Prod // C has rules of its own for infinities
	case kind == reflect.Complex128:
		return libmpi.Complex128, op != kernel.Prod
	}
	return libmpi.Byte, t.Kind() == reflect.Bool && op == 0
}

func (c *Comm) onLibrary() bool { return libmpi.Serving(c.Endpoint.Process()) }

func fitsLibrary(k *call) bool {
	if _, known := nativeKinds[k.Kind]; !known || k.Size < nativeLeast || k.comm.Reproducible || k.Op.User != nil {
		return false
	}
	if _, known := nativeOps[k.Op.Builtin]; !known && k.Op.Builtin != 0 {
		return false
	}
	_, ok := nativeType(k.Type, k.Op.Builtin)
	// The libraries count in 32 bits, and inside their algorithms often in bytes.
	if k.Kind == Allgather || k.Kind == Alltoall {
		return ok && k.Size <= math.MaxInt32/k.comm.Group.Size()
	}
	return ok && k.Size <= math.MaxInt32
}

// planInLibrary plans a call that the library may take, and reports whether this is one.
func (p planner) planInLibrary(k *call) bool {
	if !p.comm.onLibrary() || !fitsLibrary(k) {
		return false
	}
	p.rehearse()
	at := len(p.steps)
	p.add(step{action: doTask, task: runInLibrary, a: p.in, b: p.out})
	p.run(p.stage, p.kind, p.in, p.out)
	p.steps[at].count = len(p.steps) - at - 1
	return true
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

// runInLibrary skips the step's count of steps, which are our own algorithm, unless some rank cannot use the library.
func runInLibrary(k *call, s *step, _ int) {
	admitted := nativeCalls.Add(1) <= maxNativeCalls
	defer nativeCalls.Add(-1)
	call, ok := k.describe(k.buffer(&s.a), k.buffer(&s.b))
	// A native call cannot be interrupted, so it is not for one that has a context.
	ballot := byte(voteYes)
	if !ok || !admitted || k.cancel != nil || !k.comm.native.hasRoom() {
		ballot = 0
	} else if k.Kind == Allreduce || k.Kind == Allgather { // MPI wants these in place at all ranks or none
		if ballot = voteApart; call.InPlace {
			ballot = voteInPlace
		}
	}
	if !k.vote(ballot) {
		return
	}
	k.steps = k.steps[s.count:]
	if lease := k.collectiveLease(); lease != nil {
		if err := lease.Collective(&call); err != nil {
			// The others may wait in the library for this rank, and only the job's end gets them out.
			k.err = fmt.Errorf("%w: %w", xdev.ErrProcFailed, err)
			k.endpoint.Process().Fail(k.err)
		}
	}
}

// describe puts the call in the library's terms, if this rank's buffers allow.
func (k *call) describe(send, recv xdev.Buffer) (call libmpi.Call, ok bool) {
	name, _ := nativeType(k.Type, k.Op.Builtin)
	each := libmpi.Side{Elements: libmpi.Elements{Count: k.Size / k.Type.Size(), Type: libmpi.NamedType(name)}}
	call = libmpi.Call{
		Kind: nativeKinds[k.Kind], Op: libmpi.NamedOp(nativeOps[k.Op.Builtin]), Send: each, Recv: each,
		InPlace: raw.Meet(send.Data, recv.Data) && k.InPlace, Root: k.Root,
	}
	call.Send.Data, call.Recv.Data = send.Data, recv.Data
	switch k.Kind {
	case Reduce:
		if call.InPlace && k.Root != 0 { // on which MPICH 4.0 crashes
			call.Send.Data, call.InPlace = k.taskScratch(forCopies, send.Len), false
			copy(call.Send.Data, send.Data)
		}
	case Exscan:
		if k.rank == 0 { // whose buffer the library may scribble on
			call.Recv.Data, call.InPlace = k.taskScratch(forCopies, k.Size), false
		}
	case ReduceScatter:
		// In place, the library would spoil the rest of the slice.
		if call.InPlace || k.Varying && slices.Min(k.parts.Sends.Counts) != slices.Max(k.parts.Sends.Counts) {
			return call, false
		}
		call.Recv.Count /= k.comm.Group.Size()
	default:
	}
	return call, send.Layout == nil && recv.Layout == nil
}
