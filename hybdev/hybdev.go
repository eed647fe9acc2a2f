// Package hybdev pairs smpdev, for the ranks of one process, with any network
// device, whose channels those ranks share. Both feed each rank's one matching
// engine, so a receive from any source needs nothing from this package.
package hybdev

import (
	"errors"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

type device struct {
	process       *xdev.Process
	heap, network xdev.Device
}

// A carrier is a device whose network counts its traffic.
type carrier struct {
	*device
	xdev.Carrier
}

// Over returns the hybrid device over a network device. A job of one process
// opens the network only if it runs on an MPI library, which Comm.Native needs.
func Over(openNetwork xdev.Opener) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		heap, err := smpdev.Open(p)
		if err != nil || p.Job().Processes() == 1 && !libmpi.IsStarted() {
			return heap, err
		}
		network, err := openNetwork(p)
		if err != nil {
			return nil, errors.Join(err, heap.Close())
		}
		d := &device{p, heap, network}
		if counter, ok := network.(xdev.Carrier); ok {
			return carrier{d, counter}, nil
		}
		return d, nil
	}
}

func (d *device) route(rank int) xdev.Device {
	if d.process.Endpoint(rank) != nil {
		return d.heap
	}
	return d.network
}

func (d *device) TrySend(to int, env xdev.Envelope, data []byte, more bool) bool {
	return d.route(to).TrySend(to, env, data, more)
}

func (d *device) Send(r *xdev.Request)   { d.route(r.Peer).Send(r) }
func (d *device) Cancel(r *xdev.Request) { d.route(r.Peer).Cancel(r) }

// Poll gives each side a turn, so that neither starves the other.
func (d *device) Poll(rank int, remote bool) bool {
	progress := d.heap.Poll(rank, remote)
	return remote && d.network.Poll(rank, remote) || progress
}

func (d *device) Park(rank int, remote bool) {
	d.heap.Park(rank, remote)
	d.network.Park(rank, remote)
}

func (d *device) Unpark(rank int, remote bool) {
	d.heap.Unpark(rank, remote)
	d.network.Unpark(rank, remote)
}

func (d *device) Close() error { return errors.Join(d.network.Close(), d.heap.Close()) }
