//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// ringSlots is how many heads can arrive before the library has to store one.
	ringSlots = 4
	// idleTries is how often one call into C looks for a head when nothing else is to be done.
	idleTries = 32
	// patientTries is the same for a receive that has no request yet. They last some microseconds.
	patientTries = 256
)

type receiver struct {
	inBody atomic.Bool // some body is on its way in

	receiving spin.Mutex // guards the rest; Flush never takes it
	heads     *libmpi.Ring
	bodies    libmpi.Table[*source]
	sources   []*source // by process, made on first use
	ended     []*source
	failed    bool
}

// A source is the stream from one process.
type source struct {
	link   *wire.Link
	inBody bool // a body is on its way in
	body   libmpi.Request
	stage  mpjbuf.Block // for a body that has no contiguous place
	queued [][]byte     // heads that came meanwhile; credits and maxPeerSends bound them
}

func (r *receiver) open(comm libmpi.Comm, processes int) (err error) {
	r.sources = make([]*source, processes)
	r.heads, err = comm.NewRing(tagHead, ringSlots, sizes.Head)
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
	} else if inBody || busy || t.isSending() {
		tries = 1
	}
	s, head := t.nextHead(tries)
	if s == nil {
		return false
	}
	if s.inBody {
		s.queued = append(s.queued, bytes.Clone(head))
	} else if t.consume(s, head); s.inBody {
		t.pollBodies() // one that was waiting is whole by now
	}
	return true
}

// nextHead returns a head and its source, or nil if none comes within that many tries.
func (t *transport) nextHead(tries int) (*source, []byte) {
	peer, head, err := t.heads.Next(tries)
	if peer < 0 {
		t.check(err)
		return nil, nil
	}
	if t.sources[peer] == nil {
		t.sources[peer] = &source{link: t.wire.Peer(peer)}
	}
	return t.sources[peer], head
}

// TryHold implements xdev.Taker. While a transfer is under way, the rank has more to poll than heads.
func (t *transport) TryHold() bool {
	if t.isSending() || !t.wire.Visit() || !t.receiving.TryLock() {
		return false
	}
	if t.failed || t.bodies.Len() > 0 {
		t.receiving.Unlock()
		return false
	}
	return true
}

// Take implements xdev.Taker, with one call into C.
func (t *transport) Take(to int, want xdev.Envelope, into []byte, how xdev.Manner) int {
	size, tries, least := -1, 1, 0
	if how&xdev.Patient != 0 {
		tries = patientTries
	}
	if how&xdev.Filling != 0 {
		least = len(into)
	}
	if s, head := t.nextHead(tries); s != nil {
		if size, head = s.link.Intercept(head, to, &want, into, least); size < 0 || len(head) > 0 {
			t.consume(s, head)
		}
		t.markActive()
	}
	t.receiving.Unlock()
	return size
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
	if s.body.StartBytes(t.comm, libmpi.Recv, into, l.Peer(), tagBody); s.body.Done() { // it has failed
		t.check(s.body.Err())
		s.stage.Free()
		return
	}
	t.bodies.Add(&s.body, s)
	s.inBody = true
	t.inBody.Store(true)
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
	if t.ended = t.bodies.Test(t.ended[:0], 1); len(t.ended) == 0 {
		return false
	}
	for _, s := range t.ended {
		if !t.check(s.body.Err()) {
			return false
		}
		for s.deliver(); len(s.queued) > 0 && !s.inBody && !t.failed; s.queued = s.queued[1:] {
			t.consume(s, s.queued[0])
			s.queued[0] = nil
		}
	}
	t.inBody.Store(t.bodies.Len() > 0)
	return true
}
