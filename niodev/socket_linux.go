package niodev

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/internal/transport/wire"
	"github.com/mpjgo/mpj/mpjbuf"
)

const (
	// maxTurn is how many bytes one call moves before other work gets its turn.
	maxTurn = 1 << 20
	// maxWrite is the most of a payload that one system call takes: two of the largest packets that the kernel
	// hands to an interface. Under BBR, a MiB in one call took up to twice as long.
	maxWrite = 127 << 10
)

// A socket is one non-blocking connection. Whoever finds one of its directions
// taken leaves the work to the goroutine that has it.
type socket struct {
	poller *poller
	link   *wire.Link
	fd     int
	tls    *secure.Conn // nil if the connection is plain

	events  uint32 // that epoll is to report
	removed bool   // for good, so fd may be another socket's by now

	reading sync.Mutex // guards the link's parser, and streak
	streak  uint       // small reads in a row, with none from another socket

	again   atomic.Bool // somebody asked for a write since the last one began
	writing sync.Mutex  // guards the fields below
	batch   *wire.Batch // partly written
	written int         // bytes of batch that were sent or, under TLS, sealed
	sealed  []byte      // records that are not yet sent, in room
	room    mpjbuf.Block
	blocked bool // epoll reports when there is room, and Poll goes on then
}

// fail reports a broken connection, and takes it from epoll, to which it is always ready.
func (s *socket) fail(err error) {
	s.poller.wire.Fail(s.link.Peer(), err)
	_ = s.poller.update(unix.EPOLL_CTL_DEL, s, 0) // it fails if an earlier call has deleted it
}

func (s *socket) read() (progress bool) {
	if !s.reading.TryLock() {
		return false
	}
	defer s.reading.Unlock()
	size := readSize
	if s.tls != nil {
		size = sealedReadSize
	}
	block, err := mpjbuf.Alloc(size)
	if err != nil {
		s.poller.wire.Fail(s.poller.wire.Job().Process, err)
		return false
	}
	defer block.Free()
	for total := 0; total < maxTurn; {
		// A plain payload goes straight to its place, with only the next header behind it.
		want, spill := s.link.Want(), block.Bytes()
		midPayload := want != nil
		if s.tls != nil {
			want, spill = nil, spill[readSize:]
		} else if midPayload {
			spill = spill[:wire.HeaderSize]
		}
		n, errno := receive(s.fd, want, spill)
		switch {
		case errno == unix.EAGAIN || errno == unix.EINTR:
			return progress
		case errno != 0:
			s.fail(errno)
			return progress
		case n == 0:
			s.fail(errHungUp)
			return progress
		}
		s.poller.heard(s, !midPayload && n < readSize)
		if s.tls == nil {
			direct := min(n, len(want))
			if direct > 0 {
				s.link.Got(direct)
			}
			s.link.Consume(spill[:n-direct])
		} else if err := s.open(spill[:n], block.Bytes()[:readSize]); err != nil {
			s.fail(err)
			return progress
		}
		if total, progress = total+n, true; n < len(want)+len(spill) {
			break
		}
	}
	return progress
}

func (s *socket) flush() { s.write() }

func (s *socket) write() (progress bool) {
	s.again.Store(true)
	for s.again.Load() && s.writing.TryLock() {
		s.again.Store(false)
		wrote, err := s.writeLocked()
		s.writing.Unlock()
		if err != nil {
			s.fail(err)
			break
		}
		progress = progress || wrote
	}
	return progress
}

func (s *socket) writeLocked() (progress bool, err error) {
	for total := 0; total < maxTurn; {
		if s.batch == nil {
			if s.batch, s.written = s.link.Take(), 0; s.batch == nil {
				break
			}
		}
		head, body := s.batch.Head, s.batch.Body
		inHead := min(s.written, len(head))
		a, b := head[inHead:], body[s.written-inHead:]
		if b = b[:min(len(b), maxWrite)]; s.tls != nil {
			if err := s.seal(a, b); err != nil {
				return progress, err
			}
			a, b = s.sealed, nil
		}
		n, errno := send(s.fd, a, b)
		if errno == unix.EAGAIN || errno == unix.EINTR {
			break
		}
		if errno != 0 {
			return progress, errno
		}
		if total, progress = total+n, true; s.tls != nil {
			s.sealed = s.sealed[n:]
		} else {
			s.written += n
		}
		if n < len(a)+len(b) {
			break
		}
		if s.written == len(head)+len(body) {
			s.release()
		}
	}
	if blocked := s.batch != nil || s.link.Pending(); blocked != s.blocked {
		events := uint32(unix.EPOLLIN)
		if s.blocked = blocked; blocked {
			events |= unix.EPOLLOUT
		}
		err = s.poller.update(unix.EPOLL_CTL_MOD, s, events)
	}
	return progress, err
}

// drop takes both locks for good, which keeps everybody out since they are only ever tried.
func (s *socket) drop() {
	s.reading.Lock()
	s.writing.Lock()
	s.poller.remove(s)
	s.close()
}

// release ends the use of the batch.
func (s *socket) release() {
	if s.batch != nil {
		s.batch.Done()
		s.room.Free()
		s.batch, s.sealed = nil, nil
	}
}

func (s *socket) close() {
	unix.Close(s.fd)
	s.release()
}
