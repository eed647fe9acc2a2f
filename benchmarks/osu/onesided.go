package main

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// burstLength is how many one-sided operations go between two completions.
const burstLength = 1024

// withArray runs a case on a symmetric array of n elements.
func withArray[T any](t *trial, n int, measure func(*shmem.PE, *shmem.Array[T]) (float64, error)) (float64, error) {
	pe, err := shmem.New(t.world)
	if err != nil {
		return 0, err
	}
	a, err := shmem.Alloc[T](pe, n)
	if err != nil {
		return 0, err
	}
	us, err := measure(pe, a)
	if err != nil {
		return 0, err
	}
	return us, pe.Close()
}

// timeLeaders is timePairs for a step in which the partner takes no part.
func (t *trial) timeLeaders(operations int, s step) (float64, error) {
	if _, leads := t.partner(); !leads {
		s = func(int, bool) error { return nil }
	}
	return t.timePairs(operations, s)
}

// timePuts times a burst, which puts out to count neighbouring places and completes
// that. With touch, it reads back some, the last among them.
func (t *trial) timePuts(count int, burst func(peer int, out []byte) error, get func(peer, at int, in []byte) error) (float64, error) {
	peer, _ := t.partner()
	out, in := buffer[byte](t.bytes), buffer[byte](t.bytes)
	return t.timeLeaders(count, func(i int, touch bool) error {
		if !touch {
			return burst(peer, out)
		}
		stamps.write(out, i)
		err := burst(peer, out)
		for j := count - 1; j >= 0 && err == nil; j -= count/64 + 1 {
			err = cmp.Or(get(peer, j*t.bytes, in), stamps.check(in, i))
		}
		return err
	})
}

// putsInBurst returns most, or as many as fill 16 MiB.
func (t *trial) putsInBurst(most int) int { return max(1, min(most, 16<<20/max(t.bytes, 1))) }

func shmemPuts(t *trial, count int) (float64, error) {
	return withArray(t, count*t.bytes, func(pe *shmem.PE, a *shmem.Array[byte]) (float64, error) {
		return t.timePuts(count, func(peer int, out []byte) error {
			for j := range count {
				if err := a.Put(peer, j*len(out), out); err != nil {
					return err
				}
			}
			return pe.Quiet()
		}, a.Get)
	})
}

func putQuiet(t *trial) (float64, error)  { return shmemPuts(t, 1) }
func putStream(t *trial) (float64, error) { return shmemPuts(t, t.putsInBurst(burstLength)) }

// putFlood is putStream in bursts so long that the round trip of the quiet hardly counts.
func putFlood(t *trial) (float64, error) { return shmemPuts(t, t.putsInBurst(16*burstLength)) }

// winStream is putStream through an MPI window.
func winStream(t *trial) (float64, error) {
	win, err := mpi.WinAllocate[byte](t.world, t.putsInBurst(burstLength)*t.bytes)
	if err == nil {
		err = win.LockAll()
	}
	if err != nil {
		return 0, err
	}
	count := t.putsInBurst(burstLength)
	us, err := t.timePuts(count, func(peer int, out []byte) error {
		for j := range count {
			if err := win.Put(peer, j*len(out), out); err != nil {
				return err
			}
		}
		return win.FlushAll()
	}, func(peer, at int, in []byte) error { return cmp.Or(win.Get(peer, at, in), win.FlushAll()) })
	if err != nil {
		return 0, err
	}
	return us, errors.Join(win.UnlockAll(), win.Free())
}

func fetchAdd(t *trial) (float64, error) {
	peer, _ := t.partner()
	return withArray(t, 1, func(_ *shmem.PE, a *shmem.Array[int]) (float64, error) {
		return t.timeLeaders(1, func(i int, _ bool) error {
			old, err := shmem.FetchAdd(a, peer, 0, 1)
			if err == nil && old != i {
				return errWrongData
			}
			return err
		})
	})
}

// gups is HPC Challenge's RandomAccess with atomics: every rank xors random values
// into the words that those values name, anywhere in the job. It returns the time of one.
func gups(t *trial) (float64, error) {
	words := uint64(1) << (bits.Len(uint(max(t.bytes/8, 1))) - 1)
	return withArray(t, int(words), func(pe *shmem.PE, table *shmem.Array[uint64]) (float64, error) {
		x, sum := uint64(t.rank)+1, uint64(0)
		us, err := t.time(func(int, bool) error {
			for range burstLength {
				x = x*6364136223846793005 + 1442695040888963407
				v := x ^ x>>32
				sum ^= v
				if err := shmem.Xor(table, int(v>>32*uint64(t.ranks)>>32), int(v&(words-1)), v); err != nil {
					return err
				}
			}
			return pe.Quiet()
		})
		if err != nil {
			return 0, err
		}
		// All values that met in a word had its index, and none was lost.
		for i, v := range table.Local() {
			if sum ^= v; v&(words-1) != 0 && v&(words-1) != uint64(i) {
				return 0, errWrongData
			}
		}
		if sum, err = mpi.AllreduceOne(t.world, sum, mpi.BXor); err == nil && sum != 0 {
			err = errWrongData
		}
		return us / burstLength, err
	})
}
