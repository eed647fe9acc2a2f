//go:build unix && !aix

package npy

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockAlone reports whether nobody else has a lock on f, and keeps it so.
// On a file system without locks, nobody has.
func lockAlone(f *os.File) bool {
	return !errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// lockShared waits until nobody else has locked f alone.
func lockShared(f *os.File) {
	for errors.Is(unix.Flock(int(f.Fd()), unix.LOCK_SH), unix.EINTR) {
	}
}

// removeIfAlone closes f, and deletes it unless somebody else has a lock on it.
func removeIfAlone(f *os.File) {
	if lockAlone(f) && hasItsName(f) {
		os.Remove(f.Name())
	}
	f.Close()
}
