package netfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// What follows ignores errors: a file system that lacks one of these calls has nothing
// better to offer, and a real fault shows in the read or the write that comes next.

// Caches reports whether f is on a file system whose hosts may each see old data in it.
func Caches(f *os.File) bool {
	var s unix.Statfs_t
	control(f, func(fd int) { _ = unix.Fstatfs(fd, &s) })
	switch uint32(s.Type) {
	case unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC:
		return true
	}
	return false
}

// Forget drops this host's copy of a file's size and data.
func Forget(f *os.File) {
	renewFile(f)
	control(f, func(fd int) { _ = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) })
}

// Lock waits until no other open file has locked a byte from lo up to hi, and locks them. f must be open for writing.
func Lock(f *os.File, lo, hi int64) (unlock func()) {
	set := func(kind int16) {
		control(f, func(fd int) {
			lock := unix.Flock_t{Type: kind, Start: lo, Len: hi - lo}
			for errors.Is(unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLKW, &lock), unix.EINTR) {
			}
		})
	}
	set(unix.F_WRLCK)
	return func() { set(unix.F_UNLCK) }
}

func renewFile(f *os.File)  { control(f, func(fd int) { renew(fd, "", unix.AT_EMPTY_PATH) }) }
func renewPath(path string) { renew(unix.AT_FDCWD, path, 0) }

func renew(fd int, path string, flags int) {
	var s unix.Statx_t
	_ = unix.Statx(fd, path, flags|unix.AT_STATX_FORCE_SYNC, unix.STATX_SIZE, &s)
}

// forgetMiss makes the client ask again for a path in a folder.
func forgetMiss(folder, path string) {
	// NFS forgets the misses in a folder when it finds that the folder has changed.
	renewPath(folder)
	// FUSE asks again only for a name that is about to be made. A folder cannot be linked, so none is.
	_ = unix.Link(folder, path)
}

// control runs use unless f is closed.
func control(f *os.File, use func(fd int)) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
