package main

import (
	"runtime"
	"slices"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// compute does a fixed amount of work and touches no memory. Watching the clock
// instead would hide the time that the library takes from the rank.
func compute(rounds int) {
	x := uint64(1)
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	runtime.KeepAlive(x)
}

// overlap returns how much of an Isend's time a computation twice as long hides.
// It is a small difference of large times, so each step takes all three side by
// side: the transfer alone, the transfer with the computation, and that alone.
func overlap(t *trial) (float64, error) {
	peer, leads := t.partner()
	buf := buffer[byte](t.bytes)
	transfer := func(i int, touch bool, rounds int) (err error) {
		if leads {
			if touch {
				stamps.write(buf, i)
			}
			req := mpi.Isend(t.world, buf, peer, 0)
			compute(rounds)
			_, err = req.Wait()
		} else if _, err = mpi.Recv(t.world, buf, peer, 0); err == nil && touch && peer != mpi.ProcNull {
			err = stamps.check(buf, i)
		}
		if err != nil {
			return err
		}
		return t.acknowledge()
	}
	const sample = 100_000
	perSample, err := t.time(func(int, bool) error {
		if leads {
			compute(sample)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	perTransfer, err := t.time(func(i int, touch bool) error { return transfer(i, touch, 0) })
	if err != nil {
		return 0, err
	}
	rounds := int(2 * perTransfer / perSample * sample)
	var alone, exposed time.Duration
	_, err = t.time(func(i int, touch bool) error {
		start := time.Now()
		if err := transfer(2*i, touch, 0); err != nil {
			return err
		}
		first := time.Now()
		if err := transfer(2*i+1, touch, rounds); err != nil {
			return err
		}
		second := time.Now()
		if leads {
			compute(rounds)
		}
		if touch == t.touch {
			alone += first.Sub(start)
			exposed += second.Sub(first) - time.Since(second)
		}
		return t.world.Barrier()
	})
	return 100 * min(max(1-exposed.Seconds()/alone.Seconds(), 0), 1), err
}

func lone(t *trial) (float64, error)  { return departure(t, 1) }
func burst(t *trial) (float64, error) { return departure(t, 8) }

// departure returns the median time until the last of count 8-byte Isends
// arrives, while their sender computes for a millisecond and makes no call. The
// messages carry the time of day, so both ranks must be on one machine.
func departure(t *trial, count int) (float64, error) {
	peer, leads := t.partner()
	sent, reqs := buffer[int64](count), make([]*mpi.Request, count)
	delays := make([]float64, int(t.seconds*1000)+3)
	for i := range delays {
		if err := t.world.Barrier(); err != nil {
			return 0, err
		}
		for j := range reqs {
			if leads {
				sent[j] = time.Now().UnixNano()
				reqs[j] = mpi.Isend(t.world, sent[j:j+1], peer, 0)
			} else {
				reqs[j] = mpi.Irecv(t.world, sent[j:j+1], peer, 0)
			}
		}
		for start := time.Now(); leads && time.Since(start) < time.Millisecond; {
			compute(100)
		}
		if err := mpi.WaitAll(reqs...); err != nil {
			return 0, err
		}
		if !leads && peer != mpi.ProcNull {
			delays[i] = float64(time.Now().UnixNano()-sent[count-1]) / 1e3
		}
	}
	slices.Sort(delays)
	return t.combine(delays[len(delays)/2], mpi.Max)
}

// neighbour returns the longest 8-byte round trip between rank 1 and its
// partner while rank 0 sends its own partner one message of the case's size.
func neighbour(t *trial) (float64, error) {
	peer, leads := t.partner()
	pair := min(t.rank, peer)
	var big []byte
	if pair == 0 {
		big = buffer[byte](t.bytes)
		stamps.write(big, min(t.rank, 1))
	}
	err := t.world.Barrier()
	var longest time.Duration
	switch {
	case err != nil:
	case pair == 0 && leads:
		err = mpi.Send(t.world, big, peer, 0)
	case pair == 0:
		if _, err = mpi.Recv(t.world, big, peer, 0); err == nil {
			err = mpi.Send[int64](t.world, nil, t.rank+1, 1)
		}
	case pair == 1 && leads:
		longest, err = ask(t.world, peer)
	case pair == 1:
		err = answer(t.world, peer)
	}
	if err != nil {
		return 0, err
	}
	us, err := t.combine(longest.Seconds()*1e6, mpi.Max)
	if err != nil {
		return 0, err
	}
	return us, stamps.check(big, 0)
}

// ask makes round trips until the answer is not zero, and returns the longest.
func ask(world *mpi.Comm, peer int) (longest time.Duration, err error) {
	for over := []int64{0}; over[0] == 0 && err == nil; {
		start := time.Now()
		if err = mpi.Send(world, over, peer, 0); err == nil {
			_, err = mpi.Recv(world, over, peer, 0)
		}
		longest = max(longest, time.Since(start))
	}
	return longest, err
}

// answer replies to ask, with zero until it has had a message with tag 1.
func answer(world *mpi.Comm, peer int) error {
	word, over := []int64{0}, int64(0)
	for {
		status, err := mpi.Recv(world, word, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		if status.Tag == 1 {
			over = 1
			continue
		}
		word[0] = over
		if err := mpi.Send(world, word, peer, 0); err != nil || over == 1 {
			return err
		}
	}
}
