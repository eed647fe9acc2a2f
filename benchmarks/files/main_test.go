package main

import (
	"path/filepath"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func TestWritesAndReadsBack(t *testing.T) {
	for contiguous, last := range map[bool]string{false: "read ", true: "pwrite "} {
		s := settings{n: 13, repeats: 2, file: filepath.Join(t.TempDir(), "array"), contiguous: contiguous}
		programs.OnEveryDevice(t, 4, func(world *mpi.Comm) error { return run(world, s) }, last)
	}
}
