//go:build unix

package main

import (
	"errors"

	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/shmem"
)

// A mistake is a wrong program for three ranks, and its corrected twin.
type mistake struct {
	cause error // or nil
	// says are patterns that the report must match. @name is the line marked with it.
	says []string
	run  func(c *mpi.Comm, wrong bool) error
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func second[T any](_ T, err error) error { return err }

func odd(c *mpi.Comm, wrong bool) bool { return wrong && c.Rank() == 2 }

// deliver sends count numbers with the tags from rank 0 to rank 2. It does the part of the given side.
func deliver(c *mpi.Comm, side, count int, tags ...int) (err error) {
	for _, tag := range tags {
		if c.Rank() == side && side == 0 {
			err = errors.Join(err, mpi.Send(c, make([]int, count), 2, tag))
		} else if c.Rank() == side {
			err = errors.Join(err, second(mpi.Recv(c, make([]int, count), 0, tag)))
		}
	}
	return err
}

func withWindow(c *mpi.Comm, use func(*mpi.Win[int]) error) error {
	win, err := mpi.WinAllocate[int](c, 1) // @window
	if err != nil {
		return err
	}
	return use(win)
}

var mistakes = map[string]mistake{
	"collective order": {mpi.ErrMismatch, []string{"their order", "rank 2: Bcast at @early", "Barrier at @barrier"}, func(c *mpi.Comm, wrong bool) error {
		if odd(c, wrong) {
			_ = mpi.Bcast(c, []int{1}, 2) // @early
		}
		return errors.Join(c.Barrier(), mpi.Bcast(c, []int{1}, 2)) // @barrier
	}},
	"constructor order": {mpi.ErrMismatch, []string{"their order", "rank 2: Dup at @dup", "Barrier at @meet"}, func(c *mpi.Comm, wrong bool) error {
		if !odd(c, wrong) {
			_ = c.Barrier() // @meet
		}
		return second(c.Dup()) // @dup
	}},
	"order between communicators": {mpi.ErrDeadlock, []string{"cycle", "ranks 0-1: Bcast at @one", "rank 2: Bcast at @two"}, func(c *mpi.Comm, wrong bool) error {
		dup, _ := c.Dup()
		if odd(c, wrong) {
			_ = mpi.Bcast(dup, []int{1}, 2) // @two
		}
		return errors.Join(mpi.Bcast(c, []int{1}, 2), mpi.Bcast(dup, []int{1}, 2)) // @one
	}},
	"root": {mpi.ErrMismatch, []string{"their root", "rank 2: Gather at @root, with root 1", "with root 0"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.Gather(c, []int{1}, make([]int, 3), pick(odd(c, wrong), 1, 0)) // @root
	}},
	"root, non-blocking": {mpi.ErrMismatch, []string{"Ibcast.*at @iroot|at @iroot.*Ibcast"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.WaitAll(mpi.Ibcast(c, []int{1}, pick(wrong, c.Rank(), 0))) // @iroot
	}},
	"operation": {mpi.ErrMismatch, []string{"their operation", "rank 2: Allreduce at @op, with Max", "with Sum"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.Allreduce(c, []int{1}, []int{0}, pick[mpi.Op[int]](odd(c, wrong), mpi.Max, mpi.Sum)) // @op
	}},
	"user's operation": {mpi.ErrMismatch, []string{"at @userop, with the operation at @keep", "operation at @replace"}, func(c *mpi.Comm, wrong bool) error {
		keep := mpi.NewOp(func(_, _ []int) {}, false)                              // @keep
		replace := mpi.NewOp(func(acc, next []int) { copy(acc, next) }, false)     // @replace
		return mpi.Scan(c, []int{1}, []int{0}, pick(odd(c, wrong), keep, replace)) // @userop
	}},
	"type": {mpi.ErrMismatch, []string{"their type", "rank 2: Bcast at @floats, with float64", "at @ints, with int64"}, func(c *mpi.Comm, wrong bool) error {
		if odd(c, wrong) {
			return mpi.Bcast(c, []float64{1}, 0) // @floats
		}
		return mpi.Bcast(c, []int64{1}, 0) // @ints
	}},
	"type of a struct": {mpi.ErrMismatch, []string{"their type", "rank 2: Bcast at @triple, with main.triple"}, func(c *mpi.Comm, wrong bool) error {
		type head struct {
			a int16
			b float32
		}
		type tail head // the same type, which its process knows by another name
		type triple struct{ a, b, c int16 }
		switch {
		case c.Rank() != 2:
			return mpi.Bcast(c, []head{{1, 2}}, 0)
		case wrong:
			return mpi.Bcast(c, []triple{{1, 2, 3}}, 0) // @triple
		}
		return mpi.Bcast(c, []tail{{}}, 0)
	}},
	"two collectives at once": {mpi.ErrComm, []string{"Barrier at @twice starts while another goroutine is in Barrier at @twice"}, func(c *mpi.Comm, wrong bool) error {
		dup, _ := c.Dup()
		if wrong && c.Rank() != 0 { // so neither of rank 0's can end
			return second(c.Probe(0, 0))
		}
		ended := make(chan error)
		for _, on := range []*mpi.Comm{c, pick(wrong, c, dup)} {
			go func() { ended <- on.Barrier() }() // @twice
		}
		return errors.Join(<-ended, <-ended)
	}},
	"count": {mpi.ErrMismatch, []string{"their count", "rank 2: Bcast at @count, with 5 elements", "with 4 elements"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.Bcast(c, make([]int, pick(odd(c, wrong), 5, 4)), 0) // @count
	}},
	"count of a block": {mpi.ErrMismatch, []string{"their count", "rank 2: Gather at @block, with 1 elements"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.Gather(c, make([]int, pick(odd(c, wrong), 1, 2)), make([]int, 6), 0) // @block
	}},
	"count of a varying block": {mpi.ErrMismatch, []string{"at @varying: mpi: rank 0: Gatherv", "the call is at @varying, called from .*check_test.go"}, func(c *mpi.Comm, wrong bool) error {
		return mpi.Gatherv(c, make([]int, pick(odd(c, wrong), 1, 2)), make([]int, 6), []int{2, 2, 2}, 0) // @varying
	}},
	"ignored call on a nil communicator": {mpi.ErrComm, []string{"at @nilComm: mpi: Barrier: .*it is nil"}, func(c *mpi.Comm, wrong bool) error {
		part, err := c.Split(pick(odd(c, wrong), mpi.Undefined, 0), 0)
		_ = part.Barrier() // @nilComm
		return err
	}},
	"relies on buffering": {mpi.ErrDeadlock, []string{"0 -> 1 -> 2 -> 0", `ranks 0-2: Send to rank\+1, tag 4 at @unsafe`, "relies on buffering"}, func(c *mpi.Comm, wrong bool) error {
		left, right := (c.Rank()+2)%3, (c.Rank()+1)%3
		if wrong {
			return errors.Join(mpi.Send(c, []int{1}, right, 4), second(mpi.Recv(c, []int{0}, left, 4))) // @unsafe
		}
		return second(mpi.Sendrecv(c, []int{1}, right, 4, []int{0}, left, 4))
	}},
	"relies on a collective's buffering": {mpi.ErrDeadlock, []string{"Bcast at @hasty", "rank 2: Recv from 0, tag 1"}, func(c *mpi.Comm, wrong bool) error {
		if wrong {
			_ = deliver(c, 2, 1, 1)
		}
		err := mpi.Bcast(c, []int{}, 0) // @hasty
		return errors.Join(err, deliver(c, 0, 1, 1), deliver(c, pick(wrong, -1, 2), 1, 1))
	}},
	"buffer changed": {mpi.ErrBuffer, []string{"the buffer of Isend to 2, tag 1 at @changed was changed"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() != 0 {
			return errors.Join(c.Barrier(), deliver(c, 2, 2, 1))
		}
		buf := []int{1, 2}
		send := mpi.Isend(c, buf, 2, 1) // @changed
		if wrong {
			buf[1] = 3
		}
		err := c.Barrier()
		<-send.Done()
		buf[0] = 4
		return err
	}},
	"buffer of a persistent send changed": {mpi.ErrBuffer, []string{"SendInit to 2, tag 1 at @restart was changed"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() != 0 {
			return errors.Join(c.Barrier(), deliver(c, 2, 2, 1))
		}
		buf := make([]int, 4)
		column, _ := mpi.TypeVector(2, 1, 2, mpi.TypeOf[int]())
		send := mpi.SendInit(c, buf, 2, 1, mpi.As(column, 1))
		err := send.Start() // @restart
		buf[pick(wrong, 2, 1)] = 1
		return errors.Join(err, c.Barrier(), mpi.WaitAll(send))
	}},
	"receive into a collective in place": {mpi.ErrBuffer, []string{"at @over receives into memory that the pending IreduceScatter at @scatter"}, func(c *mpi.Comm, wrong bool) error {
		var receive *mpi.Request
		buf := []int{1, 2, 3}
		sum := mpi.IreduceScatter(c, buf, buf, []int{1, 1, 1}, mpi.Sum) // @scatter
		if wrong {
			receive = mpi.Irecv(c, buf[:1], 0, 0) // @over
		}
		return mpi.WaitAll(sum, receive)
	}},
	"overlapping receives": {mpi.ErrBuffer, []string{"Irecv from 0, tag 2 at @later receives into memory that the pending Irecv from 0, tag 1 at @earlier"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() != 2 {
			return errors.Join(c.Barrier(), deliver(c, 0, 2, 1, 2))
		}
		buf := make([]int, 4)
		a := mpi.Irecv(c, buf[:2], 0, 1)                 // @earlier
		b := mpi.Irecv(c, buf[pick(wrong, 1, 2):], 0, 2) // @later
		return errors.Join(c.Barrier(), mpi.WaitAll(a, b))
	}},
	"overlapping columns": {mpi.ErrBuffer, []string{"at @column receives into memory that the pending Irecv"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() != 2 {
			return errors.Join(c.Barrier(), deliver(c, 0, 2, 1, 2))
		}
		buf := make([]int, 6)
		column, _ := mpi.TypeVector(2, 1, 2, mpi.TypeOf[int]())
		a := mpi.Irecv(c, buf, 0, 1, mpi.As(column, 1))
		b := mpi.Irecv(c, buf[pick(wrong, 2, 1):], 0, 2, mpi.As(column, 1)) // @column
		return errors.Join(c.Barrier(), mpi.WaitAll(a, b))
	}},
	"collective into a pending send": {mpi.ErrBuffer, []string{"Allreduce at @into receives into memory that the pending Isend to 2, tag 1 at @held sends"}, func(c *mpi.Comm, wrong bool) error {
		var send *mpi.Request
		buf := []int{1}
		if c.Rank() == 0 {
			send = mpi.Isend(c, buf, 2, 1) // @held
		}
		err := mpi.Allreduce(c, buf, pick(wrong, buf, []int{0}), mpi.Sum) // @into
		return errors.Join(err, deliver(c, 2, 1, 1), mpi.WaitAll(send))
	}},
	"leaked request": {nil, []string{"rank 0 .* leaked the request of Isend to 2, tag 1 at @leak"}, func(c *mpi.Comm, wrong bool) error {
		var send *mpi.Request
		if c.Rank() == 0 {
			send = mpi.Isend(c, []int{1}, 2, 1) // @leak
		}
		return errors.Join(deliver(c, 2, 1, 1), c.Barrier(), mpi.WaitAll(pick(wrong, nil, send)))
	}},
	"leaked collective": {nil, []string{"rank 2 .* leaked the request of Ibarrier at @ibarrier"}, func(c *mpi.Comm, wrong bool) error {
		barrier := c.Ibarrier() // @ibarrier
		return mpi.WaitAll(pick(odd(c, wrong), nil, barrier))
	}},
	"never received": {mpi.ErrDeadlock, []string{"rank 0: Send to 2, tag 1 at @lost", "ranks 1-2: returned", "never received"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() == 0 {
			return mpi.Send(c, []int{}, 2, 1) // @lost
		}
		return deliver(c, pick(wrong, -1, 2), 0, 1)
	}},
	"buffered and never received": {mpi.ErrDeadlock, []string{"rank 0: returned, leaving Bsend to 2, tag 1 at @bsend", "never received"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() == 0 {
			return mpi.Bsend(c, []int{1}, 2, 1) // @bsend
		}
		return deliver(c, pick(wrong, -1, 2), 1, 1)
	}},
	"ignored truncation": {mpi.ErrTruncate, []string{"Irecv from 0, tag 1 at @short: message has 2"}, func(c *mpi.Comm, wrong bool) error {
		if c.Rank() == 2 {
			<-mpi.Irecv(c, make([]int, pick(wrong, 1, 2)), 0, 1).Done() // @short
		}
		return deliver(c, 0, 2, 1)
	}},
	"access outside an epoch": {mpi.ErrSync, []string{"at @put: .*Put.*no epoch"}, func(c *mpi.Comm, wrong bool) error {
		return withWindow(c, func(win *mpi.Win[int]) error {
			if !wrong {
				_ = win.Fence()
			}
			_ = win.Put((c.Rank()+1)%3, 0, []int{1}) // @put
			return errors.Join(win.Fence(), win.Free())
		})
	}},
	"epoch left open": {mpi.ErrSync, []string{"rank 2 .*window made at @window", "call UnlockAll"}, func(c *mpi.Comm, wrong bool) error {
		return withWindow(c, func(win *mpi.Win[int]) error {
			if err := win.LockAll(); err != nil || odd(c, wrong) {
				return err
			}
			return win.UnlockAll()
		})
	}},
	"Post without Wait": {mpi.ErrSync, []string{"rank 2 .*window made at @window", "call Wait"}, func(c *mpi.Comm, wrong bool) error {
		return withWindow(c, func(win *mpi.Win[int]) error {
			all := win.Group()
			err := errors.Join(win.Post(all), win.Start(all), win.Put((c.Rank()+1)%3, 0, []int{1}), win.Complete())
			if err != nil || odd(c, wrong) {
				return err
			}
			return win.Wait()
		})
	}},
	"Fence at one rank": {mpi.ErrMismatch, []string{"their order", "rank 2: Fence at @fence", "Free at @free"}, func(c *mpi.Comm, wrong bool) error {
		return withWindow(c, func(win *mpi.Win[int]) error {
			if odd(c, wrong) {
				return win.Fence() // @fence
			}
			return win.Free() // @free
		})
	}},
	"lock not held": {mpi.ErrSync, []string{"at @unlock: shmem: PE 2"}, func(c *mpi.Comm, wrong bool) error {
		pe, err := shmem.New(c)
		if err != nil {
			return err
		}
		locks, err := shmem.NewLocks(pe, 1)
		if err == nil && !odd(c, wrong) {
			err = locks.Lock(0)
		}
		if err == nil {
			_ = locks.Unlock(0) // @unlock
		}
		return errors.Join(err, pe.Close())
	}},
}
