//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
)

const (
	// maxLeases is how many native communicators a process makes for collectives.
	// It leaves most of MPICH's 2,048 to the program's C libraries.
	maxLeases = 256
	// maxThreads bounds the threads that a process has waiting in the library.
	maxThreads = 8
)

// nativeComms are a Comm's native twins, each made on first need.
type nativeComms struct {
	collective, program atomic.Pointer[libmpi.Lease]

	inUse    atomic.Bool  // a call has reserved theTwin
	underWay atomic.Int32 // calls that may yet come to use it
	freed    atomic.Bool  // so the last of those releases it
	trials   map[sort]*trial
}

// A reservation is what a rank needs to enter the library. It never waits for one, which could deadlock with other ranks.
type reservation uint8

const (
	theTwin   reservation = 1 << iota // for one call at a time, so that all ranks make theirs in one order
	theMaking                         // of a communicator: the library cannot tell two such calls apart
	aThread
	everything = theTwin | theMaking | aThread
)

var (
	making  atomic.Bool
	threads atomic.Int32
)

func (*nativeComms) needs(blocking bool) reservation {
	if blocking {
		return theTwin | aThread
	}
	return theTwin
}

// reserve takes all that is wanted, and theMaking too if the twin has yet to be made. Otherwise it takes nothing, and returns 0.
func (n *nativeComms) reserve(wanted reservation) (got reservation) {
	if wanted&theTwin != 0 && n.inUse.CompareAndSwap(false, true) {
		if got = theTwin; n.collective.Load() == nil {
			wanted |= theMaking
		}
	}
	if wanted&theMaking != 0 && (got == 0 || libmpi.Started().Leases() < maxLeases) && making.CompareAndSwap(false, true) {
		got |= theMaking
	}
	crowded := false
	if wanted&aThread != 0 {
		got, crowded = got|aThread, threads.Add(1) > maxThreads
	}
	if got != wanted || crowded {
		n.release(&got, everything)
	}
	return got
}

// release gives back some of what is held.
func (n *nativeComms) release(held *reservation, some reservation) {
	if some &= *held; some&theTwin != 0 {
		n.inUse.Store(false)
	}
	if some&theMaking != 0 {
		making.Store(false)
	}
	if some&aThread != 0 {
		threads.Add(-1)
	}
	*held &^= some
}

// withLease calls use with the twin for collectives, which all ranks have voted to use.
func (k *call) withLease(use func(*libmpi.Lease) error) error {
	n := &k.comm.native
	if n.collective.Load() == nil {
		lease, err := k.lease()
		if err != nil {
			return err
		}
		n.collective.Store(lease)
		runtime.AddCleanup(k.comm, func(l *libmpi.Lease) { _ = l.Release() }, lease) // nobody is left to tell
	}
	return use(n.collective.Load())
}

// lease makes a native communicator. Every rank has reserved theMaking, and gives it back.
func (k *call) lease() (*libmpi.Lease, error) {
	defer k.comm.native.release(&k.vote.reserved, theMaking)
	job, processes := k.endpoint.Process().Job(), make([]int, k.comm.Group.Size())
	for i := range processes {
		processes[i] = job.ProcessOf(k.comm.Group.Rank(i))
	}
	return libmpi.Started().Lease(processes)
}

// Native returns the Fortran handle of a native communicator that is the
// program's alone. The first call is collective, and ignores any context.
func (c *Comm) Native() (int, error) {
	if lease := c.native.program.Load(); lease != nil {
		return lease.Fortran(), nil
	}
	if !c.onLibrary() {
		return 0, errors.New("the job does not run on an MPI library: start it with mpjrun -dev nativedev, or with -net nativedev")
	}
	if len(c.leaders) != c.Group.Size() {
		return 0, errors.New("some of its ranks share a process, which is one rank to the MPI library: use nativedev, or Split off one rank of each process")
	}
	if !c.occupy() {
		return 0, ErrBusy
	}
	defer c.vacate()
	k := new(call)
	k.init(c, true)
	k.prepare(&Args{Kind: split, Type: datatype.PackedType}, nil)
	k.toFirstStep()
	var voting builder // takes the place of the call's steps
	voting.vote(c.Group.Size())
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 100*time.Millisecond) {
		k.steps, k.vote = voting.steps, vote{ballot: voteYes, wants: theMaking}
		if k.complete(nil); k.err == nil && k.vote.ballot != 0 {
			break
		}
		if c.native.release(&k.vote.reserved, everything); k.err != nil {
			return 0, k.err
		}
		time.Sleep(rand.N(pause))
	}
	lease, err := k.lease()
	if err != nil {
		k.fail(err)
		return 0, err
	}
	c.native.program.Store(lease)
	return lease.Fortran(), nil
}

// FreeNative frees the native communicators: that of collectives once none can be using it.
func (c *Comm) FreeNative() error {
	c.native.freed.Store(true)
	return errors.Join(c.native.program.Load().Release(), c.native.releaseIfDone())
}

func (n *nativeComms) releaseIfDone() error {
	if !n.freed.Load() || n.underWay.Load() > 0 {
		return nil
	}
	return n.collective.Swap(nil).Release()
}
