// Package durable makes changes to the file system survive a power failure.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Sync flushes a closed file, or the entries of a folder.
func Sync(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // it flushes only what is open for writing, which no folder is
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return err
		}
		flag = os.O_RDWR
	}
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Rename renames a file or a folder within its folder, and flushes that.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return Sync(filepath.Dir(to))
}
