//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpi"
)

const (
	// large is a number of 8-byte elements from which the first collectives of a sort go to the library.
	large = 8 << 10
	// libraryTurns is how many do.
	libraryTurns = 8
)

func run(t *testing.T, np int, body func(*mpi.Comm) error) {
	t.Helper()
	if err := mpi.Run(t.Context(), mpi.Config{NP: np, Device: "nativedev"}, body); err != nil {
		t.Fatal(err)
	}
}

// leases returns an error unless this process has that many native communicators.
func leases(want int) error {
	if got := libmpi.Started().Leases(); got != want {
		return fmt.Errorf("%d native communicators, want %d", got, want)
	}
	return nil
}

func wait(r *mpi.Request) error {
	_, err := r.Wait()
	return err
}

// same makes a call on a communicator that has not seen one like it, so that the library gets it. It
// compares the bits with those of the first call after the library's turn in the trial, which is ours.
func same[T any](c *mpi.Comm, what string, send []T, call func(c *mpi.Comm, send, recv []T) error) error {
	var results [2][]byte
	for turn := range libraryTurns + 1 {
		both := slices.Concat(send, send)
		if err := call(c, both[:len(send)], both[len(send):]); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		results[turn/libraryTurns] = raw.Bytes(both)
	}
	if string(results[0]) != string(results[1]) {
		return fmt.Errorf("%s of %T: the library's result is not ours", what, send)
	}
	return nil
}

func TestEveryCollectiveAgreesWithOurs(t *testing.T) {
	for _, np := range []int{2, 3} {
		run(t, np, func(world *mpi.Comm) error {
			send := make([]int64, np*large)
			for i := range send {
				send[i] = int64(i*np + world.Rank())
			}
			own := func(c *mpi.Comm, all []int64) []int64 { return all[c.Rank()*large:][:large] }
			type call = func(c *mpi.Comm, s, r []int64) error
			for _, k := range []struct {
				name   string
				leases int
				call
			}{
				{"Bcast", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Bcast(c, s, 1) }},
				{"Reduce", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Reduce(c, s, r, mpi.Sum, 1) }},
				{"Reduce in place", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Reduce(c, s, s, mpi.Sum, 1) }},
				{"Reduce in place at 0", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Reduce(c, s, s, mpi.Sum, 0) }},
				{"Allreduce", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Allreduce(c, s, r, mpi.Sum) }},
				{"Allreduce in place at one rank", 0, func(c *mpi.Comm, s, r []int64) error {
					return mpi.Allreduce(c, s, [][]int64{s, r}[min(c.Rank(), 1)], mpi.Sum)
				}},
				{"Allreduce in place", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Allreduce(c, s, s, mpi.Sum) }},
				{"Scan", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Scan(c, s, r, mpi.Sum) }},
				{"Exscan", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Exscan(c, s, r, mpi.Sum) }},
				{"Exscan in place", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Exscan(c, s, s, mpi.Sum) }},
				{"ReduceScatter", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.ReduceScatterBlock(c, s, r[:large], mpi.Sum) }},
				{"ReduceScatter in place", 0, func(c *mpi.Comm, s, _ []int64) error { return mpi.ReduceScatterBlock(c, s, s, mpi.Sum) }},
				{"Allgather", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Allgather(c, s[:large], r) }},
				{"Allgather in place", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Allgather(c, own(c, s), s) }},
				{"Alltoall", 1, func(c *mpi.Comm, s, r []int64) error { return mpi.Alltoall(c, s, r) }},
				{"Alltoall in place", 1, func(c *mpi.Comm, s, _ []int64) error { return mpi.Alltoall(c, s, s) }},
				{"Ibcast", 1, func(c *mpi.Comm, s, _ []int64) error { return wait(mpi.Ibcast(c, s, 1)) }},
				{"Ireduce in place", 1, func(c *mpi.Comm, s, _ []int64) error { return wait(mpi.Ireduce(c, s, s, mpi.Sum, 1)) }},
				{"Iallreduce", 1, func(c *mpi.Comm, s, r []int64) error { return wait(mpi.Iallreduce(c, s, r, mpi.Sum)) }},
				{"Iallreduce in place", 1, func(c *mpi.Comm, s, _ []int64) error { return wait(mpi.Iallreduce(c, s, s, mpi.Sum)) }},
				{"Iscan", 1, func(c *mpi.Comm, s, r []int64) error { return wait(mpi.Iscan(c, s, r, mpi.Sum)) }},
				{"Iexscan in place", 1, func(c *mpi.Comm, s, _ []int64) error { return wait(mpi.Iexscan(c, s, s, mpi.Sum)) }},
				{"IreduceScatter", 1, func(c *mpi.Comm, s, r []int64) error { return wait(mpi.IreduceScatterBlock(c, s, r[:large], mpi.Sum)) }},
				{"Iallgather in place", 1, func(c *mpi.Comm, s, _ []int64) error { return wait(mpi.Iallgather(c, own(c, s), s)) }},
				{"Ialltoall", 1, func(c *mpi.Comm, s, r []int64) error { return wait(mpi.Ialltoall(c, s, r)) }},
				{"a small Allreduce", 0, func(c *mpi.Comm, s, r []int64) error { return mpi.Allreduce(c, s[:9], r[:9], mpi.Sum) }},
				{"a strided Bcast", 0, func(c *mpi.Comm, s, _ []int64) error {
					if c.Rank() == 0 {
						return mpi.Bcast(c, s[:large], 0)
					}
					every2, err := mpi.TypeVector(large, 1, 2, mpi.TypeOf[int64]())
					return errors.Join(err, mpi.Bcast(c, s, 0, mpi.As(every2, 1)))
				}},
			} {
				c, err := world.Split(0, -world.Rank()) // so that its ranks are not the library's
				if err != nil {
					return err
				}
				if err := errors.Join(same(c, k.name, send, k.call), leases(k.leases), c.Free(), leases(0)); err != nil {
					return fmt.Errorf("%s: %w", k.name, err)
				}
			}
			return nil
		})
	}
}

func reducesAlike[T any](c *mpi.Comm, send []T, ops ...mpi.Op[T]) (err error) {
	for i, op := range ops {
		fresh, dupErr := c.Dup()
		if dupErr != nil {
			return dupErr
		}
		err = errors.Join(err, same(fresh, fmt.Sprint("operation ", i), send, func(c *mpi.Comm, s, r []T) error { return mpi.Allreduce(c, s, r, op) }), fresh.Free())
	}
	return err
}

func integers[T mpi.Integer](c *mpi.Comm) error {
	random, bits := rand.New(rand.NewPCG(1, uint64(c.Rank()))), make([]uint64, large)
	for i := range bits {
		bits[i] = random.Uint64()
	}
	return reducesAlike(c, raw.Slice[T](raw.Bytes(bits)), mpi.Sum, mpi.Prod, mpi.Min, mpi.Max, mpi.BAnd, mpi.BOr, mpi.BXor, mpi.LXor)
}

// pick gives two ranks every pair of the values.
func pick[T any](c *mpi.Comm, values ...T) []T {
	send := make([]T, 2*large)
	for i := range send {
		send[i] = values[i/[]int{1, len(values)}[c.Rank()]%len(values)]
	}
	return send
}

func TestEveryTypeAndOperationAgreesWithOurs(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		nan, minusZero := math.NaN(), math.Copysign(0, -1)
		return errors.Join(
			integers[int8](c), integers[int16](c), integers[int32](c), integers[int64](c), integers[int](c),
			integers[uint8](c), integers[uint16](c), integers[uint32](c), integers[uint64](c), integers[uint](c),
			reducesAlike(c, pick(c, 0.1, -3, 1e300, 0, minusZero), mpi.Sum, mpi.Prod),
			reducesAlike(c, pick[float32](c, 0.1, -3, 1e30, 0), mpi.Sum, mpi.Prod),
			reducesAlike(c, pick(c, 1, nan, 0, minusZero), mpi.Min, mpi.Max),
			reducesAlike(c, pick(c, 1+2i, -0.3i, 7), mpi.Sum, mpi.Prod),
			reducesAlike(c, pick[complex64](c, 1+2i, -0.3i, 7), mpi.Sum, mpi.Prod),
		)
	})
}

func TestContextAndReproducibleKeepToOurs(t *testing.T) {
	for _, reproducible := range []bool{false, true} {
		err := mpi.Run(t.Context(), mpi.Config{NP: 3, Device: "nativedev", Reproducible: reproducible}, func(c *mpi.Comm) error {
			if !reproducible && c.Rank() == 1 {
				c = c.WithContext(t.Context())
			}
			data := make([]float64, large)
			return errors.Join(mpi.Allreduce(c, data, data, mpi.Sum), leases(0))
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestMismatchesDoNotReachTheLibrary(t *testing.T) {
	for _, odd := range []func(*mpi.Comm) error{
		func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int64, 1), 0) },
		func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int64, large+1<<17-1), 0) }, // with the same stamp
		func(c *mpi.Comm) error { return mpi.Bcast(c, make([]float64, large), 0) },
		func(c *mpi.Comm) error { return mpi.Bcast(c, make([]int64, large), 1) },
		(*mpi.Comm).Barrier,
		func(c *mpi.Comm) error { return wait(mpi.Ibcast(c, make([]int64, large), 1)) },
	} {
		run(t, 2, func(c *mpi.Comm) (err error) {
			if c.Rank() == 1 {
				err = odd(c)
			} else {
				err = mpi.Bcast(c, make([]int64, large), 0)
			}
			if !errors.Is(err, mpi.ErrMismatch) && !errors.Is(err, mpi.ErrRevoked) {
				return fmt.Errorf("got %q, want a mismatch", fmt.Sprint(err))
			}
			return leases(0)
		})
	}
}

// sums checks a large Allreduce.
func sums(c *mpi.Comm, seed int) error {
	data := slices.Repeat([]int{seed + c.Rank()}, large)
	err := mpi.Allreduce(c, data, data, mpi.Sum)
	if want := c.Size()*seed + c.Size()*(c.Size()-1)/2; err == nil && (slices.Min(data) != want || slices.Max(data) != want) {
		return fmt.Errorf("the sum is %d, want %d", data[0], want)
	}
	return err
}

func TestCollectivesFromManyGoroutines(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		errs := make([]error, 32)
		var group sync.WaitGroup
		for i := range errs {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			group.Go(func() {
				if errs[i] = errors.Join(sums(c, i), sums(c, -i)); i%8 == 0 && errs[i] == nil {
					_, errs[i] = c.Native()
				}
			})
		}
		group.Wait()
		return errors.Join(errs...)
	})
}

// Some of the calls begin before the trial is decided at this rank and after it at another, and some wait for the decision.
func TestOutstandingCollectivesThroughATrial(t *testing.T) {
	run(t, 3, func(world *mpi.Comm) error {
		for _, window := range []int{1, 3, 40} {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			random := rand.New(rand.NewPCG(1, uint64(c.Rank())))
			for range 40/window + 1 {
				all, requests := make([][]int, window), make([]*mpi.Request, window)
				for i := range all {
					time.Sleep(time.Duration(random.IntN(100)) * time.Microsecond)
					all[i] = slices.Repeat([]int{i + c.Rank()}, large)
					requests[i] = mpi.Iallreduce(c, all[i], all[i], mpi.Sum)
				}
				err = sums(c, 5)
				for i, r := range slices.Backward(requests) {
					if err = errors.Join(err, wait(r)); err != nil || slices.Min(all[i]) != 3*i+3 || slices.Max(all[i]) != 3*i+3 {
						return errors.Join(err, fmt.Errorf("sum %d of %d is %d", i, window, all[i][0]))
					}
				}
			}
		}
		return nil
	})
}

func TestFreeWithACollectivePendingReleasesTheTwin(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		c, err := world.Dup()
		if err != nil {
			return err
		}
		data := make([]int, large)
		r := mpi.Iallreduce(c, data, data, mpi.Sum)
		defer runtime.KeepAlive(c)
		return errors.Join(c.Free(), wait(r), leases(0))
	})
}

func TestFloatsAreRoundedAlikeInEveryCall(t *testing.T) {
	run(t, 4, func(c *mpi.Comm) error {
		random, send := rand.New(rand.NewPCG(1, uint64(c.Rank()))), make([]float64, large)
		for i := range send {
			send[i] = random.NormFloat64()
		}
		first, later := make([]float64, large), make([]float64, large)
		err := mpi.Reduce(c, send, first, mpi.Sum, 1)
		for range 3 * libraryTurns {
			if err = errors.Join(err, mpi.Reduce(c, send, later, mpi.Sum, 1)); !slices.Equal(first, later) {
				err = errors.Join(err, errors.New("the sums differ"))
			}
		}
		return errors.Join(err, leases(1))
	})
}

func TestNativeNeedsAProcessForEachRank(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 4, Net: "nativedev", Instances: 2}, func(world *mpi.Comm) error {
		if _, err := world.Native(); !errors.Is(err, mpi.ErrComm) {
			return fmt.Errorf("Native of ranks that share processes gave %q", fmt.Sprint(err))
		}
		across, err := world.Split(world.Rank()%2, 0)
		if err != nil {
			return err
		}
		first, err1 := across.Native()
		if again, err2 := across.Native(); again != first || err1 != nil || err2 != nil {
			return fmt.Errorf("handles %d and %d: %w", first, again, errors.Join(err1, err2))
		}
		return errors.Join(sums(across, 1), sums(world, 2))
	})
	if err != nil {
		t.Fatal(err)
	}
}
