package mpi

import (
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/data/datatype"
)

// knownTypes holds the signatures of the element types in use, so that a call finds its own in a few
// instructions. An entry belongs for good to the first type that hashes to it.
var knownTypes [1024]struct{ key, signature race.Counter }

// typeKey returns the address of the descriptor of *T, which is the first word of an interface. It is only compared.
func typeKey[T any]() uintptr {
	var p any = (*T)(nil)
	return *(*uintptr)(unsafe.Pointer(&p))
}

// knownType returns the signature of T, or 0 if typeOf has to be asked.
func knownType[T any]() datatype.Type {
	key := typeKey[T]()
	if known := &knownTypes[key/32%uintptr(len(knownTypes))]; known.key.Load() == int64(key) {
		return datatype.Type(known.signature.Load())
	}
	return 0
}

// typeOf is datatype.TypeOf.
func typeOf[T any]() (datatype.Type, error) {
	if typ := knownType[T](); typ != 0 {
		return typ, nil
	}
	typ, err := datatype.TypeOf[T]()
	key := typeKey[T]()
	if known := &knownTypes[key/32%uintptr(len(knownTypes))]; err == nil && known.key.Load() == 0 && known.key.CompareAndSwap(0, int64(key)) {
		known.signature.Store(int64(typ))
	}
	return typ, err
}
