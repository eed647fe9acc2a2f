package wait

// unsafe is sound here because the pointer is converted in the system call's own
// argument list, and the kernel is done with it on return.

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Gate lets a goroutine sleep on descriptors through Go's network poller, so
// that it holds no thread, while that poller hears nothing of them at other
// times. It is an epoll set whose entries are armed for each sleep.
type Gate struct {
	fd      int
	watched []int
	file    *os.File
	raw     syscall.RawConn
	woken   atomic.Bool

	// Only one goroutine sleeps. A closure in place of these would be allocated each time.
	waited bool
	over   func(uintptr) bool
}

// NewGate returns a gate on the given descriptors, which stay the caller's.
func NewGate(watched ...int) (*Gate, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(fd, true)
	for i := 0; i < len(watched) && err == nil; i++ {
		err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, watched[i], &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	g := &Gate{fd: fd, watched: watched, file: os.NewFile(uintptr(fd), "gate")}
	g.over = g.sleepIsOver
	if err == nil {
		g.raw, err = g.file.SyscallConn()
	}
	if err == nil {
		err = g.file.SetReadDeadline(time.Time{}) // fails if Go cannot poll it
	}
	if err != nil {
		g.Close()
		return nil, os.NewSyscallError("epoll", err)
	}
	return g, nil
}

// Sleep returns when a descriptor is readable, or after Wake. It treats any
// error as a reason to return early, which is always allowed.
func (g *Gate) Sleep() {
	_ = g.file.SetReadDeadline(time.Time{})
	if g.woken.Swap(false) {
		return
	}
	for _, fd := range g.watched {
		_ = unix.EpollCtl(g.fd, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
	}
	g.waited = false
	_ = g.raw.Read(g.over)
}

// sleepIsOver lets Read wait once.
func (g *Gate) sleepIsOver(uintptr) bool {
	var event [1]unix.EpollEvent
	done := ReadyNow(g.fd, event[:]) > 0 || g.waited // taking the event disarms the entry
	g.waited = true
	return done
}

// Wake ends the present or the next Sleep.
func (g *Gate) Wake() {
	g.woken.Store(true)
	_ = g.file.SetReadDeadline(time.Unix(0, 1))
}

// Close frees the gate.
func (g *Gate) Close() { g.file.Close() }

// ReadyNow fills events from an epoll set without waiting, and returns their number.
func ReadyNow(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
