package mpi

import "github.com/mpjgo/mpj/internal/data/datatype"

// TypeOf returns the datatype of one T, from which the others are built. If T
// cannot be an element type, whatever uses the result fails with [ErrType].
//
// A datatype needs no commit and no free, and ranks may share it. Its methods
// Size, Extent, Bounds, TrueExtent and TrueBounds give bytes.
func TypeOf[T any]() Datatype {
	t, _ := datatype.Of[T]() // t carries the error
	return t
}

// TypeContiguous returns count instances of old, one extent apart.
func TypeContiguous(count int, old Datatype) (Datatype, error) {
	t, err := datatype.Contiguous(count, old)
	return t, failLocal("TypeContiguous", err)
}

// TypeVector returns count blocks of blockLen instances of old. The blocks start
// stride extents of old apart.
func TypeVector(count, blockLen, stride int, old Datatype) (Datatype, error) {
	t, err := datatype.Vector(count, blockLen, stride, old)
	return t, failLocal("TypeVector", err)
}

// TypeCreateHvector is [TypeVector] with the stride in bytes.
func TypeCreateHvector(count, blockLen, stride int, old Datatype) (Datatype, error) {
	t, err := datatype.Hvector(count, blockLen, stride, old)
	return t, failLocal("TypeCreateHvector", err)
}

// TypeIndexed returns blocks of blockLens[i] instances of old, which start
// displs[i] extents of old into the slice.
func TypeIndexed(blockLens, displs []int, old Datatype) (Datatype, error) {
	t, err := datatype.Indexed(blockLens, displs, old)
	return t, failLocal("TypeIndexed", err)
}

// TypeCreateHindexed is [TypeIndexed] with the displacements in bytes.
func TypeCreateHindexed(blockLens, displs []int, old Datatype) (Datatype, error) {
	t, err := datatype.Hindexed(blockLens, displs, old)
	return t, failLocal("TypeCreateHindexed", err)
}

// TypeCreateIndexedBlock is [TypeIndexed] with one length for all blocks.
func TypeCreateIndexedBlock(blockLen int, displs []int, old Datatype) (Datatype, error) {
	t, err := datatype.IndexedBlock(blockLen, displs, old)
	return t, failLocal("TypeCreateIndexedBlock", err)
}

// TypeCreateHindexedBlock is [TypeCreateIndexedBlock] with the displacements in bytes.
func TypeCreateHindexedBlock(blockLen int, displs []int, old Datatype) (Datatype, error) {
	t, err := datatype.HindexedBlock(blockLen, displs, old)
	return t, failLocal("TypeCreateHindexedBlock", err)
}

// TypeCreateStruct returns blocks of blockLens[i] instances of types[i], which
// start displs[i] bytes into the slice. It is for choosing fields: a whole struct
// without pointers can be sent as it is.
func TypeCreateStruct(blockLens, displs []int, types []Datatype) (Datatype, error) {
	t, err := datatype.Struct(blockLens, displs, types)
	return t, failLocal("TypeCreateStruct", err)
}

// TypeCreateSubarray returns the box with the given starts and subsizes in an
// array of old with the given sizes. The last dimension varies fastest, as with
// MPI_ORDER_C. The extent is that of the whole array.
// [TypeCreateSubarrayOrder] takes either order.
func TypeCreateSubarray(sizes, subsizes, starts []int, old Datatype) (Datatype, error) {
	t, err := datatype.Subarray(sizes, subsizes, starts, old)
	return t, failLocal("TypeCreateSubarray", err)
}

// TypeCreateResized returns old with another lower bound and extent, in bytes.
// That changes where the next instance starts, and not the data.
func TypeCreateResized(old Datatype, lower, extent int) (Datatype, error) {
	t, err := datatype.Resized(old, lower, extent)
	return t, failLocal("TypeCreateResized", err)
}

// failLocal names a call that has no communicator in err, which may be nil.
func failLocal(call string, err error) error { return (*Comm)(nil).fail(call, err) }
