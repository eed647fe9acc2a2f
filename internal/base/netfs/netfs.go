// Package netfs gets past the caches of a network file system's client. NFS and FUSE
// remember a file's size for up to a minute, and also that a name did not exist.
// On a local file system, these functions do what their namesakes in os do.
package netfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Size returns an open file's size as its server has it. The client's other attributes are renewed too.
func Size(f *os.File) (int64, error) {
	renewFile(f)
	return f.Seek(0, io.SeekEnd) // unlike Stat, it knows the size of a block device
}

// Stat is os.Stat, as the server would answer it.
func Stat(path string) (fs.FileInfo, error) {
	return lookUp(path, func() (fs.FileInfo, error) {
		renewPath(path)
		return os.Stat(path)
	})
}

// OpenFile is os.OpenFile. It also finds a file that another host has just made.
func OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	return lookUp(path, func() (*os.File, error) {
		f, err := os.OpenFile(path, flag, mode)
		if err == nil {
			renewFile(f)
		}
		return f, err
	})
}

// ReadDir is os.ReadDir. It also finds a folder that another host has just made.
func ReadDir(path string) ([]fs.DirEntry, error) {
	return lookUp(path, func() ([]fs.DirEntry, error) { return os.ReadDir(path) })
}

// lookUp runs use, and again if it did not find a path that the server may have.
func lookUp[T any](path string, use func() (T, error)) (T, error) {
	v, err := use()
	if errors.Is(err, fs.ErrNotExist) && rediscover(path, maxLinks) {
		return use()
	}
	return v, err
}

// maxLinks bounds the symbolic links that rediscover follows, as Linux does.
const maxLinks = 40

// rediscover asks the server again for each missing name in a path, and reports whether all exist.
func rediscover(path string, links int) bool {
	if _, err := os.Stat(path); err == nil {
		return true
	}
	for len(path) > 1 && os.IsPathSeparator(path[len(path)-1]) {
		path = path[:len(path)-1]
	}
	folder, name := filepath.Split(path) // Dir would take ".." back over a link
	if name == "" || folder != "" && !rediscover(folder, links) {
		return false
	}
	forgetMiss(folder+".", path)
	if target, err := os.Readlink(path); err == nil && links > 0 {
		if !filepath.IsAbs(target) {
			target = folder + target
		}
		return rediscover(target, links-1)
	}
	_, err := os.Stat(path)
	return err == nil
}
