package durable

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFileSystem flushes the file system that holds a folder, and reports whether one call can do that.
func syncFileSystem(folder string) (done bool, err error) {
	f, err := os.Open(folder)
	if err != nil {
		return true, err
	}
	defer f.Close()
	var s unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &s) != nil || s.Type == unix.FUSE_SUPER_MAGIC { // FUSE does not pass syncfs on to its server
		return false, nil
	}
	return true, os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
}
