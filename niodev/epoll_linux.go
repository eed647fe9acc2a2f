package niodev

import (
	"net"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// An epollSet holds a poller's sockets, but for one that it may leave out while that is
// read at every poll anyway. Telling epoll of a packet costs the kernel a twentieth of a round trip.
type epollSet struct {
	fd     int
	waiter *wait.EpollWaiter

	mu       sync.Mutex // guards the set, each socket's events, sleeping, and the stores to leftOut
	sleeping bool
	leftOut  atomic.Pointer[socket] // nil while anybody sleeps
}

func (e *epollSet) open() (err error) {
	if e.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	if e.waiter, err = wait.NewEpollWaiter(e.fd); err != nil {
		unix.Close(e.fd)
	}
	return err
}

func (e *epollSet) control(op int, s *socket) error {
	if s.removed {
		return net.ErrClosed
	}
	event := unix.EpollEvent{Events: s.events, Fd: int32(s.link.Peer())}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(e.fd, op, s.fd, &event))
}

// update adds s, changes its events or deletes it, as op says.
func (e *epollSet) update(op int, s *socket, events uint32) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.events = events; e.leftOut.CompareAndSwap(s, nil) {
		if op == unix.EPOLL_CTL_DEL {
			return nil
		}
		op = unix.EPOLL_CTL_ADD
	}
	return e.control(op, s)
}

// remove deletes s for good.
func (e *epollSet) remove(s *socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	_ = e.control(unix.EPOLL_CTL_DEL, s) // it may have failed, or have been left out
	e.leftOut.CompareAndSwap(s, nil)
	s.removed = true
}

// leaveOut takes s from the set, unless somebody relies on epoll to hear of it.
func (e *epollSet) leaveOut(s *socket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.sleeping && s.events == unix.EPOLLIN && e.leftOut.Load() == nil && e.control(unix.EPOLL_CTL_DEL, s) == nil {
		e.leftOut.Store(s)
	}
}

// takeBack undoes leaveOut.
func (e *epollSet) takeBack() {
	if e.leftOut.Load() == nil {
		return
	}
	e.mu.Lock()
	var err error
	s := e.leftOut.Swap(nil)
	if s != nil {
		err = e.control(unix.EPOLL_CTL_ADD, s)
	}
	if e.mu.Unlock(); err != nil {
		s.fail(err)
	}
}

func (e *epollSet) setSleeping(sleeping bool) {
	e.mu.Lock()
	e.sleeping = sleeping
	e.mu.Unlock()
}

func (e *epollSet) Sleep() {
	e.setSleeping(true)
	e.takeBack()
	e.waiter.Sleep()
	e.setSleeping(false)
}

func (e *epollSet) Wake() { e.waiter.Wake() }

func (e *epollSet) close() {
	e.waiter.Close()
	unix.Close(e.fd)
}
