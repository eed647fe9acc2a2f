package niodev

// These calls never block, so they skip the scheduler's bookkeeping. unsafe is
// sound here because each pointer is converted in the call's own argument list,
// or held in a typed field, and the kernel is done with it on return.

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func send(fd int, a, b []byte) (int, unix.Errno) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, fd, a, b, unix.MSG_NOSIGNAL)
}

func receive(fd int, a, b []byte) (int, unix.Errno) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, fd, a, b, 0)
}

// transfer uses the cheaper call, one, unless both a and b have bytes.
func transfer(one, two uintptr, fd int, a, b []byte, flags uintptr) (int, unix.Errno) {
	if len(a) == 0 {
		a, b = b, nil
	}
	if len(b) == 0 {
		n, _, errno := unix.RawSyscall6(one, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)), flags, 0, 0)
		return int(n), errno
	}
	parts := [2]unix.Iovec{{Base: &a[0]}, {Base: &b[0]}}
	parts[0].SetLen(len(a))
	parts[1].SetLen(len(b))
	msg := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(two, uintptr(fd), uintptr(unsafe.Pointer(&msg)), flags)
	return int(n), errno
}
