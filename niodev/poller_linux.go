package niodev

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/internal/transport/wire"
)

// A poller is the Linux carrier. It takes its sockets away from Go's network
// poller, which would wake a thread for each packet, and keeps its own epoll set.
type poller struct {
	wire *wire.Device
	epollSet
	sockets topo.ByProcess[atomic.Pointer[socket]]

	// likely is the socket that the last small messages came from. Trying to read
	// it finds the next one a system call sooner than asking epoll first.
	likely, last atomic.Pointer[socket]
	polls        atomic.Uint32
}

func fastest(w *wire.Device, portable carrier) (carrier, error) {
	p := &poller{wire: w}
	p.sockets.Init(w.Job().Founders)
	if err := p.open(); err != nil {
		return portable, err
	}
	return p, nil
}

func (p *poller) adopt(conn *secure.Conn, l *wire.Link) (func(), int, error) {
	defer conn.Close()
	raw, err := tcpOf(conn).SyscallConn()
	if err != nil {
		return nil, 0, err
	}
	s := &socket{poller: p, link: l}
	var dupErr error
	err = raw.Control(func(fd uintptr) { s.fd, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, os.NewSyscallError("dup", dupErr)); err != nil {
		return nil, 0, err
	}
	if conn.IsEncrypted() {
		if err := s.encrypt(conn); err != nil {
			s.close()
			return nil, 0, err
		}
	}
	p.sockets.At(l.Peer()).Store(s)
	return s.flush, s.fd, p.update(unix.EPOLL_CTL_ADD, s, unix.EPOLLIN)
}

func (p *poller) Poll() (progress bool) {
	if s := p.likely.Load(); s != nil && p.polls.Add(1)%guessesPerPoll != 0 {
		return s.read()
	}
	if s := p.leftOut.Load(); s != nil {
		progress = s.read()
	}
	var events [16]unix.EpollEvent
	for _, event := range events[:wait.ReadyNow(p.fd, events[:])] {
		s := p.sockets.At(int(event.Fd)).Load()
		if s == nil { // it has just been dropped
			continue
		}
		if event.Events&^unix.EPOLLOUT != 0 && s.read() {
			progress = true
		}
		if event.Events&unix.EPOLLOUT != 0 && s.write() {
			progress = true
		}
	}
	return progress
}

const (
	// guessesPerPoll is how often epoll is asked all the same.
	guessesPerPoll = 8
	// streakToLeaveOut is how many small reads in a row pay for taking a socket from epoll, and for putting it back.
	streakToLeaveOut = 32
)

// heard notes that s had data. In a large transfer, a read that finds nothing
// fights the sender for the socket's lock, so epoll goes first then.
func (p *poller) heard(s *socket, small bool) {
	if p.last.Swap(s) != s || !small || !p.wire.Spins() {
		s.streak = 0
		p.likely.Store(nil)
		p.takeBack()
		return
	}
	p.likely.Store(s)
	if s.streak++; s.streak%streakToLeaveOut == 0 && p.leftOut.Load() == nil {
		p.leaveOut(s)
	}
}

func (p *poller) drop(process int) {
	if s := p.sockets.At(process).Swap(nil); s != nil {
		s.drop()
		p.likely.CompareAndSwap(s, nil)
	}
}

func (p *poller) close() {
	for _, slot := range p.sockets.All() {
		if s := slot.Load(); s != nil {
			s.close()
		}
	}
	p.epollSet.close()
}
