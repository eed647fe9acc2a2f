//go:build cgo && (openmpi || mpich)

package libmpi

import (
	"errors"
	"sync"
	"sync/atomic"
)

// A tenancy is the job that runs on the library, and the communicators made for it.
type tenancy struct {
	tenant atomic.Pointer[any]

	mu     sync.Mutex // guards leases
	leases map[*Lease]struct{}
}

// Serve records whose device runs on the library, until Vacate.
func (w *World) Serve(tenant any) { w.tenant.Store(&tenant) }

// Serving reports whether tenant was given to Serve.
func Serving(tenant any) bool {
	if w := Started(); w != nil {
		current := w.tenant.Load()
		return current != nil && *current == tenant
	}
	return false
}

// A Lease is a communicator that lasts until it is released, or the tenant leaves.
type Lease struct {
	Comm
	world *World
}

// Lease is [Comm.Subset] of the world.
func (w *World) Lease(ranks []int) (*Lease, error) {
	comm, err := w.Subset(ranks)
	if err != nil {
		return nil, err
	}
	l := &Lease{comm, w}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.leases == nil {
		w.leases = map[*Lease]struct{}{}
	}
	w.leases[l] = struct{}{}
	return l, nil
}

// Leases returns how many are out.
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
	defer w.mu.Unlock()
	if _, out := w.leases[l]; !out {
		return nil
	}
	delete(w.leases, l)
	return l.Free()
}

// Vacate forgets the tenant, and releases its leases.
func (w *World) Vacate() (err error) {
	w.tenant.Store(nil)
	w.mu.Lock()
	defer w.mu.Unlock()
	for l := range w.leases {
		err = errors.Join(err, l.Free())
	}
	clear(w.leases)
	return err
}
