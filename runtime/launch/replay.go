package launch

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mpjgo/mpj/runtime/internal/agent"
)

// maxSpool bounds the copy of a pipe, which may never end.
const maxSpool = 1 << 30

// A replay gives every start of a job the same standard input. It seeks back in a
// file, and keeps a copy of what is read from a pipe. The zero replay does neither.
type replay struct {
	file   *os.File // standard input, if it can seek
	origin int64    // its offset at the first start
	limit  int64    // of the copy; 0 if none is made

	mu    sync.Mutex // guards the rest, and is held during each read
	start int        // the only one that may read
	spool *os.File   // the copy; nil until it has a byte
	size  int64
	lost  error // why the copy is not whole
}

// keep makes r replay in, unless that is a terminal or another device.
func (r *replay) keep(in *os.File) {
	info, err := in.Stat()
	if err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return
	}
	if origin, err := in.Seek(0, io.SeekCurrent); err == nil && info.Mode().IsRegular() {
		r.file, r.origin = in, origin
	} else {
		r.limit = maxSpool
	}
}

// spools reports whether all input must pass through read.
func (r *replay) spools() bool { return r.limit > 0 }

// read reads in for the given start, unless that is over.
func (r *replay) read(start int, in io.Reader, p []byte) (int, error) {
	if r.file == nil && !r.spools() {
		return in.Read(p)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if start != r.start {
		return 0, os.ErrClosed
	}
	n, err := in.Read(p)
	if n > 0 && r.spools() && r.lost == nil {
		if r.lost = r.appendLocked(p[:n]); r.lost != nil {
			r.dropLocked()
		}
	}
	return n, err
}

func (r *replay) appendLocked(p []byte) (err error) {
	if r.size += int64(len(p)); r.size > r.limit {
		return fmt.Errorf("the job has read more than %d MiB from a pipe; give it a file", r.limit>>20)
	}
	if r.spool == nil {
		if r.spool, err = os.CreateTemp("", "mpjrun-input-"); err != nil {
			return err
		}
		_ = os.Remove(r.spool.Name()) // so that a kill leaves nothing; Windows allows it only once the file is closed
	}
	_, err = r.spool.Write(p)
	return err
}

// rewind ends the reading of the current start, and lets the next one begin.
func (r *replay) rewind() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.start++; r.file != nil {
		_, r.lost = r.file.Seek(r.origin, io.SeekStart)
	}
	if r.lost != nil {
		return fmt.Errorf("standard input cannot be read again: %w", r.lost)
	}
	return nil
}

// resend passes what earlier starts have read from a pipe to send, until that reports false.
func (r *replay) resend(send func([]byte) bool) error {
	r.mu.Lock()
	spool, size := r.spool, r.size
	r.mu.Unlock()
	buf := make([]byte, agent.MaxInput)
	for offset := int64(0); offset < size; offset += int64(len(buf)) {
		buf = buf[:min(int64(len(buf)), size-offset)]
		if _, err := spool.ReadAt(buf, offset); err != nil {
			return err
		}
		if !send(buf) {
			break
		}
	}
	return nil
}

// close removes the copy. Nothing is kept afterwards.
func (r *replay) close() {
	if r.mu.TryLock() { // on Windows, a read of a silent pipe may hold it for ever
		defer r.mu.Unlock()
		r.lost = os.ErrClosed
		r.dropLocked()
	}
}

func (r *replay) dropLocked() {
	if r.spool != nil {
		r.spool.Close()
		_ = os.Remove(r.spool.Name()) // it may be gone already
		r.spool = nil
	}
}
