package main

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/npy"
)

// BenchmarkCheckpoint has two ranks save 1 GiB in TMPDIR, and find it again.
// Three checkpoints are there before it begins, so each Save also deletes one.
func BenchmarkCheckpoint(b *testing.B) {
	const n = 512
	dir := b.TempDir()
	mpitest.Run(b, 2, func(world *mpi.Comm) error {
		own, err := newBlock(world, n, true)
		if err != nil {
			return err
		}
		save := func() error {
			return checkpoint.Save(world, dir, func(folder string) error {
				return npy.Save(world, filepath.Join(folder, "a.npy"), own.data, npy.Block{Shape: []int{n, n, n}, Start: own.start[:], Count: own.count[:]})
			})
		}
		latest := func() error {
			_, _, err := checkpoint.Latest(world, dir)
			return err
		}
		err = errors.Join(save(), save(), save())
		for _, st := range []step{{"Save", save}, {"Latest", latest}} {
			times := make([]float64, b.N)
			for i := 0; i < b.N && err == nil; i++ {
				times[i], err = timed(world, st.do)
			}
			if slices.Sort(times); world.Rank() == 0 {
				b.ReportMetric(1000*times[b.N/2], "median-ms/"+st.name)
			}
		}
		return err
	})
	b.ReportMetric(0, "ns/op")
}
