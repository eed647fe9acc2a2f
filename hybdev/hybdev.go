// Package hybdev routes each message by its destination: to smpdev for a rank of
// the same process, to ipcdev for one of the same host, and else to a network
// device. All feed each rank's one matching engine, so a receive from any source
// needs nothing from this package.
package hybdev

import (
	"errors"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/ipcdev"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	table *topo.Table
	// routes has the device for each distance, or nil if no rank is that far away.
	routes [topo.Network + 1]xdev.Device
	opened []xdev.Device
}

// A carrier is a device whose routes between processes all count their traffic.
type carrier struct{ *device }

// Over returns the hybrid device over a network device. A job of one process
// opens the network only if it runs on an MPI library, which Comm.Native needs.
//
// The processes of a host find each other during the network device's first call
// of the job's Exchange. If it makes none, it carries their messages too.
func Over(openNetwork xdev.Opener) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		heap, err := smpdev.Open(p)
		if err != nil || p.Job().Processes() == 1 && !libmpi.IsStarted() {
			return heap, err
		}
		d := &device{table: p.Table(), opened: []xdev.Device{heap}}
		d.routes[topo.Heap] = heap
		if err := d.open(p, openNetwork); err != nil {
			p.Fail(err) // which must come before a device's Close
			return nil, errors.Join(err, d.Close())
		}
		if _, counts := d.routes[topo.Network].(xdev.Carrier); counts || d.routes[topo.Network] == nil {
			return carrier{d}, nil
		}
		return d, nil
	}
}

func (d *device) open(p *xdev.Process, openNetwork xdev.Opener) error {
	var network xdev.Device
	host, err := shm.Join(p, func() (err error) {
		network, err = openNetwork(p)
		return err
	})
	if err != nil {
		return err
	}
	d.opened = append(d.opened, network)
	if d.table.Distance(xdev.AnySource) != topo.Host {
		d.routes[topo.Network] = network
	}
	if host == nil {
		return nil
	}
	if len(host.Members()) == 1 {
		host.Close()
		return nil
	}
	if d.routes[topo.Host], err = ipcdev.Open(p); err == nil {
		d.opened = append(d.opened, d.routes[topo.Host])
	}
	return err
}

func (d *device) Link(to topo.Distance) xdev.Link {
	if d.routes[to] == nil {
		return nil
	}
	return d.routes[to].Link(to)
}

// Poll gives each route a turn, so that none starves another. Shared memory
// costs a few loads, so it is polled whatever the rank waits for.
func (d *device) Poll(rank int, remote bool) bool {
	progress := d.routes[topo.Heap].Poll(rank, remote)
	if host := d.routes[topo.Host]; host != nil && host.Poll(rank, remote) {
		progress = true
	}
	network := d.routes[topo.Network]
	return remote && network != nil && network.Poll(rank, remote) || progress
}

func (d *device) Park(rank int, remote bool) {
	for _, route := range &d.routes {
		if route != nil {
			route.Park(rank, remote)
		}
	}
}

func (d *device) Unpark(rank int, remote bool) {
	for _, route := range &d.routes {
		if route != nil {
			route.Unpark(rank, remote)
		}
	}
}

func (d *device) Close() (err error) {
	for _, opened := range slices.Backward(d.opened) {
		err = errors.Join(err, opened.Close())
	}
	return err
}

// Traffic implements xdev.Carrier.
func (c carrier) Traffic() (sent, consumed uint64) {
	for _, route := range c.routes[topo.Host:] {
		if counter, ok := route.(xdev.Carrier); ok {
			s, c := counter.Traffic()
			sent, consumed = sent+s, consumed+c
		}
	}
	return sent, consumed
}
