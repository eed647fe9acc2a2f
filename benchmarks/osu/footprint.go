package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/mpjgo/mpj/mpi"
)

// accountant is one more than the rank that reports for this process. The ranks
// of a process share it on purpose.
var accountant atomic.Int64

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

// footprint sums a reading over the processes, after a barrier, an allreduce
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
	err := t.world.Barrier()
	accountant.CompareAndSwap(0, int64(t.rank+1))
	var mine float64
	if err == nil && accountant.Load() == int64(t.rank+1) {
		mine, err = read()
	}
	if err != nil {
		return 0, err
	}
	return t.combine(mine, mpi.Sum)
}
