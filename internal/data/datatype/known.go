package datatype

import (
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
)

// knownTypes holds the signatures of the element types in use, so that a call finds its own in a few
// instructions. An entry belongs for good to the first type that hashes to it.
var knownTypes [1024]struct{ key, signature race.Counter }

// typeKey returns the address of the descriptor of *T, which is the first word of an interface. It is only compared.
func typeKey[T any]() uintptr {
	var p any = (*T)(nil)
	return *(*uintptr)(unsafe.Pointer(&p))
}

// KnownType returns the signature of T, or 0 if TypeOf has to be asked.
func KnownType[T any]() Type {
	key := typeKey[T]()
	if known := &knownTypes[key/32%uintptr(len(knownTypes))]; known.key.Load() == int64(key) {
		return Type(known.signature.Load())
	}
	return 0
}

// TypeOf returns the signature of T. It fails with ErrType if T holds pointers,
// has size zero, or is 4 GiB or larger.
func TypeOf[T any]() (Type, error) {
	if typ := KnownType[T](); typ != 0 {
		return typ, nil
	}
	l, err := Of[T]()
	key := typeKey[T]()
	if known := &knownTypes[key/32%uintptr(len(knownTypes))]; err == nil && known.key.Load() == 0 && known.key.CompareAndSwap(0, int64(key)) {
		known.signature.Store(int64(l.elem))
	}
	return l.elem, err
}
