//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"math"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/half"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// This file says which calls the native library can take, and puts them in its terms. native_call.go runs them.

// nativeLeast is the size in bytes up to which the vote alone takes about as long as our whole call.
const nativeLeast = 8 << 10

var nativeKinds = map[Kind]int{
	Bcast: libmpi.Bcast, Reduce: libmpi.Reduce, Allreduce: libmpi.Allreduce, ReduceScatter: libmpi.ReduceScatter,
	Scan: libmpi.Scan, Exscan: libmpi.Exscan, Allgather: libmpi.Allgather, Alltoall: libmpi.Alltoall,
}

// nativeType returns the library's type for t, if it reduces it by op as our kernels do.
func nativeType(t datatype.Type, op kernel.Op) (int, bool) {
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
	if half.Is(t.Kind()) {
		return libmpi.Uint16, op == 0
	}
	return libmpi.Byte, t.Kind() == reflect.Bool && op == 0
}

func (c *Comm) onLibrary() bool { return libmpi.Serving(c.Endpoint.Process()) }

func fitsLibrary(k *call) bool {
	if _, known := nativeKinds[k.Kind]; !known || k.Size <= nativeLeast || k.comm.Reproducible || k.Op.User != nil {
		return false
	}
	if slices.Contains([]kernel.Op{kernel.LAnd, kernel.LOr, kernel.LXor, kernel.MinLoc, kernel.MaxLoc, kernel.Avg}, k.Op.Builtin) {
		return false
	}
	if k.Varying && (k.Kind != ReduceScatter || slices.Min(k.blockArgs.Sends.Counts) != slices.Max(k.blockArgs.Sends.Counts)) {
		return false
	}
	_, ok := nativeType(k.Type, k.Op.Builtin)
	// The libraries count in 32 bits, and inside their algorithms often in bytes.
	if k.Kind == Allgather || k.Kind == Alltoall {
		return ok && k.Size <= math.MaxInt32/k.comm.Group.Size()
	}
	return ok && k.Size <= math.MaxInt32
}

// describe puts the call in the library's terms, and reports whether this rank's buffers allow that.
func (k *call) describe(send, recv xdev.Buffer) bool {
	name, _ := nativeType(k.Type, k.Op.Builtin)
	each := libmpi.Side{Elements: libmpi.Elements{Count: k.Size / k.Type.Size(), Type: libmpi.NamedType(name)}}
	call := &k.arguments
	*call = libmpi.Call{
		Kind: nativeKinds[k.Kind], Op: libmpi.Builtin(k.Op.Builtin), Send: each, Recv: each,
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
		if call.InPlace { // the library would spoil the rest of the slice
			return false
		}
		call.Recv.Count /= k.comm.Group.Size()
	default:
	}
	return send.Layout == nil && recv.Layout == nil
}
