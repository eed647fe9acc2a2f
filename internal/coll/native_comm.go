//go:build cgo && (openmpi || mpich || mpiabi)

package coll

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/mpjbuf"
)

// maxLeases is how many native communicators a process makes for collectives.
// It leaves most of MPICH's 2,048 to the program's C libraries.
const maxLeases = 256

// nativeComms are a Comm's native twins, each made on first need.
type nativeComms struct {
	collective, program atomic.Pointer[libmpi.Lease]
}

func (n *nativeComms) hasRoom() bool {
	return n.collective.Load() != nil || libmpi.Started().Leases() < maxLeases
}

// collectiveLease returns nil if the call has failed.
func (k *call) collectiveLease() *libmpi.Lease {
	lease := k.comm.native.collective.Load()
	if lease == nil {
		if lease = k.lease(); lease != nil {
			k.comm.native.collective.Store(lease)
			runtime.AddCleanup(k.comm, func(l *libmpi.Lease) { _ = l.Release() }, lease) // nobody is left to tell
		}
	}
	return lease
}

// leasing is held while a native communicator is made, since the library cannot tell two such calls apart.
var leasing sync.Mutex

// lease makes a native communicator, once every rank is known to be in the call.
// Waiting for the lock could deadlock with another communicator's ranks, so all try until all have it.
func (k *call) lease() *libmpi.Lease {
	job, processes := k.endpoint.Process().Job(), make([]int, k.comm.Group.Size())
	for i := range processes {
		processes[i] = job.ProcessOf(k.comm.Group.Rank(i))
	}
	for pause := 50 * time.Microsecond; k.err == nil; pause = min(2*pause, 100*time.Millisecond) {
		var lease *libmpi.Lease
		var err error
		var ballot byte
		if leasing.TryLock() {
			ballot = voteYes
		}
		if k.vote(ballot) {
			if lease, err = libmpi.Started().Lease(processes); err != nil {
				k.fail(err)
			}
		}
		if ballot != 0 {
			leasing.Unlock()
		}
		if lease != nil {
			return lease
		}
		time.Sleep(rand.N(pause))
	}
	return nil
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
	k.prepare(&Args{Kind: split, Type: mpjbuf.PackedType}, nil)
	k.toFirstStep()
	k.err = c.Endpoint.Check(c.Context) // the votes below take the place of its steps
	if k.vote(voteYes) {
		if lease := k.lease(); lease != nil {
			c.native.program.Store(lease)
			return lease.Fortran(), nil
		}
	}
	return 0, k.err
}

// FreeNative frees the native communicators. One that a collective is using is left to the collector.
func (c *Comm) FreeNative() error {
	err := c.native.program.Load().Release()
	if c.native.collective.Load() != nil && c.occupy() {
		err = errors.Join(err, c.native.collective.Swap(nil).Release())
		c.vacate()
	}
	return err
}
