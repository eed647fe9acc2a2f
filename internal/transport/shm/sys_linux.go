package shm

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

const supported = true

const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// fileLimit returns ulimit -f in bytes, which holds for nameless files too.
func fileLimit() int64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}

// createFile returns a nameless file of zeros whose size cannot change.
func createFile(size int64) (*os.File, error) {
	if limit := fileLimit(); size > limit { // the kernel would refuse too, but with SIGXFSZ
		return nil, fileLimitError{size, limit}
	}
	fd, err := unix.MemfdCreate("mpj", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if err = file.Truncate(size); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func rights(fd uintptr) []byte { return unix.UnixRights(int(fd)) }

// sealedFile returns the file in a control message that has room for one.
func sealedFile(control []byte) (*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, errNoFile
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, errNoFile
	}
	file := os.NewFile(uintptr(fds[0]), "shared memory")
	if got, err := unix.FcntlInt(uintptr(fds[0]), unix.F_GET_SEALS, 0); err != nil || got&seals != seals {
		file.Close()
		return nil, errors.New("the memory is not sealed")
	}
	return file, nil
}

const readWrite = unix.PROT_READ | unix.PROT_WRITE

func mapFile(file *os.File, offset int64, size int) (data []byte, err error) {
	control, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	closed := control.Control(func(fd uintptr) { data, err = unix.Mmap(int(fd), offset, size, readWrite, unix.MAP_SHARED) })
	return data, errors.Join(closed, os.NewSyscallError("mmap", err))
}

func mapFileOver(file *os.File, offset int64, memory []byte) error {
	control, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := control.Control(func(fd uintptr) {
		_, err = unix.MmapPtr(int(fd), offset, unsafe.Pointer(&memory[0]), uintptr(len(memory)), readWrite, unix.MAP_SHARED|unix.MAP_FIXED)
	})
	return errors.Join(closed, os.NewSyscallError("mmap", err))
}

func unmap(data []byte) { _ = unix.Munmap(data) } // it fails only for what Mmap did not return

// mapZeros replaces a mapping. If it fails, the old pages stay until unmap.
func mapZeros(data []byte) {
	_, _ = unix.MmapPtr(-1, 0, unsafe.Pointer(&data[0]), uintptr(len(data)), readWrite, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
}

// credentials returns the process at the other end, as this one's namespaces number it.
func credentials(socket *net.UnixConn) (pid, uid int, err error) {
	control, err := socket.SyscallConn()
	if err != nil {
		return 0, 0, err
	}
	var peer *unix.Ucred
	closed := control.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(closed, err); err != nil {
		return 0, 0, err
	}
	return int(peer.Pid), int(peer.Uid), nil
}

// writeWithoutWaiting sends one byte. If the socket is full, the reader has bytes
// to wake it, and if it is broken, this side's reader reports that.
func writeWithoutWaiting(socket *net.UnixConn) {
	if control, err := socket.SyscallConn(); err == nil {
		_ = control.Control(func(fd uintptr) { _ = unix.Send(int(fd), []byte{0}, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) })
	}
}

// admitDescendants fails without Yama, when nothing is needed.
func admitDescendants(ancestor int) { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(ancestor), 0, 0, 0) }

func readProcess(pid int, address uintptr, local []byte) error {
	here := unix.Iovec{Base: &local[0]}
	here.SetLen(len(local))
	return copyProcess(unix.SYS_PROCESS_VM_READV, pid, address, len(local), unsafe.Pointer(&here))
}

func writeProcess(pid int, address uintptr, size int, source *Source) error {
	return copyProcess(unix.SYS_PROCESS_VM_WRITEV, pid, address, size, unsafe.Pointer(source))
}

// copyProcess makes a raw system call, because Go's scheduler would hand the
// caller's CPU to another thread during an ordinary one of this length.
func copyProcess(call uintptr, pid int, address uintptr, size int, iovec unsafe.Pointer) error {
	there := unix.RemoteIovec{Base: address, Len: size}
	// The pointers are converted in the call's own argument list, which keeps them valid.
	n, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(iovec), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	switch {
	case errno != 0:
		return errno
	case int(n) != size:
		return unix.EFAULT
	}
	return nil
}

func threadsStopped(pid int) bool {
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return true
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return false // there is no /proc, or it is another pid namespace's
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		stat, _ := os.ReadFile(thread)
		// The state follows the command's name, which is in parentheses and may hold anything.
		state := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(state) == 0 || !bytes.ContainsAny(state[0], "TtZX") {
			return false
		}
	}
	return len(threads) > 0
}
