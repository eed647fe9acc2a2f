package main

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			got, _, err := mpi.RecvSlice[float64](world, 0, 0)
			fmt.Println(got)
			return err
		}
		const rows, cols, j = 2, 3, 1
		matrix := []float64{0, 1, 2, 3, 4, 5}
		// The page's block.
	})
}
