package niodev

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A gate lets a goroutine sleep on a descriptor through Go's network poller, so
// that it holds no thread, while that poller hears nothing of the descriptor at
// other times. It is an epoll set whose one entry is armed for each sleep.
type gate struct {
	fd, watched int
	file        *os.File
	raw         syscall.RawConn
	woken       atomic.Bool

	// Only one goroutine sleeps. A closure in place of these would be allocated each time.
	waited bool
	over   func(uintptr) bool
}

func newGate(watched int) (*gate, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err = unix.SetNonblock(fd, true); err == nil {
		err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, watched, &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	g := &gate{fd: fd, watched: watched, file: os.NewFile(uintptr(fd), "gate")}
	g.over = g.sleepIsOver
	if err == nil {
		g.raw, err = g.file.SyscallConn()
	}
	if err == nil {
		err = g.file.SetReadDeadline(time.Time{}) // fails if Go cannot poll it
	}
	if err != nil {
		g.close()
		return nil, os.NewSyscallError("epoll", err)
	}
	return g, nil
}

// Sleep treats any error as a reason to return early, which is always allowed.
func (g *gate) Sleep() {
	_ = g.file.SetReadDeadline(time.Time{})
	if g.woken.Swap(false) {
		return
	}
	_ = unix.EpollCtl(g.fd, unix.EPOLL_CTL_MOD, g.watched, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
	g.waited = false
	_ = g.raw.Read(g.over)
}

// sleepIsOver lets Read wait once.
func (g *gate) sleepIsOver(uintptr) bool {
	var event [1]unix.EpollEvent
	done := readyNow(g.fd, event[:]) > 0 || g.waited // taking the event disarms the entry
	g.waited = true
	return done
}

func (g *gate) Wake() {
	g.woken.Store(true)
	_ = g.file.SetReadDeadline(time.Unix(0, 1))
}

func (g *gate) close() { g.file.Close() }
