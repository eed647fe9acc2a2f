// Package durable makes changes to the file system survive a power failure.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Fsync flushes an open file or folder. Tests replace it, to watch the calls or make them fail.
var Fsync = (*os.File).Sync

// Sync flushes a closed file.
func Sync(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // it flushes only what is open for writing
		flag = os.O_RDWR
	}
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(Fsync(f), f.Close())
}

// SyncFolder flushes the entries of a folder, where that can be done. It cannot on Windows,
// on some network file systems, or in a folder that may be written to but not read.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	err := Sync(path)
	for _, refusal := range []error{syscall.EINVAL, syscall.EBADF, errors.ErrUnsupported, fs.ErrPermission} {
		if errors.Is(err, refusal) {
			return nil
		}
	}
	return err
}

// Rename renames a file or a folder within its folder, and flushes that.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(to))
}

// MkdirAll is os.MkdirAll, and flushes the name of each folder that it makes.
func MkdirAll(path string) error {
	var parents []string
	for p := filepath.Clean(path); p != filepath.Dir(p); p = filepath.Dir(p) {
		if _, err := os.Stat(p); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(p))
	}
	err := os.MkdirAll(path, 0o777)
	for i := 0; i < len(parents) && err == nil; i++ {
		err = SyncFolder(parents[i])
	}
	return err
}
