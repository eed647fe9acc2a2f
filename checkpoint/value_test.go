package checkpoint_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/mpjgo/mpj/checkpoint"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

func latestFolder(c *mpi.Comm, dir string) string {
	folder, _, err := checkpoint.Latest(c, dir)
	return must(folder, err)
}

func errorOf[T any](_ T, err error) error { return err }

func TestValuesComeBackOnOtherRanks(t *testing.T) {
	type model struct {
		Step    int
		Loss    map[string]float64
		Weights []mpi.Float16
		Moments []mpi.BFloat16
	}
	of := func(rank int) model {
		return model{7 + rank, map[string]float64{"test": 0.5}, []mpi.Float16{mpi.NewFloat16(1.5)}, []mpi.BFloat16{mpi.NewBFloat16(3e30)}}
	}
	dir := t.TempDir()
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		return checkpoint.Save(c, dir, func(folder string) error {
			return errors.Join(checkpoint.SaveValue(c, folder, "model", of(c.Rank())), checkpoint.SaveValue(c, folder, "moments", of(0).Moments))
		})
	})
	mpitest.RunConfig(t, mpi.Config{NP: 2, Device: "niodev"}, func(c *mpi.Comm) error {
		folder := latestFolder(c, dir)
		saving := func(write func(folder string) error) error { return checkpoint.Save(c, dir, write) }
		for i, bad := range []struct{ err, cause error }{
			{errorOf(checkpoint.LoadValue[int](c, folder, "model")), mpi.ErrType},
			{errorOf(checkpoint.LoadValue[[]uint16](c, folder, "moments")), mpi.ErrType},
			{errorOf(checkpoint.LoadValue[[]mpi.Float16](c, folder, "moments")), mpi.ErrType},
			{errorOf(checkpoint.LoadValue[int](c, folder, "none")), fs.ErrNotExist},
			{errorOf(checkpoint.LoadValue[int](c, folder, []string{"a", "b"}[c.Rank()])), mpi.ErrMismatch},
			{errorOf(checkpoint.LoadValue[int](nil, folder, "model")), mpi.ErrComm},
			{errorOf(checkpoint.Ranks(c, dir)), mpi.ErrArg},
			{errorOf(checkpoint.Ranks(c, filepath.Join(dir, "none"))), fs.ErrNotExist},
			{checkpoint.SaveValue(c, folder, "model", 1), mpi.ErrArg},
			{saving(func(folder string) error { return checkpoint.SaveValue(c, folder, "../model", 1) }), mpi.ErrArg},
			{saving(func(folder string) error { return checkpoint.SaveValue(c, folder, "model", func() {}) }), mpi.ErrType},
			{saving(func(folder string) error {
				if c.Rank() == 1 {
					return fs.ErrPermission
				}
				return checkpoint.SaveValue(c, folder, "model", 1)
			}), fs.ErrPermission},
		} {
			if !errors.Is(bad.err, bad.cause) {
				t.Errorf("case %d: got %v, want %v", i, bad.err, bad.cause)
			}
		}
		got, err := checkpoint.LoadValue[model](c, latestFolder(c, dir), "model")
		if ranks := must(checkpoint.Ranks(c, folder+"/")); ranks != 3 || !reflect.DeepEqual(got, of(0)) {
			t.Errorf("got %+v from %d ranks", got, ranks)
		}
		return err
	})
	wantNames(t, dir, "01")
}

func TestRanksOfStoredLayouts(t *testing.T) {
	for layout, want := range map[string]int{"v1": 3, "v2": 3} {
		dir := stored(t, layout)
		mpitest.Run(t, 5, func(c *mpi.Comm) error {
			got, err := checkpoint.Ranks(c, latestFolder(c, dir))
			if got != want {
				t.Errorf("%s was saved by %d ranks, want %d", layout, got, want)
			}
			return err
		})
	}
}
