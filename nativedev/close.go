//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"cmp"
	"time"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
)

// A native send cannot be withdrawn. After a failure it ends only because its
// receiver goes on taking messages, and dropping them, until every process has stopped sending.

// A drain receives and discards messages while the transport closes.
type drain struct {
	*transport
	discards *libmpi.Set[struct{}]
	err      error // the first
}

// Close waits until the library has let go of every buffer, which for a send
// needs the receiving process to be alive. It then runs leave in the background.
func (t *transport) Close() error {
	discards, err := libmpi.NewSet[struct{}](t.comm, 1)
	if err != nil {
		t.closed <- nil
		return err
	}
	d := &drain{transport: t, discards: discards}
	d.until(func() bool { return t.sends.Len() == 0 && t.bodies.Len() == 0 })
	for _, b := range t.broken {
		b.Done()
	}
	for _, s := range t.sources {
		if s != nil {
			s.stage.Free()
		}
	}
	go func() { t.closed <- d.leave() }()
	return nil
}

// leave frees the communicator once no message is left in it, where a later
// communicator could find it. A synchronous send that has ended proves that
// all before it have been taken, and tells a peer that still waits not to.
func (d *drain) leave() error {
	for peer := range d.targets {
		if d.targets[peer].used || d.sources[peer] != nil {
			d.until(func() bool { return d.sends.Len() < maxSends })
			_, err := d.sends.Start(libmpi.Ssend, nil, true, peer, tagHead, &sendOp{peer: peer, sends: 1})
			d.note(err)
		}
	}
	d.until(func() bool { return d.sends.Len() == 0 })
	d.note(d.comm.Barrier(func() {
		for d.step() {
		}
	}))
	d.until(func() bool { return d.discards.Len() == 0 && d.heads == nil })
	d.sends.Close()
	d.bodies.Close()
	d.discards.Close()
	d.note(d.comm.Free())
	return d.err
}

func (d *drain) note(err error) { d.err = cmp.Or(d.err, err) }

func (d *drain) until(done func() bool) {
	for active := time.Now(); !done(); {
		if d.step() {
			active = time.Now()
		} else {
			libmpi.Backoff(time.Since(active))
		}
	}
}

// step reports whether anything happened.
func (d *drain) step() bool {
	sent, progress, err := d.reapLocked(nil)
	d.note(err)
	for _, b := range sent {
		b.Done()
	}
	filled, err := d.bodies.Test(nil)
	d.note(err)
	dropped, err := d.discards.Test(nil)
	d.note(err)
	if d.heads != nil {
		closed, err := d.heads.Close()
		if d.note(err); !closed {
			return false // a message that a probe found could still go to the ring
		}
		d.heads, progress = nil, true
	}
	return d.drop() || progress || len(filled)+len(dropped) > 0
}

func (d *drain) drop() bool {
	if d.discards.Len() > 0 {
		return false
	}
	peer, tag, size, err := d.comm.Probe()
	if d.note(err); peer < 0 || err != nil {
		return false
	}
	_, err = d.discards.Start(libmpi.Recv, make([]byte, size), size == 0, peer, tag, struct{}{})
	d.note(err)
	return true
}
