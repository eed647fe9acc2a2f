package boot

import (
	"os"
	"syscall"
	"unsafe"
)

// Kubernetes evicts a pod with SIGTERM, and takes the status 0 for finished work even then.
// So a pod must know whether its program has caught that signal. os/signal cannot tell us: asking
// for SIGTERM would keep it from ending a program that does not catch it. Instead Go's handler is made
// to last for one signal, and the kernel's record shows later whether that one has come.
var watchingSIGTERM = os.Getenv(envPodIndex) != "" && os.Getenv(envRendezvous) != "" && watchSIGTERM()

// A sigaction is the kernel's. MIPS has another, and refuses this one by its mask's size.
type sigaction struct {
	handler, flags uintptr
	_              [3]uintptr
}

const (
	sigDefault  = 0       // SIG_DFL
	saResetHand = 1 << 31 // SA_RESETHAND
	maskSize    = 8
)

func sigtermAction(set, get *sigaction) (ok bool) {
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGTERM),
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), maskSize, 0, 0)
	return errno == 0
}

func watchSIGTERM() (ok bool) {
	var action sigaction
	if !sigtermAction(nil, &action) || action.handler == sigDefault {
		return false
	}
	action.flags |= saResetHand
	return sigtermAction(&action, nil)
}

// evicted reports whether this process is a pod of an Indexed Job, and has had SIGTERM.
func evicted() bool {
	var action sigaction
	return watchingSIGTERM && sigtermAction(nil, &action) && action.handler == sigDefault
}
