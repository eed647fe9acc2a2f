package mpi_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

type valueTree struct {
	Name     string
	Children []*valueTree
}

// treeOf returns a value whose length differs from rank to rank.
func treeOf(rank int) *valueTree {
	return &valueTree{fmt.Sprint(rank), []*valueTree{{Name: strings.Repeat("x", 1+rank*rank*9000)}}}
}

func treesOf(n int) (trees []*valueTree) {
	for rank := range n {
		trees = append(trees, treeOf(rank))
	}
	return trees
}

func wantValue[T any](what string, err error, got, want T) error {
	if err == nil && !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

func TestValuePointToPoint(t *testing.T) {
	large := map[int]string{1: strings.Repeat("y", 1<<20)}
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			err := world.Barrier()
			tree := treeOf(1)
			request := mpi.IsendValue(world, tree, 1, 3)
			tree.Name = "changed"
			return errors.Join(err, mpi.WaitAll(request), mpi.SendValue(world, large, 1, 3), mpi.SendValue(world, "last", 1, 3))
		}
		cancelled := mpi.IrecvValue[int](world, 0, 3)
		cancelled.Request().Cancel()
		_, _, cancelErr := cancelled.Wait()
		first, second := mpi.IrecvValue[*valueTree](world, mpi.AnySource, mpi.AnyTag), mpi.IrecvValue[map[int]string](world, 0, 3)
		barrierErr := world.Barrier()
		last, _, lastErr := mpi.RecvValue[string](world, 0, 3)
		<-second.Request().Done()
		table, _, tableErr := second.Wait()
		tree, status, err := first.Wait()
		again, _, _ := first.Wait()
		nothing, null, nullErr := mpi.RecvValue[string](world, mpi.ProcNull, 0)
		return errors.Join(barrierErr, wantError("cancelled", cancelErr, mpi.ErrCancelled),
			wantValue("tree", err, []any{tree, status, again == tree}, []any{treeOf(1), mpi.Status{Source: 0, Tag: 3, Count: 1}, true}),
			wantValue("map", tableErr, table, large), wantValue("string", lastErr, last, "last"),
			wantValue("ProcNull", nullErr, []any{nothing, null.Source, null.Count}, []any{"", mpi.ProcNull, 0}))
	})
}

func TestValueErrors(t *testing.T) {
	type secret struct{ Public, hidden int }
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return errors.Join(
				wantError("unexported", mpi.SendValue(world, secret{1, 2}, 1, 0), mpi.ErrType),
				wantError("cycle", mpi.WaitAll(mpi.IsendValue(world, cyclicTree(), 1, 0)), mpi.ErrType),
				mpi.SendValue(world, int32(1), 1, 0), mpi.Send(world, []int{1}, 1, 0), mpi.Send(world, []int{}, 1, 0),
				mpi.SendValue(world, []byte{1}, 1, 0), mpi.SendValue(world, 7, 1, 0))
		}
		_, _, unexported := mpi.RecvValue[secret](world, 0, 0) // consumes nothing
		_, _, wider := mpi.IrecvValue[int64](world, 0, 0).Wait()
		_, _, slice := mpi.RecvValue[[]int](world, 0, 0)
		_, _, empty := mpi.RecvValue[[]int](world, 0, 0)
		_, _, asBytes := mpi.RecvSlice[byte](world, 0, 0)
		got, _, err := mpi.RecvValue[int](world, 0, 0)
		errs := []error{wantValue("afterwards", err, got, 7)}
		for i, err := range []error{unexported, wider, slice, empty, asBytes} {
			errs = append(errs, wantError(fmt.Sprint("receive ", i), err, mpi.ErrType))
		}
		return errors.Join(errs...)
	})
}

func cyclicTree() *valueTree {
	tree := new(valueTree)
	tree.Children = []*valueTree{tree}
	return tree
}

func checkValueCollectives(c *mpi.Comm) error {
	rank, root, all := c.Rank(), c.Size()-1, treesOf(c.Size())
	var atRoot []*valueTree
	if rank == root {
		atRoot = all
	}
	mine := treeOf(rank)
	shared, bcastErr := mpi.BcastValue(c, mine, root)
	gathered, gatherErr := mpi.GatherValue(c, mine, root)
	scattered, scatterErr := mpi.ScatterValue(c, atRoot, root)
	everyone, err := mpi.AllgatherValue(c, mine)
	return errors.Join(wantValue("bcast", bcastErr, []any{shared, shared == mine}, []any{all[root], false}),
		wantValue("gather", gatherErr, gathered, atRoot), wantValue("scatter", scatterErr, scattered, mine), wantValue("allgather", err, everyone, all))
}

func TestValueCollectives(t *testing.T) {
	for _, np := range []int{1, 2, 5} {
		onEveryDevice(t, np, checkValueCollectives)
	}
}

func TestValueFailureHangsNobody(t *testing.T) {
	onEveryDevice(t, 3, func(world *mpi.Comm) error {
		rank, values := world.Rank(), []*valueTree{treeOf(0), cyclicTree(), treeOf(2)}
		var errs []error
		expect := func(what string, err error, fails bool, want error, text string) {
			if !fails {
				errs = append(errs, err)
			} else if !errors.Is(err, want) || !strings.Contains(err.Error(), text) {
				errs = append(errs, errors.Join(fmt.Errorf("%s: want %q with %q", what, want.Error(), text), err))
			}
		}
		_, err := mpi.BcastValue(world, values[rank], 1)
		expect("bcast", err, true, mpi.ErrType, "cycle")
		_, err = mpi.BcastValue(world, values[rank], 0)
		expect("bcast of a sound value", err, false, nil, "")
		_, err = mpi.GatherValue(world, values[rank], 0)
		expect("gather", err, rank != 2, mpi.ErrType, "cycle")
		_, err = mpi.ScatterValue(world, values, 0)
		expect("scatter", err, rank != 2, mpi.ErrType, "cycle")
		_, err = mpi.ScatterValue(world, values[:1], 0)
		expect("too few", err, true, []error{mpi.ErrCount, mpi.ErrType, mpi.ErrType}[rank], "1 values for 3 ranks")
		_, err = mpi.AllgatherValue(world, values[rank])
		expect("allgather", err, true, mpi.ErrType, "rank 1")
		if rank == 2 {
			_, err = mpi.BcastValue(world, 0, 0)
		} else {
			_, err = mpi.BcastValue(world, "text", 0)
		}
		expect("another type", err, rank == 2, mpi.ErrType, "string, not int")
		_, err = mpi.GatherValue(world, 0, 3)
		expect("no such root", err, true, mpi.ErrRank, "root")
		return errors.Join(append(errs, checkValueCollectives(world))...)
	})
}

func TestValuesAcrossAnIntercommunicator(t *testing.T) {
	onEveryDevice(t, 5, func(world *mpi.Comm) error {
		side := min(world.Rank()/2, 1) // groups of 2 and 3
		local, err := world.Split(side, 0)
		if err != nil {
			return err
		}
		c, err := local.IntercommCreate(0, world, 2-2*side, 0)
		if err != nil {
			return err
		}
		mine, root := treeOf(c.Rank()), 1
		wantShared, wantScattered, wantGathered := treeOf(1), mine, []*valueTree(nil)
		if side == 0 && c.Rank() == 1 {
			root, wantScattered, wantGathered = mpi.Root, nil, treesOf(3)
		} else if side == 0 {
			root, wantShared, wantScattered = mpi.ProcNull, nil, nil
		}
		shared, bcastErr := mpi.BcastValue(c, mine, root)
		gathered, gatherErr := mpi.GatherValue(c, mine, root)
		scattered, scatterErr := mpi.ScatterValue(c, treesOf(3), root)
		others, err := mpi.AllgatherValue(c, mine)
		return errors.Join(wantValue("bcast", bcastErr, shared, wantShared), wantValue("gather", gatherErr, gathered, wantGathered),
			wantValue("scatter", scatterErr, scattered, wantScattered), wantValue("allgather", err, others, treesOf(3-side)))
	})
}
