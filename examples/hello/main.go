// Hello passes each rank's number to the next rank round a ring, and greets.
//
//	mpjrun -np 4 ./examples/hello
package main

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

func main() { mpi.Main(hello) }

func hello(world *mpi.Comm) error {
	rank, size := world.Rank(), world.Size()
	next, previous := (rank+1)%size, (rank+size-1)%size

	// If every rank called Send and then Recv, all could wait for each other.
	heard := make([]int, 1)
	if _, err := mpi.Sendrecv(world, []int{rank}, next, 0, heard, previous, 0); err != nil {
		return err
	}
	if heard[0] != previous {
		return fmt.Errorf("rank %d introduced itself as %d", previous, heard[0])
	}
	_, err := fmt.Fprintf(world.Stdout(), "hello from rank %d of %d, who heard from rank %d\n", rank, size, heard[0])
	return err
}
