package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

// memory returns the proportional set size of the ranks' processes, per rank.
func memory(t *trial) (float64, error) {
	total, err := footprint(t, func() (kib float64, err error) {
		text, err := os.ReadFile("/proc/self/smaps_rollup")
		if err == nil {
			_, after, _ := strings.Cut(string(text), "\nPss:")
			_, err = fmt.Sscan(after, &kib)
		}
		return kib, err
	})
	return total / float64(t.ranks), err
}

// sockets returns how many sockets of any kind the ranks' processes have open.
func sockets(t *trial) (float64, error) {
	return footprint(t, func() (n float64, err error) {
		const dir = "/proc/self/fd"
		files, err := os.ReadDir(dir)
		for _, f := range files {
			if target, _ := os.Readlink(filepath.Join(dir, f.Name())); strings.HasPrefix(target, "socket:") {
				n++
			}
		}
		return n, err
	})
}

// footprint sums a reading over the processes, after a split, a barrier, an allreduce
// and, unless the case's size is zero, an alltoall.
func footprint(t *trial, read func() (float64, error)) (float64, error) {
	if t.bytes > 0 {
		if err := mpi.Alltoall(t.world, make([]byte, t.bytes*t.ranks), make([]byte, t.bytes*t.ranks)); err != nil {
			return 0, err
		}
	}
	if ranks, err := t.combine(1, mpi.Sum); err != nil {
		return 0, err
	} else if ranks != float64(t.ranks) {
		return 0, errWrongData
	}
	process, err := t.world.SplitShared(0)
	if err != nil {
		return 0, err
	}
	reports := process.Rank() == 0
	var mine float64
	if err = errors.Join(process.Free(), t.world.Barrier()); err == nil && reports {
		mine, err = read()
	}
	if err != nil {
		return 0, err
	}
	return t.combine(mine, mpi.Sum)
}
