package boot

import (
	"os"
	"syscall"
)

// inherit adopts a handle from the launcher, and keeps it from our children.
func inherit(handle uintptr) *os.File {
	syscall.CloseOnExec(syscall.Handle(handle))
	return os.NewFile(handle, "launcher")
}
