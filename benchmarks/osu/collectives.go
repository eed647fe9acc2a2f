package main

import "github.com/mpjgo/mpj/mpi"

func barrier(t *trial) (float64, error) {
	return t.time(func(int, bool) error { return t.world.Barrier() })
}

// bcast moves the root on each time. A fixed root would run ahead of the
// others, and the result would be a rate and not a latency.
func bcast(t *trial) (float64, error) {
	buf := buffer[byte](t.bytes)
	return t.time(func(i int, touch bool) error {
		root := i % t.ranks
		if touch && t.rank == root {
			stamps.write(buf, i)
		}
		if err := mpi.Bcast(t.world, buf, root); err != nil || !touch || t.rank == root {
			return err
		}
		return stamps.check(buf, i)
	})
}

// allreduce sums float64s, all small whole numbers so that the sum is exact.
func allreduce(t *trial) (float64, error) {
	out, in := buffer[float64](t.bytes/8), buffer[float64](t.bytes/8)
	mine, total := multiples(float64(t.rank+1)), multiples(float64(t.ranks*(t.ranks+1)/2))
	return t.time(func(i int, touch bool) error {
		if touch {
			mine.write(asBytes(out), i)
		}
		if err := mpi.Allreduce(t.world, out, in, mpi.Sum); err != nil || !touch {
			return err
		}
		return total.check(asBytes(in), i)
	})
}

// alltoall sends the case's bytes to each rank.
func alltoall(t *trial) (float64, error) {
	n := t.bytes
	out, in := buffer[byte](n*t.ranks), buffer[byte](n*t.ranks)
	return t.time(func(i int, touch bool) error {
		for to := 0; touch && to < t.ranks; to++ {
			stamps.write(out[to*n:][:n], i+t.rank+2*to)
		}
		err := mpi.Alltoall(t.world, out, in)
		for from := 0; touch && err == nil && from < t.ranks; from++ {
			err = stamps.check(in[from*n:][:n], i+from+2*t.rank)
		}
		return err
	})
}
