// Racy has ranks that share a variable, or with the argument "right" only communicate.
package main

import (
	"errors"
	"os"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

var shared int

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		if os.Args[1] == "right" {
			return right(world)
		}
		return apart(world)
	})
}

// apart has two pairs that never talk to each other, so only the library's
// own state could order the write of one before that of the other.
func apart(world *mpi.Comm) error {
	if err := mpi.Bcast(world, []byte{0}, 0); err != nil { // a type's first use fills a cache, which does order ranks
		return err
	}
	if world.Rank() == 0 {
		time.Sleep(20 * time.Millisecond) // until the others have left that call
		shared++
	} else if world.Rank() >= 2 {
		time.Sleep(300 * time.Millisecond)
	}
	var err error
	for _, n := range []int{1, 1 << 10, 8 << 10, 1 << 18} {
		for turn := range 2 {
			if buf := make([]byte, n); world.Rank()%2 == turn {
				err = errors.Join(err, mpi.Send(world, buf, world.Rank()^1, 0))
			} else {
				time.Sleep(time.Duration(turn) * time.Millisecond) // so that one message waits, and one receive
				_, recvErr := mpi.Recv(world, buf, world.Rank()^1, 0)
				err = errors.Join(err, recvErr)
			}
		}
	}
	if world.Rank() == 2 {
		shared++
	}
	return errors.Join(err, world.Barrier())
}

// right reuses its buffers at once after every kind of call, and passes the right to write shared from rank to rank.
func right(world *mpi.Comm) (err error) {
	rank, size := world.Rank(), world.Size()
	for _, n := range []int{1, 1 << 10, 1 << 15} {
		out, in := make([]float64, n*size), make([]float64, n*size)
		for _, call := range []func() error{
			func() error { return mpi.Allreduce(world, out, in, mpi.Sum) },
			func() error { return mpi.Bcast(world, out, size-1) },
			func() error { return mpi.Alltoall(world, out, in) },
			func() error { return mpi.Gather(world, out[:n], in, 0) },
			func() error { return mpi.WaitAll(mpi.Iallreduce(world, out, in, mpi.Max)) },
			func() error {
				return mpi.WaitAll(mpi.Irecv(world, in, mpi.AnySource, n), mpi.Isend(world, out, (rank+1)%size, n))
			},
		} {
			err = errors.Join(err, call())
			for i := range out {
				out[i], in[i] = in[i], out[i]+1
			}
		}
	}
	for turn := range size {
		if turn == rank {
			shared++
		}
		err = errors.Join(err, world.Barrier())
	}
	return err
}
