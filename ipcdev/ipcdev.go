// Package ipcdev is the device for the processes of one host. It runs on Linux.
//
// Two processes that talk have a link (link.go), with a ring in shared memory for
// each direction (frame.go). A message up to the eager limit is copied into the
// ring (send.go) and out of it (receive.go). A larger one waits for its receive.
// The kernel then copies it once, with both processes sharing the
// work (singlecopy.go), or else it goes through the ring too. Waiting ranks poll
// the rings, and a goroutine does while none of them does (background.go).
//
// Nothing in shared memory is trusted: a length, an index or an address is
// checked before it is used, and a wrong one fails the process.
package ipcdev

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	process   *xdev.Process
	job       *xdev.Job
	host      *shm.Host
	only      *xdev.Endpoint                       // the process's rank, if it has just one
	allowance int                                  // what each founder may have this process store, as xdev.Cost counts
	links     topo.ByProcess[atomic.Pointer[link]] // made on first use
	watched   xdev.Watchlist[*link]
	pooled    *shm.Mapping // the memory of pool
	pool      *xdev.Pool

	mu      sync.Mutex // guards the making of links, active and stopped
	active  []*link    // those whose peers are alive
	stopped bool
	aborts  sync.WaitGroup // aborts of links, each of which may have to wait for its peer

	background
}

// Open starts the device on its own, for a job whose processes all share one host.
func Open(p *xdev.Process) (xdev.Device, error) {
	host, err := joinAlone(p)
	if err != nil {
		return nil, fmt.Errorf("ipcdev: %w", err)
	}
	return OpenOn(p, host)
}

// OpenOn starts the device for the processes of a host, and takes that over.
func OpenOn(p *xdev.Process, host *shm.Host) (xdev.Device, error) {
	job := p.Job()
	pooled, err := host.Pool(job.Process)
	if err != nil {
		host.Close()
		return nil, fmt.Errorf("ipcdev: cannot map shared memory: %w", err)
	}
	d := &device{
		process: p, job: job, host: host, pooled: pooled, pool: xdev.NewPool(pooled.Bytes()),
		allowance: job.Budget / 4 / len(host.Members()),
	}
	d.links.Init(job.Founders)
	p.Budget().Repay(-d.allowance * len(host.Members()))
	if len(p.Endpoints()) == 1 {
		d.only = p.Endpoints()[0]
	}
	p.View().OnDeath(d.drop)
	d.start()
	return d, nil
}

// joinAlone finds the host for a device that runs without hybdev.
func joinAlone(p *xdev.Process) (*shm.Host, error) {
	job := p.Job()
	if job.Exchange == nil {
		return nil, errors.New("the job has no Exchange")
	}
	host, err := shm.Join(p, func() error {
		_, err := job.Exchange(nil)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case host != nil && len(host.Members()) == job.Processes():
		return host, nil
	case host != nil:
		host.Close()
	}
	return nil, errors.New("the job's processes cannot all share memory: use hybdev")
}

// linkTo returns the link to the process of a rank, or nil if there is none and
// that process is dead, or this one has failed.
func (d *device) linkTo(rank int) *link { return d.linkWith(d.job.ProcessOf(rank)) }

func (d *device) linkWith(peer int) *link {
	if l := d.links.At(peer).Load(); l != nil {
		return l
	}
	return d.connect(peer)
}

func (d *device) connect(peer int) *link {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.links.At(peer).Load(); l != nil || d.stopped || d.process.Table().IsDead(peer) {
		return l
	}
	l, err := newLink(d, peer)
	if err != nil {
		go d.host.Fail(d.job.Process, fmt.Errorf("cannot map memory to share with %s: %w", d.job.Describe(peer), err))
		return nil
	}
	d.active = append(d.active, l)
	d.links.At(peer).Store(l)
	d.host.Announce(peer)
	return l
}

func (d *device) alive(rank int) bool { return d.process.Table().Alive(rank) }

// drop ends every transfer with a process that has been declared dead.
func (d *device) drop(peer int) {
	d.host.AnswerBell()
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.links.At(peer).Load()
	if l == nil {
		d.host.Forget(peer)
	} else if slices.Contains(d.active, l) && !d.stopped {
		d.active = slices.DeleteFunc(d.active, func(other *link) bool { return other == l })
		l.ended.Store(true)
		d.aborts.Go(func() {
			l.abort(xdev.ErrProcFailed)
			d.forget(l)
		})
	}
}

// forget frees a link that has been aborted.
func (d *device) forget(l *link) {
	if d.watched.Remove(l); l.connected != nil {
		l.connected.Disconnect(d.process.Table().Starts()[l.peer])
	}
	d.links.At(l.peer).Store(nil)
	l.release()
	d.host.Forget(l.peer)
}

// Poll implements xdev.Device. Any rank's call serves the whole process.
func (d *device) Poll(int, bool) bool {
	if !d.polled.Load() {
		d.polled.Store(true)
	}
	return d.poll()
}

// poll takes no lock and writes nothing unless there is work.
func (d *device) poll() (progress bool) {
	if d.host.Announced() {
		for peer := range d.host.NewSenders {
			if l := d.linkWith(peer); l != nil {
				d.watched.Add(l)
			}
		}
		d.host.RingBellIfAsleep(d.job.Process) // the background may have looked before the links were listed
	}
	for _, l := range d.watched.Poll() {
		if l.hasWork() && l.progress() {
			progress = true
		}
	}
	runtime.KeepAlive(d) // and with it the mappings
	return progress
}

// drain polls until nothing is left to do, and reports false if there is no end to it.
func (d *device) drain() bool {
	const maxPolls = 256
	for range maxPolls {
		if !d.poll() {
			return true
		}
	}
	return false
}

// Traffic implements xdev.Carrier.
func (d *device) Traffic() (sent, consumed uint64) {
	d.drain() // Plain frames wait for their rank, which may have returned
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.active {
		s, c := l.traffic()
		sent, consumed = sent+s, consumed+c
	}
	return sent, consumed
}

// stop is the one way the device ends, after a failure or a normal Close.
func (d *device) stop() {
	d.mu.Lock()
	d.stopped = true
	d.mu.Unlock()
	for _, l := range d.active {
		d.aborts.Go(func() { l.abort(d.process.Err()) })
	}
	d.aborts.Wait()
	d.host.Disconnect()
}

// Close implements xdev.Device.
func (d *device) Close() error {
	<-d.done
	for _, l := range d.active {
		l.release()
	}
	d.pooled.Release()
	d.host.Close()
	return nil
}
