// Package datatype holds MPI's datatypes.
//
// A [Layout] is a tree. Its leaves are primitives and padding, and every other
// layout is a list of pieces, each some instances of a smaller one. Go's arrays
// and structs (gotype.go) and MPI's constructors (construct.go) build the same
// tree, and all else follows from it:
//
//   - from its primitives: the [Type] that travels with a message, [Check], and external32;
//   - from its offsets, which are compiled into loops (node.go): [Copy], the [FileMap], and the tests for overlap;
//   - from the lists that it keeps: its [Contents].
//
// mpi.Datatype is *Layout, so programs see its methods. What only this module needs is best made a function.
package datatype

import "errors"

var (
	// ErrType reports a type that cannot be sent, or two types that differ.
	ErrType = errors.New("type mismatch")
	// ErrCount reports a count, size or offset that is negative or does not fit.
	ErrCount = errors.New("invalid count")
)
