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
	discards libmpi.Table[*libmpi.Request]
	err      error // the first
}

// Close waits until the library has let go of every buffer, which for a send
// needs the receiving process to be alive. It then runs leave in the background.
func (t *transport) Close() error {
	// A Take or a TrySend may be under way. Both give up when they find these locks held, as they stay.
	t.receiving.Lock()
	if t.mu.Lock(); t.kept != nil {
		t.kept.Done()
	}
	d := &drain{transport: t}
	d.until(func() bool { return t.sends.Len() == 0 && t.bodies.Len() == 0 && !t.world.HasCollectives() })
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
			f := &sendOp{peer: peer}
			f.head.StartBytes(d.comm, libmpi.Ssend, nil, peer, tagHead)
			d.note(d.followLocked(f, &f.head))
		}
	}
	d.until(func() bool { return d.sends.Len() == 0 })
	d.note(d.comm.Barrier(func() {
		for d.step() {
		}
	}))
	d.until(func() bool { return d.discards.Len() == 0 && d.heads == nil })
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
	for _, s := range d.bodies.Test(nil, 1) {
		d.note(s.body.Err())
		progress = true
	}
	for _, r := range d.discards.Test(nil, 1) {
		d.note(r.Err())
		progress = true
	}
	if d.heads != nil {
		closed, err := d.heads.Close()
		if d.note(err); !closed {
			return false // a message that a probe found could still go to the ring
		}
		d.heads, progress = nil, true
	}
	return d.world.PollCollectives() || d.drop() || progress
}

func (d *drain) drop() bool {
	if d.discards.Len() > 0 {
		return false
	}
	peer, tag, size, err := d.comm.Probe()
	if d.note(err); peer < 0 || err != nil {
		return false
	}
	r := new(libmpi.Request)
	if r.StartBytes(d.comm, libmpi.Recv, make([]byte, size), peer, tag); r.Done() {
		d.note(r.Err())
	} else {
		d.discards.Add(r, r)
	}
	return true
}
