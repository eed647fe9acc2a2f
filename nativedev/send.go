//go:build cgo && (openmpi || mpich || mpiabi)

package nativedev

import (
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/wire"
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
	sends   *libmpi.Set[*sendOp]
	targets []target     // by process
	stalled []*wire.Link // links that have more, when there is room
	spare   *sendOp
	broken  []*wire.Batch // Done would report them as sent, so they wait for Close
}

type target struct {
	sends   int
	stalled bool
	used    bool
}

// A sendOp is a batch that the library is sending.
type sendOp struct {
	batch *wire.Batch
	peer  int
	sends int // in flight
}

func (s *sender) open(comm libmpi.Comm, processes int) (err error) {
	s.targets = make([]target, processes)
	s.sends, err = libmpi.NewSet[*sendOp](comm, maxSends+2)
	return err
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

// sendLocked starts l's next batch, and returns it if that was all it took.
func (t *transport) sendLocked(l *wire.Link) (sent *wire.Batch, more bool, err error) {
	peer := l.Peer()
	to := &t.targets[peer]
	if to.sends >= maxPeerSends || t.sends.Len() >= maxSends || t.broken != nil {
		if !to.stalled {
			to.stalled, t.stalled = true, append(t.stalled, l)
		}
		return nil, false, nil
	}
	b := l.Take()
	if b == nil {
		return nil, false, nil
	}
	if t.spare == nil {
		t.spare = new(sendOp)
	}
	f := t.spare
	f.peer, to.used = peer, true
	if err = t.startLocked(f, b.Head, tagHead); err == nil && len(b.Body) > 0 {
		err = t.startLocked(f, b.Body, tagBody)
	}
	if err != nil {
		t.broken, b = append(t.broken, b), nil
	}
	if f.sends == 0 {
		return b, err == nil, err
	}
	f.batch, t.spare = b, nil
	if !t.sending.Swap(true) {
		t.Wake()
	}
	return nil, err == nil, err
}

func (s *sender) startLocked(f *sendOp, data []byte, tag int) error {
	done, err := s.sends.Start(libmpi.Send, data, tag == tagHead, f.peer, tag, f)
	if !done {
		f.sends++
		s.targets[f.peer].sends++
	}
	return err
}

// reapLocked appends the batches whose sends have ended.
func (s *sender) reapLocked(sent []*wire.Batch) (_ []*wire.Batch, progress bool, err error) {
	var room [8]*sendOp
	ended, err := s.sends.Test(room[:0])
	for _, f := range ended {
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
