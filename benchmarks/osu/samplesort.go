package main

import (
	"errors"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

const samplesPerRank = 64

// sampleSort sorts new keys across the ranks. The case's size is that of a rank's keys.
func sampleSort(t *trial, watch *stopwatch) (func(int) error, error) {
	n := max(t.bytes/8, samplesPerRank)
	keys, parted, sorted := buffer[int64](n), buffer[int64](n), buffer[int64](n*t.ranks)
	samples, sends, recvs, next := buffer[int64](samplesPerRank*t.ranks), make([]int, t.ranks), make([]int, t.ranks), make([]int, t.ranks)
	owner := func(key int64) (rank int) {
		for r := 1; r < t.ranks; r++ {
			if key >= samples[r*samplesPerRank] {
				rank++
			}
		}
		return rank
	}
	return func(i int) error {
		state, sum := uint64(i*t.ranks+t.rank), int64(0)
		for at := range keys {
			state = state*6364136223846793005 + 1442695040888963407
			keys[at] = int64(state >> 40)
			sum += keys[at]
		}
		watch.start()
		gathering := mpi.Allgather(t.world, keys[:samplesPerRank], samples)
		watch.stop()
		slices.Sort(samples)
		clear(sends)
		for _, key := range keys {
			sends[owner(key)]++
		}
		for r, at := 0, 0; r < t.ranks; r, at = r+1, at+sends[r] {
			next[r] = at
		}
		for _, key := range keys {
			r := owner(key)
			parted[next[r]], next[r] = key, next[r]+1
		}
		watch.start()
		err := errors.Join(gathering, mpi.Alltoall(t.world, sends, recvs), mpi.Alltoallv(t.world, parted, sends, sorted, recvs))
		if watch.stop(); err != nil {
			return err
		}
		mine := sorted[:0]
		for _, count := range recvs {
			mine = mine[:len(mine)+count]
		}
		slices.Sort(mine)
		for _, key := range mine {
			sum -= key
		}
		// This wait is not timed. It is for the rank that had most to sort.
		lost, err := t.combine(float64(sum), mpi.Sum)
		if err == nil && (lost != 0 || len(mine) > 0 && (owner(mine[0]) != t.rank || owner(mine[len(mine)-1]) != t.rank)) {
			return errWrongData
		}
		return err
	}, nil
}
