package main

import (
	"cmp"

	"github.com/mpjgo/mpj/mpi"
)

// A link is a rank's end of a ping-pong.
type link struct {
	*trial
	peer    int
	out, in []byte
}

func newLink(t *trial) *link {
	peer, _ := t.partner()
	return &link{t, peer, buffer[byte](t.bytes), buffer[byte](t.bytes)}
}

// bounce returns the one-way time of a ping-pong with the given calls.
func (l *link) bounce(send, recv func() error) (float64, error) {
	return l.timeBounce(func(i int, touch bool) error {
		if touch {
			stamps.write(l.out, i)
		}
		return send()
	}, func(i int, touch bool) error {
		if err := recv(); err != nil || !touch {
			return err
		}
		return stamps.check(l.in, i)
	})
}

func (l *link) send() error { return mpi.Send(l.world, l.out, l.peer, 0) }

func (l *link) recv() error {
	_, err := mpi.Recv(l.world, l.in, l.peer, 0)
	return err
}

func pingpong(t *trial) (float64, error) {
	l := newLink(t)
	return l.bounce(l.send, l.recv)
}

func synchronous(t *trial) (float64, error) {
	l := newLink(t)
	return l.bounce(func() error { return mpi.Ssend(t.world, l.out, l.peer, 0) }, l.recv)
}

func buffered(t *trial) (float64, error) {
	l := newLink(t)
	if err := t.world.BufferAttach(2*t.bytes + pageBytes); err != nil {
		return 0, err
	}
	us, err := l.bounce(func() error { return mpi.Bsend(t.world, l.out, l.peer, 0) }, l.recv)
	return us, cmp.Or(err, t.world.BufferDetach())
}

// ready keeps a receive posted at all times. No message comes for it until this
// rank has replied, so its buffer still holds the last one when that is checked.
func ready(t *trial) (float64, error) {
	const tag = 2
	l := newLink(t)
	posted := mpi.Irecv(t.world, l.in, l.peer, tag)
	us, err := l.bounce(func() error { return mpi.Rsend(t.world, l.out, l.peer, tag) }, func() error {
		err := wait(posted)
		posted = mpi.Irecv(t.world, l.in, l.peer, tag)
		return err
	})
	if err != nil {
		return 0, err
	}
	return us, cmp.Or(t.world.Barrier(), mpi.Rsend[byte](t.world, nil, l.peer, tag), wait(posted))
}

func nonblocking(t *trial) (float64, error) {
	l := newLink(t)
	return l.bounce(func() error { return wait(mpi.Isend(t.world, l.out, l.peer, 0)) },
		func() error { return wait(mpi.Irecv(t.world, l.in, l.peer, 0)) })
}

func startAndWait(r request) error {
	if err := r.Start(); err != nil {
		return err
	}
	return wait(r)
}

func persistent(t *trial) (float64, error) {
	l := newLink(t)
	send, recv := mpi.SendInit(t.world, l.out, l.peer, 0), mpi.RecvInit(t.world, l.in, l.peer, 0)
	return l.bounce(func() error { return startAndWait(send) }, func() error { return startAndWait(recv) })
}

func probe(t *trial) (float64, error) {
	l := newLink(t)
	return l.bounce(l.send, func() error {
		if _, err := t.world.Probe(l.peer, 0); err != nil {
			return err
		}
		return l.recv()
	})
}

func matchedProbe(t *trial) (float64, error) {
	l := newLink(t)
	return l.bounce(l.send, func() error {
		message, _, err := t.world.Mprobe(l.peer, 0)
		if err == nil {
			_, err = mpi.Mrecv(message, l.in)
		}
		return err
	})
}

// sendrecv returns the time of an exchange between partners.
func sendrecv(t *trial) (float64, error) {
	l := newLink(t)
	return t.timePairs(1, func(i int, touch bool) error {
		if touch {
			stamps.write(l.out, i)
		}
		if _, err := mpi.Sendrecv(t.world, l.out, l.peer, 0, l.in, l.peer, 0); err != nil || !touch {
			return err
		}
		return stamps.check(l.in, i)
	})
}

func halo(t *trial) (float64, error)           { return exchangeHalos(t, false) }
func persistentHalo(t *trial) (float64, error) { return exchangeHalos(t, true) }

// exchangeHalos returns the time to swap a message with both neighbours in a ring.
// Message 0 travels to the right, and message 1 to the left.
func exchangeHalos(t *trial, persists bool) (float64, error) {
	c := t.world
	left, right := t.ring()
	in0, in1, out0, out1 := buffer[byte](t.bytes), buffer[byte](t.bytes), buffer[byte](t.bytes), buffer[byte](t.bytes)
	exchange := func() error {
		return mpi.WaitAll(mpi.Irecv(c, in0, left, 0), mpi.Irecv(c, in1, right, 1), mpi.Isend(c, out0, right, 0), mpi.Isend(c, out1, left, 1))
	}
	if persists {
		reqs := []request{mpi.RecvInit(c, in0, left, 0), mpi.RecvInit(c, in1, right, 1), mpi.SendInit(c, out0, right, 0), mpi.SendInit(c, out1, left, 1)}
		exchange = func() error { return cmp.Or(mpi.StartAll(reqs...), mpi.WaitAll(reqs...)) }
	}
	return t.time(func(i int, touch bool) error {
		if touch {
			stamps.write(out0, i)
			stamps.write(out1, i+1)
		}
		if err := exchange(); err != nil || !touch {
			return err
		}
		return cmp.Or(stamps.check(in0, i), stamps.check(in1, i+1))
	})
}
