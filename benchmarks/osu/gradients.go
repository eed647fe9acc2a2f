package main

import "github.com/mpjgo/mpj/mpi"

const buckets = 8

// gradients starts to sum each bucket of a vector as soon as it is computed, as training does. The case's size is the vector's.
func gradients(t *trial, watch *stopwatch) (func(int) error, error) {
	n := max(t.bytes/4/buckets, 1)
	all := buffer[float32](buckets * n)
	var requests [buckets]*mpi.Request
	return func(i int) error {
		for b := range requests {
			bucket := all[b*n:][:n]
			for at := range bucket {
				bucket[at] = float32((i+at)&1023 + t.rank)
			}
			watch.start()
			requests[b] = mpi.Iallreduce(t.world, bucket, bucket, mpi.Sum)
			watch.stop()
		}
		watch.start()
		err := mpi.WaitAll(requests[:]...)
		if watch.stop(); err != nil {
			return err
		}
		for b := range requests {
			for at, v := range all[b*n:][:n] {
				if v != float32((i+at)&1023*t.ranks+t.ranks*(t.ranks-1)/2) {
					return errWrongData
				}
			}
		}
		return nil
	}, nil
}
