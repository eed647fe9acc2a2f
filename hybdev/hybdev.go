// Package hybdev routes each message by its destination: to smpdev for a rank of
// the same process, to ipcdev for one of the same host, and else to a network
// device. All feed each rank's one matching engine, so a receive from any source
// needs nothing from this package.
package hybdev

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/ipcdev"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	process *xdev.Process
	heap    xdev.Device
	// routes has the device for each distance past the heap, or nil while no rank is that far away.
	routes [topo.Network + 1]atomic.Pointer[xdev.Device]

	parking sync.Mutex // guards parked, and the stores to routes
	parked  int        // goroutines that wait for another process

	opening sync.Mutex // guards the rest
	opened  []xdev.Device
	network xdev.Device
	host    *shm.Host // until ipcdev has it
	closed  bool
}

// A carrier is a device whose routes between processes all count their traffic.
type carrier struct{ *device }

// Over returns the hybrid device over a network device. A job of one process opens the
// network only once it grows, or if it runs on an MPI library, which Comm.Native needs.
//
// The processes of a host find each other during the network device's first call
// of the job's Exchange. If it makes none, it carries their messages too.
func Over(openNetwork xdev.Opener) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		heap, err := smpdev.Open(p)
		alone := p.Job().Processes() == 1 && !libmpi.IsStarted()
		if err != nil || alone && !p.Job().Growable {
			return heap, err
		}
		d := &device{process: p, heap: heap, opened: []xdev.Device{heap}}
		if alone {
			p.View().OnGrowth(sync.OnceFunc(func() { d.later(func() error { return d.open(openNetwork) }) }))
			return carrier{d}, nil
		}
		if err := d.open(openNetwork); err != nil {
			p.Fail(err) // which must come before a device's Close
			return nil, errors.Join(err, d.Close())
		}
		if _, counts := d.network.(xdev.Carrier); counts || d.routes[topo.Network].Load() == nil {
			return carrier{d}, nil
		}
		return d, nil
	}
}

func (d *device) open(openNetwork xdev.Opener) (err error) {
	p := d.process
	d.host, err = shm.Join(p, func() (err error) {
		d.network, err = openNetwork(p)
		return err
	})
	if err != nil {
		return err
	}
	d.opened = append(d.opened, d.network)
	p.SetLink(topo.Network, d.network.Link(topo.Network))
	p.View().OnArrival(d.meet)
	if p.Table().Distance(xdev.AnySource) == topo.Network || libmpi.IsStarted() {
		d.route(topo.Network, d.network)
	}
	switch {
	case d.host == nil:
	case len(d.host.Members()) > 1:
		return d.openHost()
	case !p.Job().Growable:
		d.host.Close()
		d.host = nil
	}
	return nil
}

func (d *device) openHost() error {
	host := d.host
	d.host = nil
	ipc, err := ipcdev.OpenOn(d.process, host)
	if err == nil {
		d.opened = append(d.opened, ipc)
		d.process.SetLink(topo.Host, ipc.Link(topo.Host))
		d.route(topo.Host, ipc)
	}
	return err
}

// meet opens the route to a process that has been introduced, if it is the first at its distance.
func (d *device) meet(a recovery.Arrival, _ *sync.WaitGroup) []byte {
	d.later(func() error {
		if table := d.process.Table(); table.Host(a.Process) != table.Host(table.Self()) {
			d.route(topo.Network, d.network)
		} else if d.host != nil {
			return d.openHost()
		}
		return nil
	})
	return nil
}

// later opens something while the ranks run. They cannot go on without it.
func (d *device) later(open func() error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	if d.closed {
		return
	}
	if err := open(); err != nil {
		d.process.Fail(fmt.Errorf("%w: it cannot take on newcomers: %w", xdev.ErrProcFailed, err))
	}
}

// route has a device polled from now on, and tells it of the goroutines that are parked.
func (d *device) route(to topo.Distance, over xdev.Device) {
	d.parking.Lock()
	defer d.parking.Unlock()
	if d.routes[to].CompareAndSwap(nil, &over) {
		for range d.parked {
			over.Park(xdev.AnySource, true)
		}
	}
}

// Link leaves the other distances to SetLink.
func (d *device) Link(to topo.Distance) xdev.Link {
	if to != topo.Heap {
		return nil
	}
	return d.heap.Link(to)
}

// Poll gives each route a turn, so that none starves another. Shared memory
// costs a few loads, so it is polled whatever the rank waits for.
func (d *device) Poll(rank int, remote bool) bool {
	progress := d.heap.Poll(rank, remote)
	if host := d.routes[topo.Host].Load(); host != nil && (*host).Poll(rank, remote) {
		progress = true
	}
	network := d.routes[topo.Network].Load()
	return remote && network != nil && (*network).Poll(rank, remote) || progress
}

func (d *device) Park(rank int, remote bool) {
	if d.heap.Park(rank, remote); remote {
		d.tellRoutes(xdev.Device.Park, rank, 1)
	}
}

func (d *device) Unpark(rank int, remote bool) {
	if d.heap.Unpark(rank, remote); remote {
		d.tellRoutes(xdev.Device.Unpark, rank, -1)
	}
}

func (d *device) tellRoutes(tell func(xdev.Device, int, bool), rank, change int) {
	d.parking.Lock()
	defer d.parking.Unlock()
	d.parked += change
	for i := range d.routes {
		if route := d.routes[i].Load(); route != nil {
			tell(*route, rank, true)
		}
	}
}

func (d *device) Close() (err error) {
	d.opening.Lock()
	defer d.opening.Unlock()
	if d.closed = true; d.host != nil {
		d.host.Close()
	}
	for _, opened := range slices.Backward(d.opened) {
		err = errors.Join(err, opened.Close())
	}
	return err
}

// Traffic implements xdev.Carrier.
func (c carrier) Traffic() (sent, consumed uint64) {
	for i := range c.routes {
		if route := c.routes[i].Load(); route != nil {
			if counter, ok := (*route).(xdev.Carrier); ok {
				s, c := counter.Traffic()
				sent, consumed = sent+s, consumed+c
			}
		}
	}
	return sent, consumed
}
