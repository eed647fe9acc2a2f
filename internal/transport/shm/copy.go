package shm

import (
	"os"
	"syscall"

	"github.com/mpjgo/mpj/internal/base/race"
)

// maxCopy is the most bytes in one system call, during which Go cannot preempt the caller.
const maxCopy = 1 << 20

// SingleCopy reports whether ReadFrom and WriteTo worked, when the job started,
// between each of the host's processes and its founder. All of them get the same answer.
func (h *Host) SingleCopy() bool { return h.singleCopy }

// ReadFrom fills local from the memory of a process, in one copy by the kernel.
// That memory must not be on a goroutine's stack, which can move.
func (h *Host) ReadFrom(process int, address uintptr, local []byte) error {
	return h.copy(readProcess, process, address, local)
}

// WriteTo is ReadFrom in the other direction.
func (h *Host) WriteTo(process int, address uintptr, local []byte) error {
	return h.copy(writeProcess, process, address, local)
}

func (h *Host) copy(move func(pid int, address uintptr, local []byte) error, process int, address uintptr, local []byte) error {
	p := h.peers[process]
	if !h.singleCopy {
		return syscall.EPERM // its pid may be one of another namespace
	}
	race.Order()
	defer race.Order()
	for len(local) > 0 {
		if p.gone.Load() {
			return syscall.ESRCH // its pid may be another's by now
		}
		n := min(len(local), maxCopy)
		if err := move(p.pid, address, local[:n]); err != nil {
			return err
		}
		address, local = address+uintptr(n), local[n:]
	}
	return nil
}

// trySingleCopy reports whether this process can read and write the other's
// memory, by the pid that the other knows itself by.
func (c *conn) trySingleCopy() bool {
	data, address := make([]byte, len(scratch)), uintptr(c.other.Scratch)
	return c.pid == int(c.other.PID) && readProcess(c.pid, address, data) == nil && writeProcess(c.pid, address, data) == nil
}

// admitSibling lets the children of this process's parent copy its memory, if the
// other process is one. Under Yama, only ancestors could otherwise.
func (c *conn) admitSibling() {
	if parent := os.Getppid(); parent > 1 && parent == int(c.other.Parent) && c.pid != os.Getpid() {
		admitDescendants(parent)
	}
}
