package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
)

// checkAvg averages vectors in every form. Rank r has of(r, i) at index i, and mean(i) is the result among all ranks.
func checkAvg[T mpi.Number](c *mpi.Comm, n int, of func(rank, i int) T, mean func(i int) T) error {
	n *= c.Size()
	own, want, counts := make([]T, n), make([]T, n), make([]int, c.Size())
	for i := range own {
		own[i], want[i] = of(c.Rank(), i), mean(i)
	}
	share := n / c.Size()
	counts[c.Size()-1] = n
	evens, err := mpi.TypeVector(n/2, 1, 2, mpi.TypeOf[T]())
	if err != nil {
		return err
	}
	for i, form := range []func(got []T) ([]T, error){
		func(got []T) ([]T, error) { return want, mpi.Allreduce(c, own, got, mpi.Avg) },
		func(got []T) ([]T, error) { return want, mpi.Allreduce(c, got, got, mpi.Avg) },
		func(got []T) ([]T, error) { _, err := mpi.Iallreduce(c, own, got, mpi.Avg).Wait(); return want, err },
		func(got []T) (_ []T, err error) {
			r := mpi.AllreduceInit(c, got, got, mpi.Avg)
			for i := 0; i < 2 && err == nil; i++ {
				copy(got, own)
				if err = r.Start(); err == nil {
					_, err = r.Wait()
				}
			}
			return want, err
		},
		func(got []T) ([]T, error) {
			return want[:counts[c.Rank()]], mpi.Reduce(c, own, got, mpi.Avg, c.Size()-1)
		},
		func(got []T) ([]T, error) {
			return want[c.Rank()*share:][:share], mpi.ReduceScatterBlock(c, own, got[:share], mpi.Avg)
		},
		func(got []T) ([]T, error) {
			return want[:counts[c.Rank()]], mpi.ReduceScatter(c, own, got[:counts[c.Rank()]], counts, mpi.Avg)
		},
		func(got []T) ([]T, error) {
			mixed := slices.Clone(own)
			for i := range n / 2 {
				mixed[2*i] = want[2*i]
			}
			return mixed, mpi.Allreduce(c, own, got, mpi.Avg, mpi.As(evens, 1))
		},
	} {
		for range 3 { // a call that is repeated takes a shorter way
			got := slices.Clone(own)
			if want, err := form(got); err != nil || !slices.Equal(got[:len(want)], want) {
				return errors.Join(fmt.Errorf("form %d on %d of %T: got %.60s, want %.60s", i, n, own, fmt.Sprint(got), fmt.Sprint(want)), err)
			}
		}
	}
	return nil
}

func TestAvg(t *testing.T) {
	for _, cfg := range []mpi.Config{{NP: 1}, {NP: 2}, {NP: 5}, {NP: 3, Check: true}, {NP: 3, Device: "niodev"}, {NP: 6, Device: "hybdev", Instances: 3}, {NP: 2, Device: "hybdev", Instances: 2}} {
		err := mpi.Run(t.Context(), cfg, func(c *mpi.Comm) (err error) {
			// These add up to 0 over the ranks.
			spread := func(rank int) int { return 2*rank - (c.Size() - 1) }
			for _, n := range []int{2, 300, 12_000} {
				err = errors.Join(err,
					checkAvg(c, n, func(r, i int) float32 { return float32(i + spread(r)) }, func(i int) float32 { return float32(i) }),
					checkAvg(c, n, func(r, i int) complex128 { return complex(float64(spread(r)), float64(i)) }, func(i int) complex128 { return complex(0, float64(i)) }),
					checkAvg(c, n, func(r, i int) int8 { return int8(110 + i%7 + spread(r)) }, func(i int) int8 { return int8(110 + i%7) }),
					checkAvg(c, n, func(r, i int) int64 { return math.MinInt64 + int64(9+i+spread(r)) }, func(i int) int64 { return math.MinInt64 + int64(9+i) }),
					checkAvg(c, n, func(r, i int) mpi.Float16 { return mpi.NewFloat16(float32(64000 + 32*(i%9+spread(r)))) },
						func(i int) mpi.Float16 { return mpi.NewFloat16(float32(64000 + 32*(i%9))) }),
					checkAvg(c, n, func(r, i int) mpi.BFloat16 { return mpi.NewBFloat16(float32(spread(r) - i%9)) },
						func(i int) mpi.BFloat16 { return mpi.NewBFloat16(float32(-(i % 9))) }))
			}
			return err
		})
		if err != nil {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
}

func TestAvgBetweenGroupsIsOfTheOtherGroup(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 5}, func(c *mpi.Comm) error {
		side := min(c.Rank()/2, 1)
		local, err := c.Split(side, 0)
		if err != nil {
			return err
		}
		inter, err := local.IntercommCreate(0, c, 2-2*side, 0)
		if err != nil {
			return err
		}
		if got, err := mpi.AllreduceOne(inter, 10*c.Rank(), mpi.Avg); err != nil || got != []int{30, 5}[side] {
			return errors.Join(fmt.Errorf("got %d", got), err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFloat16IsAFloat(t *testing.T) {
	err := mpi.Run(t.Context(), mpi.Config{NP: 3, Device: "niodev"}, func(c *mpi.Comm) error {
		own := mpi.NewFloat16(float32(c.Rank()) - 1.5)
		sum, err1 := mpi.AllreduceOne(c, own, mpi.Sum)
		least, err2 := mpi.AllreduceOne(c, mpi.Loc[mpi.Float16]{Value: own, Index: c.Rank()}, mpi.MinLoc)
		w, err3 := mpi.WinAllocate[mpi.Float16](c, 1)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		if err := errors.Join(w.Fence(), w.Accumulate(0, 0, []mpi.Float16{own}, mpi.Sum), w.Fence()); err != nil {
			return err
		}
		if sum.Float32() != -1.5 || least.Index != 0 || c.Rank() == 0 && w.Local()[0] != sum {
			return fmt.Errorf("the sum is %v, the least %v, and the window %v", sum, least, w.Local())
		}
		one := []mpi.Float16{own}
		for i, err := range []error{mpi.Allreduce(c, one, one, mpi.BXor), mpi.Scan(c, one, one, mpi.Avg), mpi.ReduceLocal(one, one, mpi.Avg), w.Accumulate(0, 0, one, mpi.Avg)} {
			if !errors.Is(err, mpi.ErrArg) {
				return errors.Join(fmt.Errorf("call %d is not refused", i), err)
			}
		}
		sent := mpi.Isend(c, one, c.Rank(), 0)
		_, err := mpi.Recv(c, []uint16{0}, c.Rank(), 0)
		if _, _ = sent.Wait(); !errors.Is(err, mpi.ErrType) {
			return errors.Join(errors.New("a Float16 is received as a uint16"), err)
		}
		return w.Free()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestManyBFloat16sAddUpWithoutDrift(t *testing.T) {
	for _, cfg := range []mpi.Config{{NP: 250}, {NP: 600}, {NP: 48, Device: "hybdev", Instances: 2}} {
		err := mpi.Run(t.Context(), cfg, func(c *mpi.Comm) error {
			for _, n := range []int{1, 20_000} {
				own, got, last := make([]mpi.BFloat16, n), make([]mpi.BFloat16, n), []float32{0}
				mpi.Narrow(own, slices.Repeat([]float32{1.5078125}, n))
				want, err := 1.5078125*float32(c.Size()), mpi.Allreduce(c, own, got, mpi.Sum)
				if mpi.Widen(last, got[n-1:]); err != nil || math.Abs(float64(last[0]/want-1)) > 0.01 {
					return errors.Join(fmt.Errorf("got %v, want %v", last, want), err)
				}
			}
			return nil
		})
		if err != nil {
			t.Errorf("%d ranks: %v", cfg.NP, err)
		}
	}
}

func benchmarkAllreduce[T mpi.Number](b *testing.B, one T) {
	b.Helper()
	for name, op := range map[string]mpi.Op[T]{"Sum": mpi.Sum[T], "Avg": mpi.Avg[T]} {
		for _, n := range []int{256, 25 << 20 / 4} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				err := mpi.Run(b.Context(), mpi.Config{NP: 2}, func(c *mpi.Comm) error {
					send, recv := slices.Repeat([]T{one}, n), slices.Repeat([]T{one}, n)
					err := c.Barrier()
					if c.Rank() == 0 {
						b.ResetTimer()
					}
					for i := 0; i < b.N && err == nil; i++ {
						err = mpi.Allreduce(c, send, recv, op)
					}
					return err
				})
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

func BenchmarkGradients(b *testing.B) {
	b.Run("float32", func(b *testing.B) { benchmarkAllreduce[float32](b, 1) })
	b.Run("Float16", func(b *testing.B) { benchmarkAllreduce(b, mpi.NewFloat16(1)) })
	b.Run("BFloat16", func(b *testing.B) { benchmarkAllreduce(b, mpi.NewBFloat16(1)) })
}
