//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

import (
	"sync"
	"sync/atomic"
)

// collectives are the non-blocking calls on a world's leases. The device polls them.
type collectives struct {
	wake    func() // the device's poller; set by Serve
	running atomic.Int32
	polling sync.Mutex // guards table
	table   Table[*collective]
}

type collective struct {
	Request
	done func(error)
}

// Start begins a non-blocking collective. It calls done, or else [World.PollCollectives] does.
func (l *Lease) Start(k *Call, done func(error)) {
	c, w := &collective{done: done}, l.world
	if c.StartCollective(l.Comm, k); c.Done() {
		c.done(c.Err())
		return
	}
	w.polling.Lock()
	defer w.polling.Unlock()
	w.table.Add(&c.Request, c)
	if w.running.Add(1) == 1 {
		w.wake()
	}
}

// HasCollectives reports whether any is under way.
func (w *collectives) HasCollectives() bool { return w.running.Load() > 0 }

// PollCollectives reports whether any has ended.
func (w *collectives) PollCollectives() bool {
	if !w.HasCollectives() || !w.polling.TryLock() {
		return false
	}
	ended := w.table.Test(nil, 1)
	w.running.Add(int32(-len(ended)))
	w.polling.Unlock()
	for _, c := range ended {
		c.done(c.Err())
	}
	return len(ended) > 0
}
