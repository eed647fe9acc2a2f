package mpi_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mpjgo/mpj/mpi"
)

func ExampleTypeVector() {
	column, err := mpi.TypeVector(2, 1, 3, mpi.TypeOf[float64]())
	if err != nil {
		log.Fatal(err)
	}
	err = mpi.Run(context.Background(), mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			matrix := []float64{
				1, 2, 3,
				4, 5, 6,
			}
			return mpi.Send(world, matrix[1:], 1, 0, mpi.As(column, 1))
		}
		got, _, err := mpi.RecvSlice[float64](world, 0, 0)
		fmt.Println(got)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [2 5]
}

func ExampleGatherValue() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		report := map[string]int{"square": world.Rank() * world.Rank()}
		reports, err := mpi.GatherValue(world, report, 0)
		if world.Rank() == 0 {
			fmt.Println(reports)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [map[square:0] map[square:1] map[square:4]]
}
