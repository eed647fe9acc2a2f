package main

import (
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// largeBytes is the size from which one step is warm-up enough, if two fill the time.
const largeBytes = 4 << 20

// A trial is one case as one rank sees it.
type trial struct {
	world       *mpi.Comm
	rank, ranks int
	bytes       int
	touch       bool
	seconds     float64
}

// A step is iteration i of a case. With touch it writes what it sends, and
// checks what it receives.
type step func(i int, touch bool) error

// partner pairs each rank of the lower half, which leads, with one of the upper
// half, so that every pair crosses between two hosts. An odd rank out gets ProcNull.
func (t *trial) partner() (peer int, leads bool) {
	switch half := t.ranks / 2; {
	case t.rank < half:
		return t.rank + half, true
	case t.rank < 2*half:
		return t.rank - half, false
	}
	return mpi.ProcNull, false
}

// ring returns the ranks on either side of this one.
func (t *trial) ring() (left, right int) {
	return (t.rank + t.ranks - 1) % t.ranks, (t.rank + 1) % t.ranks
}

// time returns the microseconds that a step takes on the slowest rank. Batches
// grow until one takes an eighth of the time; that warms up, and sizes the batch
// that counts. The first and last steps always touch, so that pages are mapped
// beforehand and even an untouched case is verified.
func (t *trial) time(s step) (float64, error) {
	next := 0
	batch := func(n int, touch bool) (float64, error) {
		if err := t.world.Barrier(); err != nil {
			return 0, err
		}
		start := time.Now()
		for i, end := next, next+n; i < end; i++ {
			if err := s(i, touch); err != nil {
				return 0, err
			}
		}
		next += n
		return t.combine(time.Since(start).Seconds(), mpi.Max)
	}
	if _, err := batch(1, true); err != nil {
		return 0, err
	}
	var took float64
	var err error
	n := 2
	for ; ; n *= 2 {
		if took, err = batch(n, t.touch); err != nil {
			return 0, err
		}
		if took >= t.seconds/8 {
			break
		}
	}
	// One slow iteration can end the warm-up early, so a batch that turns out
	// too short is taken again. Counts are even, so that two roots take equal turns.
	for enough := n == 2 && took >= t.seconds && t.bytes >= largeBytes; !enough; enough = took >= t.seconds/2 {
		n = int(float64(n)*t.seconds/took)/2*2 + 2
		if took, err = batch(n, t.touch); err != nil {
			return 0, err
		}
	}
	if !t.touch {
		_, err = batch(2, true)
	}
	return took / float64(n) * 1e6, err
}

// timePairs is time for a step between partners that makes the given number of
// transfers, and returns the time of one.
func (t *trial) timePairs(transfers int, s step) (float64, error) {
	if peer, _ := t.partner(); peer == mpi.ProcNull {
		s = func(int, bool) error { return nil }
	}
	us, err := t.time(s)
	return us / float64(transfers), err
}

// timeBounce returns the one-way time of a message that goes to the partner and back.
func (t *trial) timeBounce(send, recv step) (float64, error) {
	first, second := send, recv
	if _, leads := t.partner(); !leads {
		first, second = recv, send
	}
	return t.timePairs(2, func(i int, touch bool) error {
		if err := first(i, touch); err != nil {
			return err
		}
		return second(i, touch)
	})
}

func (t *trial) combine(v float64, op mpi.Op[float64]) (float64, error) {
	all := []float64{0}
	err := mpi.Allreduce(t.world, []float64{v}, all, op)
	return all[0], err
}

// acknowledge passes an empty message from a rank to the partner that leads it.
func (t *trial) acknowledge() error {
	peer, leads := t.partner()
	if !leads {
		return mpi.Send[byte](t.world, nil, peer, 1)
	}
	_, err := mpi.Recv[byte](t.world, nil, peer, 1)
	return err
}
