// Package npy saves an array that is spread over the ranks as one file that
// numpy.load reads, and loads such a file on any number of ranks.
//
//	rows := npy.Block{Shape: []int{n, n}, Start: []int{first, 0}, Count: []int{mine, n}}
//	err := npy.Save(world, "field.npy", local, rows)
//
// Elements are Go's booleans and numbers, [mpi.Float16], and structs, which are a structured
// array's records. Their fields may be arrays and structs too, and a tag such as `npy:"x"` renames
// one. A rank's block is row-major. Every call is collective, and fails at all ranks or at none.
//
// A file whose type does not convert is [mpi.ErrType], and another shape [mpi.ErrCount].
// One that is cut short matches io.ErrUnexpectedEOF.
package npy
