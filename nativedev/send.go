//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/xdev"
)

// Bounds on the native sends in flight. What waits in its link instead can
// still be combined, and can pass a large transfer's chunks.
const (
	maxSends     = 256
	maxPeerSends = 8
)

type sender struct {
	sending atomic.Bool // some send is in flight

	mu      sync.Mutex // guards the rest, and keeps batches in order; it may be taken under receiver.receiving, never before it
	sends   libmpi.Table[*nativeSend]
	targets []target     // by process
	stalled []*wire.Link // links that have more, when there is room
	spare   *sendOp
	kept    *wire.Batch   // for TrySend
	broken  []*wire.Batch // Done would report them as sent, so they wait for Close
}

type target struct {
	sends   int
	stalled bool
	used    bool
}

// A sendOp is a batch that the library is sending.
type sendOp struct {
	batch      *wire.Batch
	peer       int
	sends      int // in flight
	head, body nativeSend
}

type nativeSend struct {
	libmpi.Request
	of *sendOp
}

func (t *transport) Flush(l *wire.Link) {
	for l.Pending() {
		t.mu.Lock()
		sent, more, err := t.sendLocked(l)
		t.mu.Unlock()
		if err != nil {
			t.wire.Fail(l.Peer(), err)
		} else if sent != nil {
			sent.Done()
		}
		if !more {
			return
		}
	}
}

// TrySend sends a message that need not wait for others in one call into C.
func (d *device) TrySend(from, to int, env xdev.Envelope, data []byte, more bool) bool {
	t, l := d.transport, d.LinkTo(to)
	if more || len(data) > maxInline || l.Peer() == d.Job().Process || !t.mu.TryLock() {
		return d.Device.TrySend(from, to, env, data, more)
	}
	var b *wire.Batch
	var err error
	if t.hasRoomLocked(l.Peer()) {
		b = l.TakeAlone(t.kept, to, &env, data)
	}
	if b != nil {
		t.kept, err = t.sendBatchLocked(b, l.Peer())
	}
	if t.mu.Unlock(); err != nil {
		t.wire.Fail(l.Peer(), err)
	}
	t.slice.Renew()
	return b != nil || d.Device.TrySend(from, to, env, data, more)
}

func (s *sender) hasRoomLocked(peer int) bool {
	return s.targets[peer].sends < maxPeerSends && s.sends.Len() < maxSends && s.broken == nil
}

// sendLocked starts l's next batch, and returns it if that was all it took.
func (t *transport) sendLocked(l *wire.Link) (sent *wire.Batch, more bool, err error) {
	if !t.hasRoomLocked(l.Peer()) {
		if to := &t.targets[l.Peer()]; !to.stalled {
			to.stalled, t.stalled = true, append(t.stalled, l)
		}
		return nil, false, nil
	}
	b := l.Take()
	if b == nil {
		return nil, false, nil
	}
	sent, err = t.sendBatchLocked(b, l.Peer())
	return sent, err == nil, err
}

// sendBatchLocked starts b, and returns it if that was all it took.
func (t *transport) sendBatchLocked(b *wire.Batch, peer int) (sent *wire.Batch, err error) {
	if t.spare == nil {
		t.spare = new(sendOp)
	}
	f := t.spare
	f.peer, t.targets[peer].used = peer, true
	f.head.StartDirect(t.comm, b.Head, peer, tagHead)
	if err = t.followLocked(f, &f.head); err == nil && len(b.Body) > 0 {
		f.body.StartBytes(t.comm, libmpi.Send, b.Body, peer, tagBody)
		err = t.followLocked(f, &f.body)
	}
	if err != nil {
		t.broken, b = append(t.broken, b), nil
	}
	if f.sends == 0 {
		return b, err
	}
	f.batch, t.spare = b, nil
	if !t.sending.Swap(true) {
		t.Wake()
	}
	return nil, err
}

// followLocked counts a part of f that has been started, or returns its error if it is done.
func (s *sender) followLocked(f *sendOp, part *nativeSend) error {
	if part.Done() {
		return part.Err()
	}
	part.of = f
	s.sends.Add(&part.Request, part)
	f.sends++
	s.targets[f.peer].sends++
	return nil
}

// reapLocked appends the batches whose sends have ended.
func (s *sender) reapLocked(sent []*wire.Batch) (_ []*wire.Batch, progress bool, err error) {
	var room [8]*nativeSend
	ended := s.sends.Test(room[:0], 1)
	for _, part := range ended {
		f := part.of
		err = cmp.Or(err, part.Err())
		s.targets[f.peer].sends--
		if f.sends--; f.sends > 0 || f.batch == nil {
			continue
		}
		if err != nil || s.broken != nil {
			s.broken = append(s.broken, f.batch)
		} else {
			sent = append(sent, f.batch)
		}
		f.batch, s.spare = nil, f
	}
	if err != nil && s.broken == nil {
		s.broken = []*wire.Batch{}
	}
	if s.sends.Len() == 0 {
		s.sending.Store(false)
	}
	return sent, len(ended) > 0, err
}

func (t *transport) pollSends() bool {
	if !t.mu.TryLock() {
		return false
	}
	var room [8]*wire.Batch
	var stalled []*wire.Link
	sent, progress, err := t.reapLocked(room[:0])
	if progress {
		stalled, t.stalled = t.stalled, nil
		for _, l := range stalled {
			t.targets[l.Peer()].stalled = false
		}
	}
	t.mu.Unlock()
	if err != nil {
		t.fail(err)
	}
	for _, b := range sent {
		b.Done()
	}
	for _, l := range stalled {
		t.Flush(l)
	}
	return progress
}
