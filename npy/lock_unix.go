//go:build unix && !aix

package npy

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/base/filelock"
)

func lockAlone(f *os.File) bool { return filelock.TryAlone(f) }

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
