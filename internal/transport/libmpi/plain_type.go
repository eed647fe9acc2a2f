//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "plain.h"
import "C"

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/mpjgo/mpj/internal/data/kernel"
)

// The files named plain bind the calls of a rank that does just what a C rank would.

// A Datatype is an MPI_Datatype.
type Datatype uintptr

// An Op is an MPI_Op.
type Op uintptr

// More types, named as in MPI.
const (
	Bool      = C.MPJ_BOOL
	Packed    = C.MPJ_PACKED
	FloatInt  = C.MPJ_FLOAT_INT
	DoubleInt = C.MPJ_DOUBLE_INT
	ShortInt  = C.MPJ_SHORT_INT
	TwoInt    = C.MPJ_2INT
	LongInt   = C.MPJ_LONG_INT
)

// NamedType returns the library's datatype for a constant such as Float64.
func NamedType(name int) Datatype { return namedTypes[name] }

var builtins = [...]C.int{
	kernel.Sum: C.MPJ_SUM, kernel.Prod: C.MPJ_PROD, kernel.Min: C.MPJ_MIN, kernel.Max: C.MPJ_MAX,
	kernel.LAnd: C.MPJ_LAND, kernel.LOr: C.MPJ_LOR, kernel.LXor: C.MPJ_LXOR,
	kernel.BAnd: C.MPJ_BAND, kernel.BOr: C.MPJ_BOR, kernel.BXor: C.MPJ_BXOR,
	kernel.MinLoc: C.MPJ_MINLOC, kernel.MaxLoc: C.MPJ_MAXLOC,
}

// The handles of the library's own types and operations, which initialize looks up.
var (
	namedTypes [LongInt + 1]Datatype
	namedOps   [len(builtins)]Op
)

func lookUpNames() {
	for name := range namedTypes {
		namedTypes[name] = Datatype(C.mpj_named_type(C.int(name)))
	}
	for op, name := range builtins {
		namedOps[op] = Op(C.mpj_named_op(name))
	}
}

// Builtin returns the library's counterpart of an operation.
func Builtin(op kernel.Op) Op { return namedOps[op] }

// A Block is some elements of a buffer.
type Block C.mpj_block

// NewBlock returns count elements, which fits 31 bits, from at on. That is in bytes if
// the blocks of its list may differ in their types, and otherwise in elements.
func NewBlock(count, at int, t Datatype) Block {
	return Block{count: C.int(count), at: C.int64_t(at), _type: C.mpj_handle(t)}
}

func first(blocks []Block) *C.mpj_block { return (*C.mpj_block)(unsafe.SliceData(blocks)) }

// NewStruct returns a committed datatype that has these blocks in each extent bytes.
func NewStruct(blocks []Block, extent int) (Datatype, error) {
	var made C.mpj_handle
	code := C.mpj_struct_type(first(blocks), C.int(len(blocks)), C.int64_t(extent), &made)
	return Datatype(made), classify("MPI_Type_create_struct", code)
}

// Free frees a datatype of NewStruct's.
func (t Datatype) Free() { C.mpj_free_type(C.mpj_handle(t)) }

// MaxUserOps is how many operations of NewOp's can exist at once.
const MaxUserOps = C.MPJ_USER_OPS

var userOps struct {
	sync.Mutex // guards combine
	combine    [MaxUserOps]func(in, inout []byte, size int)
}

// NewOp returns an operation that calls combine, which must not panic, to set inout = in ∘ inout.
// Those hold size bytes of elements, less any padding at the end of the last.
func NewOp(combine func(in, inout []byte, size int), commutative bool) (op Op, free func(), err error) {
	userOps.Lock()
	slot := 0
	for slot < MaxUserOps && userOps.combine[slot] != nil {
		slot++
	}
	if slot == MaxUserOps {
		userOps.Unlock()
		return 0, nil, fmt.Errorf("%d reductions with operations of the program's own are under way; wait for one", MaxUserOps)
	}
	userOps.combine[slot] = combine
	userOps.Unlock()
	release := func() {
		userOps.Lock()
		userOps.combine[slot] = nil
		userOps.Unlock()
	}
	var made C.mpj_handle
	if err := classify("MPI_Op_create", C.mpj_user_op(C.int(slot), flag(commutative), &made)); err != nil {
		release()
		return 0, nil, err
	}
	return Op(made), func() {
		C.mpj_free_op(made)
		release()
	}, nil
}

//export mpjCombine
func mpjCombine(slot C.int, in, inout unsafe.Pointer, size, used C.int64_t) {
	userOps.Lock()
	combine := userOps.combine[slot]
	userOps.Unlock()
	combine(unsafe.Slice((*byte)(in), used), unsafe.Slice((*byte)(inout), used), int(size))
}

func flag(set bool) C.int {
	if set {
		return 1
	}
	return 0
}
