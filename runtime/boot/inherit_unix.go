//go:build unix

package boot

import (
	"os"
	"syscall"
)

// inherit adopts a descriptor from the launcher, and keeps it from our children.
func inherit(fd uintptr) *os.File {
	syscall.CloseOnExec(int(fd))
	// A blocking read would keep one of the scheduler's processors from the ranks
	// until the runtime noticed. If this fails, so does the first use of the file.
	_ = syscall.SetNonblock(int(fd), true)
	return os.NewFile(fd, "launcher")
}
