package xdev

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A Process is the ranks of a job that share one heap, and their device.
type Process struct {
	// Host holds the *shm.Host through which the process shares memory, once it has one. That package imports this.
	Host atomic.Value

	view      *recovery.View
	table     *topo.Table
	job       Job
	first     int // the lowest local rank
	endpoints []*Endpoint
	device    Device
	links     [topo.Network + 1]link // by distance
	spins     bool
	budget    Budget
	judge     atomic.Pointer[func(Suspicion)]

	failed    chan struct{}
	closeOnce sync.Once
	mu        sync.Mutex // guards the fields below
	err       error
	meetings  map[Meeting]*meeting
	cleanups  map[*func()]struct{} // see AfterClose
	closed    bool                 // Close has taken the cleanups
}

// Open starts this process's part of job on a device.
func Open(job *Job, open Opener) (*Process, error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	p := &Process{job: *job, first: job.Starts[job.Process], failed: make(chan struct{})}
	p.job.Founders = cmp.Or(job.Founders, job.Processes())
	p.table = topo.New(job.Starts, job.Process, p.job.Founders)
	p.job.table = p.table
	p.view = recovery.NewView(p.table, (*localRanks)(p))
	p.job.EagerLimit = cmp.Or(job.EagerLimit, DefaultEagerLimit)
	p.job.Budget = cmp.Or(job.Budget, DefaultBudget)
	p.budget.Repay(p.job.Budget)

	local := job.Starts[job.Process+1] - p.first
	p.spins = local <= runtime.GOMAXPROCS(0) && max(local, job.HostRanks) <= cmp.Or(job.CPUs, wait.CPUs())
	p.endpoints = make([]*Endpoint, local)
	for i := range p.endpoints {
		p.endpoints[i] = &Endpoint{process: p, rank: p.first + i, spins: p.spins}
		p.endpoints[i].waiter.Init((*driver)(p.endpoints[i]), p.spins)
	}
	device, err := open(p)
	if err != nil {
		return nil, err
	}
	p.device = device
	for to := range p.links {
		if l := device.Link(topo.Distance(to)); l != nil {
			p.SetLink(topo.Distance(to), l)
		}
	}
	wait.Enroll(local)
	return p, nil
}

func (j *Job) validate() error {
	if len(j.Starts) < 2 || j.Starts[0] != 0 || j.Process < 0 || j.Process >= j.Processes() {
		return fmt.Errorf("xdev: process %d is not in the placement %v", j.Process, j.Starts)
	}
	if j.Size() > MaxRanks {
		return fmt.Errorf("xdev: %w: %d ranks, where the most is %d", ErrLimit, j.Size(), MaxRanks)
	}
	for p := range j.Processes() {
		if j.Starts[p] >= j.Starts[p+1] {
			return fmt.Errorf("xdev: process %d has no ranks", p)
		}
	}
	if j.Budget < 0 {
		return errors.New("xdev: the budget is negative")
	}
	return nil
}

// Job returns the job, with its defaults filled in. It must not be changed.
func (p *Process) Job() *Job { return &p.job }

// Table returns where each rank of the job is.
func (p *Process) Table() *topo.Table { return p.table }

// View returns what the process knows of deaths.
func (p *Process) View() *recovery.View { return p.view }

// Endpoints returns the endpoints of the local ranks, in order.
func (p *Process) Endpoints() []*Endpoint { return p.endpoints }

// Endpoint returns the endpoint of a rank, or nil if it runs in another process.
func (p *Process) Endpoint(rank int) *Endpoint {
	if i := rank - p.first; uint(i) < uint(len(p.endpoints)) {
		return p.endpoints[i]
	}
	return nil
}

// Device returns the device that the process was opened on.
func (p *Process) Device() Device { return p.device }

// Budget returns the budget that all devices of the process share.
func (p *Process) Budget() *Budget { return &p.budget }

// Spins reports whether each rank has a CPU, so that waiting ranks poll without pause.
func (p *Process) Spins() bool { return p.spins }

// distance returns how far away peer is. For AnySource, it is the farthest rank's distance.
func (p *Process) distance(peer int) topo.Distance { return p.table.Distance(peer) }

// A link is a Link and its traits.
type link struct {
	Link
	Traits
}

// SetLink is for a device whose Link returns nil for a distance. It calls this before any rank is known to be that far away.
func (p *Process) SetLink(to topo.Distance, l Link) { p.links[to] = link{l, l.Traits()} }

func (p *Process) link(peer int) *link { return &p.links[p.distance(peer)] }

// Fail ends the process's part in the job: blocked and later calls return err.
// Only the first call counts. The caller must hold no lock that a [Link] takes.
func (p *Process) Fail(err error) {
	if p.record(err) {
		p.endCalls(err)
	}
}

// FailSoon is Fail for a caller that may hold any lock. Err has the error at once, and the calls end a moment later.
func (p *Process) FailSoon(err error) {
	if p.record(err) {
		go p.endCalls(err)
	}
}

// record reports whether err is the process's first failure.
func (p *Process) record(err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return false
	}
	p.err = err
	close(p.failed)
	return true
}

func (p *Process) endCalls(err error) {
	for _, e := range p.endpoints {
		e.fail(err)
	}
	p.view.Close(err)
}

// Failed is closed by Fail and by Close.
func (p *Process) Failed() <-chan struct{} { return p.failed }

// Err returns the error given to Fail, ErrClosed, or nil.
func (p *Process) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Close frees the device. Call it after Fail or once every rank of the job has
// returned: until then, this process may hold messages that others need.
func (p *Process) Close() (err error) {
	p.closeOnce.Do(func() {
		p.Fail(ErrClosed)
		for _, e := range p.endpoints {
			e.stopProgress()
		}
		err = p.device.Close()
		wait.Enroll(-len(p.endpoints))
		p.mu.Lock()
		cleanups := p.cleanups
		p.cleanups, p.closed = nil, true
		p.mu.Unlock()
		for f := range cleanups {
			(*f)()
		}
	})
	return err
}

// AfterClose has Close call f once the device is freed, or calls f now if that has happened.
// The result withdraws f, and reports whether it was in time.
func (p *Process) AfterClose(f func()) (stop func() bool) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		if p.cleanups == nil {
			p.cleanups = make(map[*func()]struct{})
		}
		p.cleanups[&f] = struct{}{}
	}
	p.mu.Unlock()
	if closed {
		f()
	}
	return func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		_, pending := p.cleanups[&f]
		delete(p.cleanups, &f)
		return pending
	}
}
