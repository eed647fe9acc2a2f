package main

import (
	"fmt"
	"unsafe"

	"github.com/mpjgo/mpj/mpi"
)

type Particle struct {
	ID   int32
	Mass float64
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			got, _, err := mpi.RecvSlice[float64](world, 0, 0)
			fmt.Println(got)
			return err
		}
		particles := []Particle{{1, 0.5}, {2, 1.5}}
		// The page's block.
		return err
	})
}
