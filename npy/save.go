package npy

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/mpjgo/mpj/internal/base/durable"
	"github.com/mpjgo/mpj/internal/outcome"
	"github.com/mpjgo/mpj/mpi"
)

// Save writes the array as one file, to which each rank gives its box. Each element
// must be in exactly one box. [mpi.As] selects the box in a slice that has ghost cells.
// Of an array with no dimension, the lowest rank that has the element gives it.
//
// Save writes a temporary file, flushes it, and renames it. So if Save fails or the
// job is killed, an older file of that name stays whole.
func Save[T any](c *mpi.Comm, name string, local []T, b Block, opts ...mpi.Option) error {
	return failure("Save", name, save(c, name, local, b, opts))
}

func save[T any](c *mpi.Comm, name string, local []T, b Block, opts []mpi.Option) error {
	s, err := selectBox(c, local, b, opts)
	if err != nil {
		return err
	}
	if len(b.Shape) > 0 {
		err = s.checkTiling(c)
	} else if err = s.keepOneScalar(c); s.elements == 0 {
		local, opts = nil, nil
	}
	if err == nil {
		err = outcome.Same(c, "the name "+name)
	}
	if err != nil {
		return err
	}
	place, err := s.inFile(mpi.TypeOf[T](), false)
	if err := outcome.Share(c, err); err != nil {
		return err
	}
	var header []byte
	start := int64(len(encodeHeader(s.dtype, b.Shape)))
	if c.Rank() == 0 {
		header = encodeHeader(s.dtype, b.Shape)
	}
	return replace(c, name, func(f *mpi.File) error {
		if err := mpi.WriteAtAll(f, 0, header); err != nil {
			return err
		}
		return mpi.WriteAtAll(f, start, local, append(slices.Clip(opts), place)...)
	})
}

// keepOneScalar empties the selection at all ranks but the lowest that has an element.
func (s *selection) keepOneScalar(c *mpi.Comm) error {
	giver := c.Size()
	if s.elements == 1 {
		giver = c.Rank()
	}
	giver, err := mpi.AllreduceOne(c, giver, mpi.Min)
	if err == nil && giver == c.Size() {
		err = fmt.Errorf("%w: an array with no dimension has one element, and no rank gave it", mpi.ErrCount)
	}
	if giver != c.Rank() {
		s.elements = 0
	}
	return err
}

// replace gives a name to the file that write fills, or changes nothing.
func replace(c *mpi.Comm, name string, write func(*mpi.File) error) error {
	var old fs.FileInfo
	temporary, err := outcome.FromFirst(c, func() (_ string, err error) {
		name, old, err = destination(name)
		return filepath.Join(filepath.Dir(name), ".npy-"+rand.Text()+".tmp"), err
	})
	if err != nil {
		return err
	}
	f, err := mpi.FileOpen(c, temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if old != nil {
		err = os.Chmod(temporary, old.Mode().Perm())
	}
	if err = outcome.Share(c, err); err == nil {
		err = write(f)
	}
	if err == nil {
		err = f.Sync()
	}
	if err = cmp.Or(err, f.Close()); c.Rank() == 0 {
		if err == nil {
			err = durable.Rename(temporary, name)
		}
		if err != nil {
			os.Remove(temporary)
		}
	}
	return outcome.Share(c, err)
}

// destination follows symbolic links to the file that is to be replaced, if there is one.
func destination(name string) (string, fs.FileInfo, error) {
	old, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && name != "":
		return name, nil, nil
	case err != nil:
		return "", nil, err
	case !old.Mode().IsRegular():
		return "", nil, fmt.Errorf("%w: it is a folder or a device; name a regular file", mpi.ErrArg)
	}
	// A rename would replace even a file that is protected against writing.
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return "", nil, err
	}
	f.Close()
	name, err = filepath.EvalSymlinks(name)
	return name, old, err
}
