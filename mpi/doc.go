// Package mpi is MPI for Go: typed messages and collectives between ranks that
// are goroutines, processes or machines.
//
//	func main() {
//		mpi.Main(func(world *mpi.Comm) error { // runs once per rank
//			total, err := mpi.AllreduceOne(world, world.Rank(), mpi.Sum)
//			fmt.Fprintln(world.Stdout(), total)
//			return err
//		})
//	}
//
// Start it with mpjrun. Calls have MPI's names and the semantics of MPI 4.1.
//
// # Buffers
//
// A slice carries its count and type. Its elements may be of any type without
// pointers, structs included; other data goes through [SendValue]. Sender and
// receiver must use types whose primitives have the same kinds and offsets.
// An [Option] selects part of a slice with a [Datatype].
//
// A call is in place if it gets the same slice to send and to receive or, for a
// gather or scatter, if the smaller slice is exactly this rank's block of the
// larger. Any other overlap is [ErrBuffer]. A buffer that only the root uses may
// be nil elsewhere. No call returns while another rank can still touch its buffers.
//
// # Goroutines
//
// Any goroutine of a rank may make any call, but a communicator runs one
// blocking collective at a time. Ranks in one process share package-level
// variables, so a rank's state belongs inside its body. Under [Main], mpjrun
// gives each rank a process if the program may write such a variable.
package mpi
