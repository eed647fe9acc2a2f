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

// An EpollWaiter lets a goroutine sleep on descriptors through Go's network poller, so
// that it holds no thread, while that poller hears nothing of them at other
// times. It is an epoll set whose entries are armed for each sleep.
type EpollWaiter struct {
	fd      int
	sources []int
	file    *os.File
	raw     syscall.RawConn
	woken   atomic.Bool

	// Only one goroutine sleeps. A closure in place of these would be allocated each time.
	waited bool
	over   func(uintptr) bool
}

// NewEpollWaiter returns a waiter on the given descriptors, which stay the caller's.
func NewEpollWaiter(sources ...int) (*EpollWaiter, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	err = unix.SetNonblock(fd, true)
	for i := 0; i < len(sources) && err == nil; i++ {
		err = unix.EpollCtl(fd, unix.EPOLL_CTL_ADD, sources[i], &unix.EpollEvent{Events: unix.EPOLLONESHOT})
	}
	w := &EpollWaiter{fd: fd, sources: sources, file: os.NewFile(uintptr(fd), "epoll")}
	w.over = w.sleepIsOver
	if err == nil {
		w.raw, err = w.file.SyscallConn()
	}
	if err == nil {
		err = w.file.SetReadDeadline(time.Time{}) // fails if Go cannot poll it
	}
	if err != nil {
		w.Close()
		return nil, os.NewSyscallError("epoll", err)
	}
	return w, nil
}

// Sleep returns when a descriptor is readable, or after Wake. It treats any
// error as a reason to return early, which is always allowed.
func (w *EpollWaiter) Sleep() {
	_ = w.file.SetReadDeadline(time.Time{})
	if w.woken.Swap(false) {
		return
	}
	for _, fd := range w.sources {
		_ = unix.EpollCtl(w.fd, unix.EPOLL_CTL_MOD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT})
	}
	w.waited = false
	_ = w.raw.Read(w.over)
}

// sleepIsOver lets Read wait once.
func (w *EpollWaiter) sleepIsOver(uintptr) bool {
	var event [1]unix.EpollEvent
	done := ReadyNow(w.fd, event[:]) > 0 || w.waited // taking the event disarms the entry
	w.waited = true
	return done
}

// Wake ends the present or the next Sleep.
func (w *EpollWaiter) Wake() {
	w.woken.Store(true)
	_ = w.file.SetReadDeadline(time.Unix(0, 1))
}

// Close frees the epoll set.
func (w *EpollWaiter) Close() { w.file.Close() }

// ReadyNow fills events from an epoll set without waiting, and returns their number.
func ReadyNow(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
