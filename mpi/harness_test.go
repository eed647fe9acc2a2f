package mpi_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

// devices are the configurations that every API test runs on.
var devices = []mpi.Config{
	{Device: "smpdev"},
	{Device: "hybdev", Instances: 2},
	{Device: "niodev"},
	{Device: "gmdev"},
	{Device: "hybdev", Net: "gmdev", Instances: 3},
}

// onEveryDevice runs body on np ranks of each device, as subtests.
func onEveryDevice(t *testing.T, np int, body func(world *mpi.Comm) error) {
	t.Helper()
	withConfig(t, mpi.Config{NP: np}, body)
}

// withConfig is onEveryDevice with further settings.
func withConfig(t *testing.T, cfg mpi.Config, body func(world *mpi.Comm) error) {
	t.Helper()
	for _, d := range devices {
		cfg.Device, cfg.Net, cfg.Instances = d.Device, d.Net, min(d.Instances, cfg.NP)
		t.Run(fmt.Sprintf("%s%s/np=%d", d.Device, d.Net, cfg.NP), func(t *testing.T) {
			mpitest.RunConfig(t, cfg, body)
		})
	}
}

// wantSlice returns err, or else an error if got is not want.
func wantSlice[T comparable](what string, err error, got, want []T) error {
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

// wantError returns an error unless err matches want.
func wantError(what string, err, want error) error {
	if !errors.Is(err, want) {
		return fmt.Errorf("%s: got error %q, want %q", what, fmt.Sprint(err), fmt.Sprint(want))
	}
	return nil
}

// series returns n numbers, counting from first.
func series(first, n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = first + i
	}
	return s
}

// inOrder ranges over cases by name. On nativedev, the ranks are separate runs of
// this binary, which must come to the same cases at the same time.
func inOrder[T any](cases map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			if !yield(name, cases[name]) {
				return
			}
		}
	}
}
