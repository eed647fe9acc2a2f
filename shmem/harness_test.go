package shmem_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
	"github.com/mpjgo/mpj/shmem"
)

// The last two have too little credit for a stream of puts, and none at all.
var devices = []mpi.Config{
	{Device: "smpdev"},
	{Device: "hybdev", Instances: 2},
	{Device: "niodev"},
	{Device: "gmdev"},
	{Device: "niodev", Budget: 32 << 10},
	{Device: "hybdev", Instances: 2, Net: "gmdev", EagerLimit: -1},
}

func onEveryDevice(t *testing.T, np int, body func(pe *shmem.PE)) {
	t.Helper()
	eachDevice(t, np, func(t *testing.T, cfg mpi.Config) { mpitest.RunConfig(t, cfg, asPE(body)) })
}

func eachDevice(t *testing.T, np int, test func(t *testing.T, cfg mpi.Config)) {
	t.Helper()
	for _, cfg := range devices {
		cfg.NP = np
		t.Run(fmt.Sprintf("%s%s/budget=%d/eager=%d", cfg.Device, cfg.Net, cfg.Budget, cfg.EagerLimit), func(t *testing.T) { test(t, cfg) })
	}
}

// asPE adapts a body that fails by panicking, which ends the job with the line at fault.
func asPE(body func(pe *shmem.PE)) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error {
		pe := must(shmem.New(world))
		body(pe)
		return pe.Close()
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func same[T comparable](got []T, want ...T) {
	if !slices.Equal(got, want) {
		panic(fmt.Sprintf("got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want)))
	}
}

func fails(err, cause error, text string) {
	if !errors.Is(err, cause) || !strings.Contains(err.Error(), text) {
		panic(fmt.Sprintf("got error %q, want %q with %q", fmt.Sprint(err), cause, text))
	}
}

func series(first, n int) []int64 {
	s := make([]int64, n)
	for i := range s {
		s[i] = int64(first + i)
	}
	return s
}
