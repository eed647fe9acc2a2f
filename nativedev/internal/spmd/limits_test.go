//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpi"
)

// swap exchanges n numbers between two ranks, and checks them.
func swap(c *mpi.Comm, n, tag int) error {
	peer, got := 1-c.Rank(), make([]int, n)
	_, err := mpi.Sendrecv(c, slices.Repeat([]int{tag - c.Rank()}, n), peer, tag, got, peer, tag)
	if err == nil && (slices.Min(got) != tag-peer || slices.Max(got) != tag-peer) {
		return fmt.Errorf("the message with tag %d is damaged", tag)
	}
	return err
}

func TestTagsPastTheLibrarysBound(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error { return errors.Join(swap(c, 1, math.MaxInt), swap(c, 1<<16, math.MaxInt)) })
}

func TestMoreCommunicatorsThanMPICHHas(t *testing.T) {
	testenv.Long(t)
	run(t, 2, func(world *mpi.Comm) (err error) {
		comms := make([]*mpi.Comm, 2100)
		for i := 0; i < len(comms) && err == nil; i++ {
			if comms[i], err = world.Dup(); err == nil {
				err = sums(comms[i], i)
			}
		}
		if err = errors.Join(err, leases(256)); err != nil {
			return err
		}
		runtime.KeepAlive(comms)
		for tries := 0; leases(0) != nil && tries < 500; tries++ { // they are collected like any value
			runtime.GC()
			time.Sleep(10 * time.Millisecond)
		}
		return leases(0)
	})
}

func TestMessagePast2GiB(t *testing.T) {
	testenv.Long(t)
	run(t, 2, func(c *mpi.Comm) error {
		const stride = 1<<17 - 1
		data := make([]int64, 1<<28+3)
		if c.Rank() == 0 {
			for i := len(data) - 1; i >= 0; i -= stride {
				data[i] = int64(i)
			}
			return mpi.Send(c, data, 1, 0)
		}
		_, err := mpi.Recv(c, data, 0, 0)
		for i := len(data) - 1; i >= 0 && err == nil; i -= stride {
			if data[i] != int64(i) {
				return fmt.Errorf("element %d is %d", i, data[i])
			}
		}
		return err
	})
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestBlockedGoroutinesCostNoThreadsAndLittleCPU(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		threads := pprof.Lookup("threadcreate").Count()
		errs := make([]error, 1000)
		var group sync.WaitGroup
		for tag := range errs {
			group.Go(func() { _, errs[tag] = mpi.Recv(c, make([]int, 1), 1-c.Rank(), tag) })
		}
		time.Sleep(100 * time.Millisecond)
		const idle = 400 * time.Millisecond
		before := cpuTime()
		time.Sleep(idle)
		if used := cpuTime() - before; used > idle/5 {
			return fmt.Errorf("%v of waiting took %v of CPU", idle, used)
		}
		for tag := range errs {
			if err := mpi.Send(c, []int{tag}, 1-c.Rank(), tag); err != nil {
				return err
			}
		}
		group.Wait()
		if more := pprof.Lookup("threadcreate").Count() - threads; more > 20+runtime.GOMAXPROCS(0) {
			return fmt.Errorf("%d more threads", more)
		}
		return errors.Join(errs...)
	})
}

// Each collection preempts every thread with a signal, and would free a buffer that only C held.
func TestCollectionsDuringTransfers(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) (err error) {
		var stop atomic.Bool
		var collector sync.WaitGroup
		defer collector.Wait()
		defer stop.Store(true)
		collector.Go(func() {
			for !stop.Load() {
				runtime.GC()
			}
		})
		for tag := 0; tag < 8 && err == nil; tag++ {
			err = errors.Join(swap(c, 1<<(3*tag)/2+1, tag), sums(c, tag))
		}
		return err
	})
}

func TestSliceInAStructWithPointers(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		s := &struct {
			name *string
			data [1 << 16]int64
		}{name: new(string)}
		s.data[9] = 1
		_, err := mpi.Sendrecv(c, s.data[:1<<15], 1-c.Rank(), 0, s.data[1<<15:], 1-c.Rank(), 0)
		if err = errors.Join(err, mpi.Allreduce(c, s.data[:], s.data[:], mpi.Sum)); err == nil && s.data[1<<15+9] != 2 {
			return fmt.Errorf("the sum is %d", s.data[1<<15+9])
		}
		return err
	})
}

// Rank 1 waits in the library, for a rank whose send needs it to answer.
func TestReceivesProgressInsideTheLibrary(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		comm, err := libmpi.Started().Subset([]int{0, 1})
		if err != nil {
			return err
		}
		data, meet := make([]byte, 1<<20), bcastByte(0)
		if c.Rank() == 0 {
			time.Sleep(10 * time.Millisecond)
			return errors.Join(mpi.Send(c, data, 1, 0), comm.Collective(meet), comm.Free())
		}
		recv := mpi.Irecv(c, data, 0, 0)
		return errors.Join(comm.Collective(meet), mpi.WaitAll(recv), comm.Free())
	})
}

// The second Isend of a burst is held back, and shares its head with the large message's header.
func TestLargeMessageBehindAShortOneInOneHead(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) (err error) {
		short, long := make([]int, 1), make([]int, large)
		for round := 1; round <= 300 && err == nil; round++ {
			if err = c.Barrier(); c.Rank() == 0 {
				long[large-1] = round
				err = errors.Join(err, mpi.WaitAll(mpi.Isend(c, short, 1, 0), mpi.Isend(c, short, 1, 0), mpi.Isend(c, long, 1, 0)))
				continue
			}
			for _, into := range [][]int{short, short, long} {
				_, recvErr := mpi.Recv(c, into, 0, 0)
				err = errors.Join(err, recvErr)
			}
			if long[large-1] != round {
				err = errors.Join(err, fmt.Errorf("round %d got the message of round %d", round, long[large-1]))
			}
		}
		return err
	})
}

func TestFailureWithTransfersInFlight(t *testing.T) {
	for round := range 4 {
		err := mpi.Run(t.Context(), mpi.Config{NP: 3, Device: "nativedev"}, func(c *mpi.Comm) (err error) {
			out, in := make([]byte, 9<<20), make([]byte, 9<<20)
			if c.Rank() == round%3 {
				reqs := []*mpi.Request{mpi.Irecv(c, in, (c.Rank()+2)%3, 0), mpi.Isend(c, out, (c.Rank()+1)%3, 0)}
				time.Sleep(time.Duration(round) * time.Millisecond)
				runtime.KeepAlive(reqs)
				return errors.New("on purpose")
			}
			for err == nil {
				_, err = mpi.Sendrecv(c, out, (c.Rank()+1)%3, 0, in, (c.Rank()+2)%3, 0)
			}
			return err
		})
		if err == nil || !strings.Contains(err.Error(), "on purpose") {
			t.Fatalf("round %d ended with %v", round, err)
		}
	}
}

func TestErrorsCarryTheLibrarysText(t *testing.T) {
	err := libmpi.Started().Collective(bcastByte(1000))
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "invalid root") {
		t.Fatalf("a broadcast from a root that does not exist gave %v", err)
	}
}

func TestNilDereferencePanics(t *testing.T) {
	defer func() {
		if _, ok := recover().(runtime.Error); !ok {
			t.Error("there was no runtime error")
		}
	}()
	t.Log(*nowhere)
}

var nowhere *int

func bcastByte(root int) *libmpi.Call {
	one := libmpi.Elements{Data: []byte{0}, Count: 1, Type: libmpi.NamedType(libmpi.Byte)}
	return &libmpi.Call{Kind: libmpi.Bcast, Root: root, Recv: libmpi.Side{Elements: one}}
}
