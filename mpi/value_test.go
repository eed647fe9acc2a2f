package mpi_test

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/base/race"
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

func TestValueOfAnotherDefinition(t *testing.T) {
	type inner struct{ P int32 }
	type outer struct {
		In inner
		Q  int32
	}
	sent := outer{inner{1}, 2}
	onEveryDevice(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.SendValue(world, sent, 1, 0)
		}
		type inner struct{ P, Q int32 }
		type outer struct{ In inner }
		_, _, err := mpi.RecvValue[outer](world, 0, 0)
		return wantError("a struct that ends elsewhere", err, mpi.ErrType)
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
	swapped, alltoallErr := mpi.AlltoallValue(c, all)
	return errors.Join(wantValue("alltoall", alltoallErr, swapped, slices.Repeat([]*valueTree{mine}, c.Size())),
		wantValue("bcast", bcastErr, []any{shared, shared == mine}, []any{all[root], false}),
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
		_, err = mpi.AlltoallValue(world, values[:3-rank/2])
		expect("alltoall", err, true, []error{mpi.ErrType, mpi.ErrType, mpi.ErrCount}[rank], []string{"cycle", "cycle", "2 values for 3 ranks"}[rank])
		keep := func(acc, _ *valueTree) *valueTree { return acc }
		_, err = mpi.ReduceValue(world, values[rank], keep, 0)
		expect("reduce", err, rank != 2, mpi.ErrType, "cycle")
		_, err = mpi.AllreduceValue(world, values[rank], keep)
		expect("allreduce", err, true, mpi.ErrType, "cycle")
		_, err = mpi.AllreduceValue(world, values[0], func(_, _ *valueTree) *valueTree { return cyclicTree() })
		expect("a result with a cycle", err, true, mpi.ErrType, "cycle")
		_, err = mpi.AllreduceValue(world, 0, nil)
		expect("no merge", err, true, mpi.ErrArg, "nil")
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
		names, reduceErr := mpi.AllreduceValue(c, fmt.Sprint(world.Rank()), func(acc, next string) string { return acc + next })
		return errors.Join(wantValue("allreduce", reduceErr, names, []string{"234", "01"}[side]), wantValue("bcast", bcastErr, shared, wantShared), wantValue("gather", gatherErr, gathered, wantGathered),
			wantValue("scatter", scatterErr, scattered, wantScattered), wantValue("allgather", err, others, treesOf(3-side)))
	})
}

func TestReduceValueKeepsRankOrder(t *testing.T) {
	for _, np := range []int{1, 7} {
		onRanks(t, np, func(c *mpi.Comm) {
			mine := []int{c.Rank()}
			join := func(acc, next []int) []int {
				all := slices.Concat(acc, next)
				acc[0], next[0] = untouched, untouched
				return all
			}
			expectAll(valueOf(mpi.AllreduceValue(c, mine, join)), series(0, np)...)
			for root := range np {
				if got := valueOf(mpi.ReduceValue(c, mine, join, root)); root == c.Rank() {
					expectAll(got, series(0, np)...)
				} else {
					expectAll(got)
				}
			}
			expectAll(mine, c.Rank())
		})
	}
}

func TestBcastValueOfMuchDataAllocatesItOnceOnEachRank(t *testing.T) {
	const np, size = 2, 16 << 20
	type model struct {
		Name    string
		Weights []float64
	}
	sent := model{"odd", make([]float64, size/8)}
	sent.Weights[size/8-1] = 1
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	noError(runJob(mpi.Config{NP: np}, checked(func(c *mpi.Comm) {
		got := valueOf(mpi.BcastValue(c, sent, 0))
		expect(got.Weights[size/8-1], 1)
		expect(&got.Weights[0] == &sent.Weights[0], false)
	})))
	runtime.ReadMemStats(&after)
	// Under the race detector, growing a slice allocates twice.
	if n := after.TotalAlloc - before.TotalAlloc; n > np*size*5/4 && !race.Enabled {
		t.Errorf("%d ranks allocated %d bytes for a value of %d", np, n, size)
	}
}

// BenchmarkValue times a message from one rank to another and back, as a value and in the ways that it is compared with.
func BenchmarkValue(b *testing.B) {
	type task struct {
		ID     int
		Name   string
		Weight float64
		Tags   []string
	}
	type weights struct{ Data []float32 }
	// A way makes a rank's send and receive.
	type way func(c *mpi.Comm, peer int) (send, receive func())
	large, small := make([]float32, 4<<20), task{7, "seven", 0.5, []string{"a", "b"}}
	for i := range large {
		large[i] = float32(i)
	}
	for name, way := range inOrder(map[string]way{
		"large/Recv": func(c *mpi.Comm, peer int) (send, receive func()) {
			in := make([]float32, len(large))
			return func() { noError(mpi.Send(c, large, peer, 0)) }, func() { valueOf(mpi.Recv(c, in, peer, 0)) }
		},
		"large/RecvSlice": func(c *mpi.Comm, peer int) (send, receive func()) {
			return func() { noError(mpi.Send(c, large, peer, 0)) }, func() { noError(errorOf2(mpi.RecvSlice[float32](c, peer, 0))) }
		},
		"large/Give": func(c *mpi.Comm, peer int) (send, receive func()) {
			held := large[:len(large)*(1-c.Rank())]
			return func() { noError(mpi.Give(c, held, peer, 0)) }, func() {
				var err error
				held, _, err = mpi.RecvSlice[float32](c, peer, 0)
				noError(err)
			}
		},
		"large/value": func(c *mpi.Comm, peer int) (send, receive func()) {
			return func() { noError(mpi.SendValue(c, weights{large}, peer, 0)) }, func() { noError(errorOf2(mpi.RecvValue[weights](c, peer, 0))) }
		},
		"small/gob": func(c *mpi.Comm, peer int) (send, receive func()) {
			var out, in bytes.Buffer
			encoder, decoder, room := gob.NewEncoder(&out), gob.NewDecoder(&in), make([]byte, 1<<10)
			return func() {
					out.Reset()
					noError(errors.Join(encoder.Encode(small), mpi.Send(c, out.Bytes(), peer, 0)))
				}, func() {
					in.Write(room[:valueOf(mpi.Recv(c, room, peer, 0)).Count])
					noError(decoder.Decode(new(task)))
				}
		},
		"small/value": func(c *mpi.Comm, peer int) (send, receive func()) {
			return func() { noError(mpi.SendValue(c, small, peer, 0)) }, func() { noError(errorOf2(mpi.RecvValue[task](c, peer, 0))) }
		},
	}) {
		b.Run(name, func(b *testing.B) {
			noError(runJob(mpi.Config{NP: 2}, checked(func(c *mpi.Comm) {
				first, second := way(c, 1-c.Rank())
				if c.Rank() == 1 {
					first, second = second, first
				}
				for range b.N {
					first()
					second()
				}
			})))
		})
	}
}
