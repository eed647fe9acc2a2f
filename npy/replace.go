package npy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// replace gives a name to the file that write fills, or changes nothing.
func replace(c *mpi.Comm, name string, write func(*mpi.File) error) error {
	// These are rank 0's.
	var old fs.FileInfo
	var own *temporary
	defer func() { own.release() }()
	path, err := core.FromFirst(coreOf(c), "npy.Save", func() (_ string, err error) {
		if name, old, err = destination(name); err != nil {
			return "", err
		}
		own = newTemporary(name)
		return own.path, nil
	})
	if err != nil {
		return err
	}
	f, err := mpi.FileOpen(c, path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if old != nil {
		err = os.Chmod(path, old.Mode().Perm())
	}
	if err = coreOf(c).AllOrNone("npy.Save", err); err == nil {
		err = write(f)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); err == nil && c.Rank() == 0 {
		err = durable.Rename(path, name)
	}
	own.release() // before any rank returns
	return coreOf(c).AllOrNone("npy.Save", err)
}

// destination returns the path that a name leads to, and the file that is there, if any.
func destination(name string) (path string, old fs.FileInfo, err error) {
	switch old, err = netfs.Stat(name); {
	case errors.Is(err, fs.ErrNotExist) && name != "":
	case err != nil:
		return "", nil, err
	case !old.Mode().IsRegular():
		return "", nil, fmt.Errorf("%w: it is a folder or a device; name a regular file", mpi.ErrArg)
	default:
		// A rename would replace even a file that is protected against writing.
		f, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return "", nil, err
		}
		f.Close()
	}
	path, err = followLinks(name)
	return path, old, err
}

// followLinks is filepath.EvalSymlinks for a file that need not exist. The caller has ruled out a cycle of links.
func followLinks(path string) (string, error) {
	for {
		folder, name := filepath.Split(path) // Dir and Join would take ".." back over a link
		target, err := os.Readlink(path)
		switch {
		case err != nil:
			folder, err = filepath.EvalSymlinks(folder + ".")
			return filepath.Join(folder, name), err
		case filepath.IsAbs(target):
			path = target
		default:
			path = folder + target
		}
	}
}
