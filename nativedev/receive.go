//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/mpjbuf"
)

const (
	// ringSlots is how many heads can arrive before the library has to store one.
	ringSlots = 4
	// idleTries is how often one call into C looks for a head when nothing else is to be done.
	idleTries = 32
)

type receiver struct {
	inBody atomic.Bool // some body is on its way in

	receiving sync.Mutex // guards the rest; Flush never takes it
	heads     *libmpi.Ring
	bodies    *libmpi.Set[*source]
	sources   []*source // by process, made on first use
	ended     []*source
	failed    bool
}

// A source is the stream from one process.
type source struct {
	link   *wire.Link
	inBody bool         // a body is on its way in
	stage  mpjbuf.Block // for a body that has no contiguous place
	queued [][]byte     // heads that came meanwhile; credits and maxPeerSends bound them
}

func (r *receiver) open(comm libmpi.Comm, processes int) (err error) {
	r.sources = make([]*source, processes)
	if r.bodies, err = libmpi.NewSet[*source](comm, processes); err == nil {
		r.heads, err = comm.NewRing(tagHead, ringSlots, sizes.Head)
	}
	return err
}

// pollReceives takes at most one head, so that a rank sees its message at once.
// With busy set, the caller has something else to see to.
func (t *transport) pollReceives(busy bool) bool {
	if t.failed {
		return false
	}
	tries := idleTries
	if inBody := t.bodies.Len() > 0; inBody && t.pollBodies() {
		return true
	} else if inBody || busy || t.sending.Load() {
		tries = 1
	}
	peer, head, err := t.heads.Next(tries)
	if peer < 0 {
		t.check(err)
		return false
	}
	s := t.sources[peer]
	if s == nil {
		s = &source{link: t.wire.Peer(peer)}
		t.sources[peer] = s
	}
	if s.inBody {
		s.queued = append(s.queued, bytes.Clone(head))
	} else {
		t.consume(s, head)
	}
	return true
}

// check ends all receiving if err is set, and reports whether it goes on.
func (t *transport) check(err error) bool {
	if err != nil {
		t.failed = true
		t.fail(err)
	}
	return !t.failed
}

// consume passes a head on, and starts to receive its body if it has one.
func (t *transport) consume(s *source, head []byte) {
	l := s.link
	if len(head) == 0 {
		t.wire.Fail(l.Peer(), errors.New("it has left the job"))
		return
	}
	if l.Consume(head); l.Left() == 0 {
		return
	}
	into := l.Want()
	if into == nil {
		var err error
		if s.stage, err = mpjbuf.Alloc(l.Left()); !t.check(err) {
			return
		}
		into = s.stage.Bytes()
	}
	done, err := t.bodies.Start(libmpi.Recv, into, false, l.Peer(), tagBody, s)
	if !done {
		s.inBody = true
		t.inBody.Store(true)
	} else if t.check(err) {
		s.deliver()
	} else {
		s.stage.Free()
	}
}

func (s *source) deliver() {
	s.inBody = false
	if staged := s.stage.Bytes(); len(staged) > 0 {
		s.link.Consume(staged)
		s.stage.Free()
	} else {
		s.link.Got(s.link.Left())
	}
}

func (t *transport) pollBodies() bool {
	var err error
	t.ended, err = t.bodies.Test(t.ended[:0])
	if !t.check(err) || len(t.ended) == 0 {
		return false
	}
	for _, s := range t.ended {
		for s.deliver(); len(s.queued) > 0 && !s.inBody && !t.failed; s.queued = s.queued[1:] {
			t.consume(s, s.queued[0])
			s.queued[0] = nil
		}
	}
	t.inBody.Store(t.bodies.Len() > 0)
	return true
}
