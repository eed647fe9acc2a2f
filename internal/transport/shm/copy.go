package shm

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/race"
	"github.com/mpjgo/mpj/internal/base/raw"
)

// maxCopy is the most bytes in one system call, during which Go cannot preempt the caller.
const maxCopy = 1 << 20

// SingleCopy reports whether ReadFrom and WriteTo have worked with a process. Among the
// founders of a job, they were tried between each process and the one that made the host's file.
func (h *Host) SingleCopy(process int) bool { return h.peer(process).singleCopy }

// ReadFrom fills local from the memory of a process, in one copy by the kernel.
// That memory must not be on a goroutine's stack, which can move.
func (h *Host) ReadFrom(process int, address uintptr, local []byte) error {
	race.Order()
	defer race.Order()
	for len(local) > 0 {
		n := min(len(local), maxCopy)
		pid, err := h.pidOf(process)
		if err == nil {
			err = readProcess(pid, address, local[:n])
		}
		if err != nil {
			return err
		}
		address, local = address+uintptr(n), local[n:]
	}
	return nil
}

// A Source names the bytes of a WriteTo. The kernel reads it, as an iovec, when the system
// call begins. So if it lies in shared memory, the destination can revoke a write that has not begun.
type Source struct{ words [2]atomic.Uint64 }

func (s *Source) iovec() *[2]atomic.Uintptr { return (*[2]atomic.Uintptr)(unsafe.Pointer(s)) }

// Set makes s name local, which must not be on a goroutine's stack.
func (s *Source) Set(local []byte) {
	s.iovec()[0].Store(raw.Address(local))
	s.iovec()[1].Store(uintptr(len(local)))
}

// Revoke makes s name no bytes, whatever the size of the other process's words.
func (s *Source) Revoke() {
	s.words[1].Store(0)
	s.words[0].Store(0)
}

// WriteTo is ReadFrom in the other direction, in one system call. source has been Set
// to local. If it was revoked since, WriteTo writes nothing and fails.
func (h *Host) WriteTo(process int, address uintptr, local []byte, source *Source) error {
	race.Order()
	defer race.Order()
	pid, err := h.pidOf(process)
	if err == nil {
		err = writeProcess(pid, address, len(local), source)
	}
	runtime.KeepAlive(local)
	return err
}

func (h *Host) pidOf(process int) (int, error) {
	switch p := h.peer(process); {
	case !p.singleCopy && p != nobody:
		return 0, syscall.EPERM // its pid may be one of another namespace
	case p.gone.Load():
		return 0, syscall.ESRCH // its pid may be another's by now
	default:
		return p.pid, nil
	}
}

// Stopped reports whether every thread of a process is known to be dead, or stopped by a signal
// or a debugger. None of them is inside a WriteTo then, as the kernel finishes that first.
func (h *Host) Stopped(process int) bool {
	pid, err := h.pidOf(process)
	return err == nil && threadsStopped(pid)
}

// trySingleCopy reports whether this process can read and write the other's
// memory, by the pid that the other knows itself by.
func (c *conn) trySingleCopy() bool {
	var source Source
	source.Set(scratch[:])
	data, address := make([]byte, len(scratch)), uintptr(c.other.Scratch)
	return c.pid == int(c.other.PID) && readProcess(c.pid, address, data) == nil && writeProcess(c.pid, address, len(scratch), &source) == nil
}

// admitSibling lets the children of this process's parent copy its memory, if the
// other process is one. Under Yama, only ancestors could otherwise.
func (c *conn) admitSibling() {
	if parent := os.Getppid(); parent > 1 && parent == int(c.other.Parent) && c.pid != os.Getpid() {
		admitDescendants(parent)
	}
}
