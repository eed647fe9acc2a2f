package main

import (
	"fmt"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			return nil
		}
		ids, matrix, rest := []int{7, 8}, []float64{0, 1, 2, 3, 4, 5}, make([]float64, 2)
		column, _ := mpi.TypeVector(2, 1, 3, mpi.TypeOf[float64]())
		// The page's block.
		if err == nil {
			_, err = mpi.Unpack(data, rest)
		}
		fmt.Println(ids, rest)
		return err
	})
}
