package boot

import (
	"bytes"
	"io"
	"os"
	"sync"
	"time"
)

// progressDelay is how long a line with a carriage return waits for its end.
// It lets a line that ends in CRLF be written in pieces, and still come out whole.
const progressDelay = 20 * time.Millisecond

// A stream is the standard output or error that ranks share.
type stream struct {
	to io.Writer

	mu   *sync.Mutex // guards open, and orders the writes. It is taken after a lineWriter's
	open *lineWriter // whose unfinished line came last
}

// A fileVariable is followed at each write, since programs and tests replace os.Stdout.
type fileVariable struct{ file **os.File }

func (v fileVariable) Write(p []byte) (int, error) { return (*v.file).Write(p) }

var (
	stdout = stream{to: fileVariable{&os.Stdout}, mu: new(sync.Mutex)}
	stderr = stream{to: fileVariable{&os.Stderr}, mu: new(sync.Mutex)}
)

// streamsTo returns a job's streams, which are the process's for a nil writer.
func streamsTo(out, errOut io.Writer) (_, _ *stream) {
	mu := new(sync.Mutex) // one for both, since they may be the same writer
	streamTo := func(w io.Writer, otherwise *stream) *stream {
		if w == nil {
			return otherwise
		}
		return &stream{to: w, mu: mu}
	}
	return streamTo(out, &stdout), streamTo(errOut, &stderr)
}

// write first ends a line that another rank left unfinished, unless text redraws it.
func (s *stream) write(from *lineWriter, text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open != nil && s.open != from && text[0] != '\r' && text[0] != '\n' {
		text = append([]byte{'\n'}, text...)
	}
	if s.open = nil; text[len(text)-1] != '\n' {
		s.open = from
	}
	_, err := s.to.Write(text)
	return err
}

// A lineWriter passes on one rank's text in whole lines, so that the lines of ranks
// stay apart. Only a progress line, which has a carriage return in it, goes out unfinished.
type lineWriter struct {
	to  *stream
	tag string

	mu       sync.Mutex // guards the rest
	half     []byte     // the part of the current line that is held back
	progress bool       // the current line has a carriage return
	timer    *time.Timer
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		lines := p[:end]
		if len(w.half) > 0 {
			lines = append(w.half, lines...)
		}
		if err := w.finishLines(lines); err != nil {
			return 0, err
		}
	}
	w.half = append(w.half, p[end:]...)
	w.progress = w.progress || bytes.IndexByte(p[end:], '\r') >= 0
	if w.progress && w.timer == nil {
		w.timer = time.AfterFunc(progressDelay, w.showProgress)
	}
	return len(p), nil
}

// finishLines writes lines, which include w.half and end in a newline. The caller holds mu.
func (w *lineWriter) finishLines(lines []byte) error {
	w.half, w.progress = nil, false
	if w.tag != "" {
		var tagged []byte
		for line := range bytes.Lines(lines) {
			tagged = append(append(tagged, w.tag...), line...)
		}
		lines = tagged
	}
	return w.to.write(w, lines)
}

// showProgress writes what is held of a progress line. An error will recur at the rank's next whole line.
func (w *lineWriter) showProgress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = nil
	switch {
	case !w.progress || len(w.half) == 0:
	case w.tag != "": // a tag needs a line of its own, and a leading return would draw over it
		_ = w.finishLines(append(bytes.TrimLeft(w.half, "\r"), '\n'))
	default:
		_ = w.to.write(w, w.half)
		w.half = nil
	}
}

// flush ends the current line, if there is one.
func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.half) > 0 || w.progress {
		_ = w.finishLines(append(w.half, '\n')) // the rank has ended, so nobody is left to tell
	}
}
