//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// A registry records which job runs on the library, and the communicators made for that job.
type registry struct {
	process atomic.Pointer[any]

	mu      sync.Mutex     // guards leases
	leases  []*Lease       // oldest first
	freeing sync.WaitGroup // calls of Release that are inside the library
}

// Serve records the xdev.Process whose device runs on the library, until EndJob. wake makes that device poll.
func (w *World) Serve(process any, wake func()) {
	w.wake = wake
	w.process.Store(&process)
}

// Serving reports whether process was given to Serve.
func Serving(process any) bool {
	if w := Started(); w != nil {
		current := w.process.Load()
		return current != nil && *current == process
	}
	return false
}

// A Lease is a communicator that lasts until it is released, or the job ends.
type Lease struct {
	Comm
	world *World
}

// Lease is [Comm.Subset] of the world. A process makes one at a time, so those
// that two processes share are made in the same order in both.
func (w *World) Lease(ranks []int) (*Lease, error) {
	comm, err := w.Subset(ranks)
	if err != nil {
		return nil, err
	}
	l := &Lease{comm, w}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leases = append(w.leases, l)
	return l, nil
}

// Leases counts the communicators that have not been released.
func (w *World) Leases() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.leases)
}

// Release frees the communicator, unless that has been done or l is nil.
func (l *Lease) Release() error {
	if l == nil {
		return nil
	}
	w := l.world
	w.mu.Lock()
	i := slices.Index(w.leases, l)
	if i < 0 {
		w.mu.Unlock()
		return nil
	}
	w.leases = slices.Delete(w.leases, i, i+1)
	w.freeing.Add(1)
	w.mu.Unlock()
	defer w.freeing.Done()
	return l.Free()
}

// EndJob undoes Serve, and releases the job's communicators: the newest first in
// every process, since freeing one may wait for its other processes.
func (w *World) EndJob() (err error) {
	w.process.Store(nil)
	w.mu.Lock()
	left := w.leases
	w.leases = nil
	w.mu.Unlock()
	w.freeing.Wait()
	for _, l := range slices.Backward(left) {
		err = errors.Join(err, l.Free())
	}
	return err
}
