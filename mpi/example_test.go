package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

func Example() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 4}, func(world *mpi.Comm) error {
		total, err := mpi.AllreduceOne(world, world.Rank(), mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println(total)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 6
}

// Structs without pointers need no datatype.
func ExampleSend() {
	type particle struct {
		ID   int32
		Mass float64
	}
	err := mpi.Run(context.Background(), mpi.Config{NP: 2}, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []particle{{1, 0.5}, {2, 1.5}}, 1, 7)
		}
		buf := make([]particle, 10)
		status, err := mpi.Recv(world, buf, mpi.AnySource, mpi.AnyTag)
		fmt.Printf("%v %+v\n", buf[:status.Count], status)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [{1 0.5} {2 1.5}] {Source:0 Tag:7 Count:2}
}

func ExampleWaitAny() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		if me := world.Rank(); me > 0 {
			return mpi.Send(world, []int{10 * me}, 0, 0)
		}
		got := make([]int, 2)
		reqs := []*mpi.Request{mpi.Irecv(world, got[:1], 1, 0), mpi.Irecv(world, got[1:], 2, 0)}
		for {
			i, status, err := mpi.WaitAny(reqs...)
			if i == mpi.Undefined || err != nil {
				return err
			}
			fmt.Println(got[i], "from", status.Source)
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 10 from 1
	// 20 from 2
}

func ExampleGatherv() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		mine := make([]int, world.Rank()+1)
		for i := range mine {
			mine[i] = world.Rank()
		}
		if world.Rank() != 0 {
			return mpi.Gatherv(world, mine, nil, nil, 0)
		}
		all := make([]int, 6)
		err := mpi.Gatherv(world, mine, all, []int{1, 2, 3}, 0)
		fmt.Println(all)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [0 1 1 2 2 2]
}

func ExampleMinLoc() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 3}, func(world *mpi.Comm) error {
		cost := []float64{2.5, 0.5, 1}[world.Rank()]
		best, err := mpi.AllreduceOne(world, mpi.Loc[float64]{Value: cost, Index: world.Rank()}, mpi.MinLoc)
		if world.Rank() == best.Index {
			fmt.Printf("%+v\n", best)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// {Value:0.5 Index:1}
}

// An operation that does not commute is applied in the order of the ranks.
func ExampleNewOp() {
	type digits struct{ value, scale int }
	join := mpi.NewOp(func(acc, next []digits) {
		for i, n := range next {
			acc[i] = digits{acc[i].value*n.scale + n.value, acc[i].scale * n.scale}
		}
	}, false)
	err := mpi.Run(context.Background(), mpi.Config{NP: 4}, func(world *mpi.Comm) error {
		n, err := mpi.AllreduceOne(world, digits{world.Rank() + 1, 10}, join)
		if world.Rank() == 0 {
			fmt.Println(n.value)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1234
}

func ExampleComm_Split() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 6}, func(world *mpi.Comm) error {
		row, err := world.Split(world.Rank()/3, world.Rank())
		if err != nil {
			return err
		}
		members := make([]int, row.Size())
		err = mpi.Gather(row, []int{world.Rank()}, members, 0)
		if row.Rank() == 0 {
			fmt.Println(members)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0 1 2]
	// [3 4 5]
}

func ExampleComm_CartCreate() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 6}, func(world *mpi.Comm) error {
		dims := []int{0, 0}
		if err := mpi.DimsCreate(world.Size(), dims); err != nil {
			return err
		}
		grid, err := world.CartCreate(dims, []bool{true, false}, false)
		if err != nil {
			return err
		}
		around := []int{-1, -1, -1, -1} // a block stays as it is where the grid ends
		err = mpi.NeighborAllgather(grid, []int{grid.Rank()}, around)
		if grid.Rank() == 0 {
			fmt.Println(dims, around)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// [3 2] [4 2 -1 1]
}

// On an intercommunicator, each group gets the reduction over the other.
func ExampleComm_IntercommCreate() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 5}, func(world *mpi.Comm) error {
		side := world.Rank() % 2
		local, err := world.Split(side, 0)
		if err != nil {
			return err
		}
		both, err := local.IntercommCreate(0, world, 1-side, 0)
		if err != nil {
			return err
		}
		others, err := mpi.AllreduceOne(both, 1, mpi.Sum)
		if both.Rank() == 0 {
			fmt.Println("side", side, "faces", others, "ranks")
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// side 0 faces 2 ranks
	// side 1 faces 3 ranks
}

func ExampleComm_WithContext() {
	err := mpi.Run(context.Background(), mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(world.WithContext(ctx), make([]int, 1), mpi.AnySource, mpi.AnyTag)
		fmt.Println(errors.Is(err, context.DeadlineExceeded))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// true
}

func ExampleKeyval() {
	depth := &mpi.Keyval[int]{
		Copy: func(_ *mpi.Comm, d int) (int, bool, error) { return d + 1, true, nil },
	}
	err := mpi.Run(context.Background(), mpi.Config{NP: 1}, func(world *mpi.Comm) error {
		if err := mpi.SetAttr(world, depth, 0); err != nil {
			return err
		}
		dup, err := world.Dup()
		fmt.Println(mpi.GetAttr(dup, depth))
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 true
}
