package shmem_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// Each PE has a lane of its own in every PE's array, long enough to pass the eager
// limit. All run their programs at once, and each checks its lanes against a model.
const (
	modelPEs = 3
	lane     = 20000
)

type step struct {
	Kind, Target, Index, N, Stride int
	Value                          int64
}

var steps = rapid.Custom(func(t *rapid.T) step {
	s := step{
		Kind: rapid.IntRange(0, 15).Draw(t, "kind"), Target: rapid.IntRange(0, modelPEs-1).Draw(t, "target"),
		Index: rapid.IntRange(0, 12).Draw(t, "index"), Stride: rapid.IntRange(1, 4).Draw(t, "stride"),
		Value: rapid.Int64().Draw(t, "value"),
	}
	s.N = rapid.SampledFrom([]int{0, 1, 2, 9, 32, 33, 300, 1024, 1025, 4500, 17000}).Draw(t, "n")
	return s
})

func TestAgainstSequentialModel(t *testing.T) {
	programs := rapid.SliceOfN(steps, 250, 250)
	eachDevice(t, modelPEs, func(t *testing.T, cfg mpi.Config) {
		err := mpi.Run(t.Context(), cfg, asPE(func(pe *shmem.PE) {
			a := must(shmem.Alloc[int64](pe, modelPEs*lane))
			signal := must(shmem.Alloc[uint64](pe, 1))
			model := make([]int64, modelPEs*lane)
			for _, s := range programs.Example(pe.Rank() + 10*len(t.Name())) {
				s.run(pe, a, signal, model[s.Target*lane:][:lane])
			}
			check(pe.Barrier())
			want := make([]int64, len(model))
			check(shmem.Alltoall(pe.World(), model, want))
			same(a.Local(), want...)
		}))
		if err != nil {
			t.Fatal(err)
		}
	})
}

// run does s, and to model what s should do. Only a Fence separates it from the next.
func (s step) run(pe *shmem.PE, a *shmem.Array[int64], signal *shmem.Array[uint64], model []int64) {
	at, data, one := pe.Rank()*lane+s.Index, series(int(s.Value/2), s.N), &model[s.Index]
	old := *one
	strided := min(s.N, (lane-s.Index)/s.Stride) / 2
	switch s.Kind {
	case 0:
		check(a.Put(s.Target, at, data))
		copy(model[s.Index:], data)
		clear(data)
	case 1:
		check(a.PutNBI(s.Target, at, data))
		copy(model[s.Index:], data)
	case 2:
		check(a.Get(s.Target, at, data))
		same(data, model[s.Index:][:s.N]...)
	case 3:
		check(a.GetNBI(s.Target, at, data))
		check(pe.Quiet())
		same(data, model[s.Index:][:s.N]...)
	case 4:
		check(a.PutStrided(s.Target, at, s.Stride, data, 2, strided))
		for i := range strided {
			model[s.Index+i*s.Stride] = data[2*i]
		}
	case 5:
		want := slices.Clone(data)
		for i := range strided {
			want[2*i] = model[s.Index+i*s.Stride]
		}
		check(a.GetStrided(s.Target, at, s.Stride, data, 2, strided))
		same(data, want...)
	case 6:
		check(a.PutSignal(s.Target, at, data, signal, 0, shmem.SignalAdd, 1))
		copy(model[s.Index:], data)
	case 7:
		check(a.PutOne(s.Target, at, s.Value))
		*one = s.Value
	case 8:
		equal(must(a.GetOne(s.Target, at)), old)
		equal(must(shmem.Fetch(a, s.Target, at)), old)
	case 9:
		equal(must(shmem.FetchAdd(a, s.Target, at, s.Value)), old)
		check(shmem.Inc(a, s.Target, at))
		*one += s.Value + 1
	case 10:
		equal(must(shmem.CompareSwap(a, s.Target, at, old+1, 7)), old)
		equal(must(shmem.CompareSwap(a, s.Target, at, old, s.Value)), old)
		*one = s.Value
	case 11:
		check(shmem.Set(a, s.Target, at, 5))
		check(pe.Fence())
		equal(must(shmem.Swap(a, s.Target, at, s.Value)), 5)
		*one = s.Value
	case 12:
		equal(must(shmem.FetchAnd(a, s.Target, at, s.Value)), old)
		check(shmem.Or(a, s.Target, at, 9))
		*one = old&s.Value | 9
	case 13:
		equal(must(shmem.FetchOr(a, s.Target, at, s.Value)), old)
		check(shmem.Xor(a, s.Target, at, 9))
		*one = (old | s.Value) ^ 9
	case 14:
		equal(must(shmem.FetchXor(a, s.Target, at, s.Value)), old)
		check(shmem.And(a, s.Target, at, ^9))
		*one = (old ^ s.Value) &^ 9
	case 15:
		equal(must(shmem.FetchInc(a, s.Target, at)), old)
		check(shmem.Add(a, s.Target, at, s.Value))
		*one += s.Value + 1
	}
	check(pe.Fence())
}
