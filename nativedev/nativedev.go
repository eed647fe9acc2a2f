//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
)

// A wire batch travels as a head, which holds its frames, and perhaps a body, which
// is one chunk of a payload. A chunk is large, since the library runs a handshake of its own for each.
var sizes = wire.Sizes{Head: maxInline + wire.HeaderSize, Inline: maxInline, Chunk: 4 << 20}

// maxInline is the longest message in a head. Beyond it, two more copies cost more than a second native message.
const maxInline = 8 << 10

// The tags of the native messages. An empty head says that its sender has closed.
const (
	tagHead = iota
	tagBody
)

type transport struct {
	wire  *wire.Device
	world *libmpi.World
	comm  libmpi.Comm
	sender
	receiver

	slice      wait.TimeSlice
	active     atomic.Bool   // something has happened since the last Sleep
	parked     atomic.Int32  // goroutines that wait for the network and do not poll
	lastActive time.Duration // when Sleep last saw active
	wake       chan struct{}
	timer      *time.Timer
	closed     chan error // the outcome of leave
}

type device struct {
	*wire.Device
	transport *transport
}

// Open starts the device. The job's processes must be the first of those that
// the library's launcher started, in the same order.
func Open(p *xdev.Process) (xdev.Device, error) {
	t := &transport{wake: make(chan struct{}, 1), timer: time.NewTimer(0), closed: make(chan error, 1)}
	_, err := wire.Open(p, sizes, func(w *wire.Device) (wire.Transport, error) {
		t.wire = w
		return t, t.open(w.Job())
	})
	if err != nil {
		return nil, fmt.Errorf("nativedev: %w", err)
	}
	libmpi.Started().Serve(p, t.Wake)
	return &device{t.wire, t}, nil
}

func (t *transport) open(job *xdev.Job) error {
	world, err := libmpi.Start()
	if err != nil {
		return err
	}
	if t.world = world; job.Process != world.Rank || job.Processes() > world.Size {
		return fmt.Errorf("process %d of %d is process %d of %d to the MPI library: start the job with the mpirun of the library that the program was built with",
			job.Process, job.Processes(), world.Rank, world.Size)
	}
	// The exchange can be interrupted if a process fails to come. A native call cannot.
	cards, err := job.Exchange([]byte{wire.Version})
	if err != nil {
		return err
	}
	ranks := make([]int, len(cards))
	for i, card := range cards {
		if ranks[i] = i; len(card) != 1 || card[0] != wire.Version {
			return fmt.Errorf("%s speaks another version of the wire protocol: run the same build everywhere", job.Describe(i))
		}
	}
	if len(ranks) == world.Size {
		t.comm, err = world.Dup()
	} else {
		t.comm, err = world.Subset(ranks)
	}
	if err != nil {
		return err
	}
	t.targets = make([]target, len(ranks))
	return t.receiver.open(t.comm, len(ranks))
}

// fail ends the process for an error of the library's that names no peer.
func (t *transport) fail(err error) { t.wire.Fail(t.wire.Job().Process, err) }

func (t *transport) Poll() bool {
	t.slice.Renew()
	progress := t.sending.Load() && t.pollSends()
	progress = t.world.PollCollectives() || progress
	if t.receiving.TryLock() {
		progress = t.pollReceives(progress) || progress
		t.receiving.Unlock()
	}
	if progress {
		t.markActive()
	}
	return progress
}

// isSending reports whether the library has a send or a collective under way.
func (t *transport) isSending() bool { return t.sending.Load() || t.world.HasCollectives() }

func (t *transport) markActive() {
	if !t.active.Load() {
		t.active.Store(true)
	}
}

// Sleep backs off, because the library cannot say when it has work.
func (t *transport) Sleep() {
	now := wait.Now()
	if t.active.Swap(false) {
		t.lastActive = now
	}
	idle := now - t.lastActive
	if t.isSending() || t.inBody.Load() {
		idle /= transferDivisor
	} else if t.parked.Load() == 0 {
		// The ranks are computing. Looking often would only take their CPU.
		t.sleepFor(max(libmpi.BackoffTime(idle), libmpi.TimerGrain))
		return
	}
	if pause := libmpi.BackoffTime(idle); pause < libmpi.TimerGrain {
		libmpi.Backoff(idle)
	} else {
		t.sleepFor(pause)
	}
}

// transferDivisor shortens the pauses during a transfer, which may progress only while the library is called.
const transferDivisor = 64

func (t *transport) sleepFor(pause time.Duration) {
	t.timer.Reset(pause)
	select {
	case <-t.timer.C:
	case <-t.wake:
	}
}

func (t *transport) Wake() {
	t.markActive()
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (d *device) Link(topo.Distance) xdev.Link { return d }

func (d *device) Traits() xdev.Traits {
	traits := d.Device.Traits()
	traits.Taker = d.transport
	return traits
}

func (d *device) Park(rank int, remote bool) {
	if remote {
		d.transport.parked.Add(1)
		d.transport.Wake()
	}
	d.Device.Park(rank, remote)
}

func (d *device) Unpark(rank int, remote bool) {
	if remote {
		d.transport.parked.Add(-1)
	}
	d.Device.Unpark(rank, remote)
}

// Close waits for every process of the job to have failed or closed.
func (d *device) Close() error {
	return errors.Join(d.Device.Close(), <-d.transport.closed, libmpi.Started().EndJob())
}
