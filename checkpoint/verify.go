package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// lastSummed is an attribute of rank 0's Self: the files of the checkpoint that
// it last saved or verified. It spares the next Save a second reading of them.
var lastSummed = new(mpi.Keyval[[]file])

func remember(c *mpi.Comm, files []file) {
	_ = mpi.SetAttr(c.Self(), lastSummed, files) // only a Delete function could fail it
}

func sameFile(a, b file) bool {
	return a.path == b.path && a.size == b.size && bytes.Equal(a.sums, b.sums) && a.modified.Equal(b.modified)
}

// A search looks for the newest whole checkpoint. Only rank 0's fields are filled in.
type search struct {
	c       *mpi.Comm
	trusted []file   // a checkpoint with just these files need not be read
	entries []entry  // those still to look at, newest first
	current manifest // of the last one that next gave
	damaged []string // the checkpoints that are known not to be as they were saved
	damage  error    // why the newest that was skipped is of no use
}

// run returns the newest whole checkpoint, or "". It is collective.
func (s *search) run() (string, error) {
	for {
		path, err := core.FromFirst(coreOf(s.c), stepName, s.next)
		if err != nil || path == "" {
			return "", err
		}
		data := filepath.Join(path, dataFolder)
		if err := checkVisible(s.c, data); err != nil {
			return "", err
		}
		var saved []file
		if s.current.version > 1 && !slices.EqualFunc(s.current.files, s.trusted, sameFile) {
			saved = s.current.files
		}
		found, readErr := checksum(s.c, data, saved)
		path, err = core.FromFirst(coreOf(s.c), stepName, func() (string, error) {
			if readErr == nil {
				readErr = compareSums(saved, found)
			}
			if whole, err := s.classify(path, readErr); !whole {
				return "", err
			}
			return path, nil
		})
		if err != nil || path != "" {
			return path, err
		}
	}
}

// next returns the next checkpoint that has its manifest and its files at their sizes, or "".
func (s *search) next() (string, error) {
	for len(s.entries) > 0 {
		path := s.entries[0].path
		s.entries = s.entries[1:]
		m, err := readManifest(path)
		if errors.Is(err, errForeign) {
			if _, err := netfs.Stat(filepath.Join(path, dataFolder)); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				s.skip(path, errors.New("it has no "+manifestName))
			}
			continue
		}
		if err == nil {
			err = compareSizes(filepath.Join(path, dataFolder), m.files)
		}
		if whole, err := s.classify(path, err); whole || err != nil {
			s.current = m
			return path, err
		}
	}
	return "", nil
}

// classify takes the result of a check. It notes damage, and returns an error that
// says nothing about the checkpoint, such as a lack of permission.
func (s *search) classify(path string, result error) (whole bool, err error) {
	is := func(cause error) bool { return errors.Is(result, cause) }
	switch {
	case result == nil:
		return true, nil
	case is(errDamaged):
		s.damaged = append(s.damaged, path)
	case is(fs.ErrNotExist) || is(syscall.ENOTDIR) || is(io.ErrUnexpectedEOF):
		s.damaged, result = append(s.damaged, path), fmt.Errorf("%w: %w", errDamaged, result)
	case is(syscall.EIO) || is(syscall.EBADMSG):
		// This may be a bad block, or a fault that passes. So the checkpoint is skipped, but not deleted.
	default:
		return false, fmt.Errorf("%s: %w", path, result)
	}
	s.skip(path, result)
	return false, nil
}

func (s *search) skip(path string, why error) {
	if s.damage == nil {
		s.damage = fmt.Errorf("%s: %w", path, why)
	}
	fmt.Fprintf(s.c.Stderr(), "mpj: skipping %s: %v\n", path, why)
}

// compareSizes also notes when each file was modified.
func compareSizes(data string, files []file) error {
	if _, err := netfs.Stat(data); err != nil {
		return err
	}
	for i, f := range files {
		switch info, err := netfs.Stat(filepath.Join(data, filepath.FromSlash(f.path))); {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return fmt.Errorf("%w: %s is no longer a regular file", errDamaged, f.path)
		case info.Size() != f.size:
			return fmt.Errorf("%w: %s has %d bytes, and was saved with %d", errDamaged, f.path, info.Size(), f.size)
		default:
			files[i].modified = info.ModTime()
		}
	}
	return nil
}

func compareSums(saved, found []file) error {
	for i, f := range saved {
		for j := range f.sums {
			if f.sums[j] != found[i].sums[j] {
				at := int64(j/sumSize) * blockSize
				return fmt.Errorf("%w: %s has changed between bytes %d and %d", errDamaged, f.path, at, min(at+blockSize, f.size))
			}
		}
	}
	return nil
}
