// Package fileio is parallel I/O on bytes: a file that the ranks of a communicator
// open together, and read and write alone or in two phases. Package mpi adds the types.
//
// Exported methods name the rank and the call in their errors. The others return causes.
package fileio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/base/netfs"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A File is an open file at one rank. mpi.File has the same fields, so a pointer
// converts either way, and so none of them may be exported.
type File struct {
	comm  *core.Comm // its own, so that its messages never meet the program's
	hosts *placement
	name  string
	flag  int
	os    *os.File
	data  Storage // os, unless a test intercepts it

	cached  bool       // the hosts may see different data: see coherence.go
	locking sync.Mutex // held with a lock on the file's pages

	closed atomic.Bool
	busy   atomic.Bool // a collective call is under way
	// abandoned means that a rank has closed the file, and will join no more calls. busy guards it.
	abandoned bool
}

// Storage is where a File's bytes go.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// Intercept lets a test watch f's reads and writes, or make them fail.
func (f *File) Intercept(wrap func(Storage) Storage) { f.data = wrap(f.data) }

var (
	errNilFile   = fmt.Errorf("%w: the file is nil or was not made by FileOpen", core.ErrArg)
	errAbandoned = fmt.Errorf("%w: another rank has closed the file", xdev.ErrMismatch)
	errBusy      = fmt.Errorf("%w: another goroutine of this rank is in a collective call on the file", core.ErrComm)
)

// usable returns the cause if f is nil or closed.
func (f *File) usable() error {
	switch {
	case f == nil || f.comm == nil:
		return errNilFile
	case f.closed.Load():
		return f.withPath(fs.ErrClosed)
	}
	return nil
}

func (f *File) fail(call string, cause error) error {
	var c *core.Comm
	if f != nil {
		c = f.comm
	}
	return c.Fail(call, cause)
}

// withPath names the file in a cause, unless that is nil or has a path already.
func (f *File) withPath(cause error) error {
	if _, named := errors.AsType[*fs.PathError](cause); named || cause == nil {
		return cause
	}
	return fmt.Errorf("%s: %w", f.name, cause)
}

// allOrNone is a step of a collective call, which fails at every rank if any has a cause.
// It sets up to two values to their greatest over the ranks.
func (f *File) allOrNone(call string, cause error, greatest ...*int64) error {
	return f.reach(core.Step{Name: call, Greatest: greatest}, cause)
}

// reach is core's Reach. It also names the file in errors, and notes whether any rank has closed it.
func (f *File) reach(s core.Step, cause error) error {
	var closed int64
	if f.closed.Load() {
		closed = 1
	}
	cause, s.Greatest = f.withPath(cause), append([]*int64{&closed}, s.Greatest...)
	err := f.comm.Reach(s, cause)
	f.abandoned = closed != 0
	if _, remote := errors.AsType[*errwire.Error](err); remote || errors.Is(err, cause) {
		return err // it has the path already
	}
	return f.withPath(err)
}

// allows returns the cause if f was not opened for a direction.
func (f *File) allows(d direction) error {
	switch mode := f.flag & accessModes; {
	case d == writing && mode == os.O_RDONLY:
		return fmt.Errorf("%w: the file is open for reading only; open it with os.O_RDWR or os.O_WRONLY", fs.ErrPermission)
	case d == reading && mode == os.O_WRONLY:
		return fmt.Errorf("%w: the file is open for writing only; open it with os.O_RDWR or os.O_RDONLY", fs.ErrPermission)
	}
	return nil
}

// localSize returns the size, with this rank's writes. Other ranks may still be writing.
func (f *File) localSize() (int64, error) { return netfs.Size(f.os) }

// collective runs the body of a collective call.
func (f *File) collective(call string, body func() error) error {
	if err := f.usable(); err != nil {
		return f.fail(call, err)
	}
	if f.busy.Swap(true) {
		return f.fail(call, f.withPath(errBusy))
	}
	defer f.busy.Store(false)
	s := scopeOf(f.comm, f.name)
	defer s.track(f)
	err := f.runIfAdmitted(s, call == "Close", body)
	if s == nil || !f.abandoned || err == nil {
		return f.fail(call, err)
	}
	// A rank may leave a scope through a deferred Close. That is no misuse, so -check is not told.
	if call != "Close" {
		s.interrupted.Store(true)
	}
	return f.comm.Return(fmt.Errorf("mpi: rank %d: %s: %w", f.comm.Owner().Endpoint.Rank(), call, err))
}

// runIfAdmitted runs body, unless another rank is known to have skipped the call.
func (f *File) runIfAdmitted(s *scope, closing bool, body func() error) (err error) {
	admitted := false
	if f.abandoned {
		err = errAbandoned
	} else {
		admitted, err = s.enter(f.comm, closing)
	}
	switch {
	case admitted:
		return body()
	case closing:
		if !f.abandoned {
			f.comm.Coll().Revoke() // or other ranks could wait for this one after the scope
		}
		err = cmp.Or(f.closeAlone(), err)
	}
	return f.withPath(err)
}

// Size returns the file's size, once every rank's earlier writes have ended.
func (f *File) Size() (size int64, err error) {
	err = f.collective("Size", func() error {
		size, err = f.localSize()
		return f.allOrNone("Size", err, &size)
	})
	return size, err
}

// Truncate sets the file's size.
func (f *File) Truncate(size int64) error {
	return f.collective("Truncate", func() error {
		err := f.allows(writing)
		if size < 0 {
			err = fmt.Errorf("%w: the size is %d; it must not be negative", core.ErrArg, size)
		}
		if err := f.reach(core.Step{Name: "Truncate", Terms: []core.Term{core.Same("the size", size)}}, err); err != nil {
			return err
		}
		if f.comm.Rank() == 0 {
			err = f.os.Truncate(size)
		}
		return f.allOrNone("Truncate", err)
	})
}

// Sync puts every rank's earlier writes on stable storage.
func (f *File) Sync() error {
	return f.collective("Sync", func() error {
		err := f.allOrNone("Sync", nil)
		if err != nil {
			return err
		}
		// One call flushes all that the host has written.
		if LeadsHost(f.comm) && f.allows(writing) == nil {
			err = f.os.Sync()
		}
		return f.allOrNone("Sync", err)
	})
}

// Close closes the file, even if it fails.
func (f *File) Close() error {
	return f.collective("Close", func() error {
		f.closed.Store(true)
		err := f.allOrNone("Close", f.os.Close())
		return cmp.Or(err, core.CauseOf(f.comm.Free()))
	})
}

// closeAlone closes the file without the other ranks.
func (f *File) closeAlone() error {
	f.closed.Store(true)
	return cmp.Or(f.os.Close(), core.CauseOf(f.comm.Free()))
}
