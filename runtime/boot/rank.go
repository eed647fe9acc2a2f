package boot

import (
	"bytes"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/tools/stall"
	"github.com/mpjgo/mpj/internal/tools/trace"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// A Rank is what a body is given.
type Rank struct {
	// Endpoint sends and receives for the rank.
	Endpoint *xdev.Endpoint
	// Stdout and Stderr write whole lines, known to be this rank's.
	Stdout, Stderr io.Writer
	// Trace records the rank for -trace and -report. It is nil without them.
	Trace *trace.Rank
	// Host names the machine, as the user did if there is a list of hosts.
	Host string
	// Reproducible asks for results that do not depend on placement.
	Reproducible bool
	// Check asks for the checks of mpjrun -check.
	Check bool
	// Monitor watches the process for a deadlock.
	Monitor *stall.Monitor

	member         *member
	aborted        atomic.Bool
	stdout, stderr lineWriter
}

func (r *Rank) init(m *member, endpoint *xdev.Endpoint) {
	r.member, r.Endpoint, r.Host, r.Reproducible = m, endpoint, m.setup.Host, m.setup.Reproducible
	r.Check = m.setup.Check
	r.stdout.file, r.stderr.file = &os.Stdout, &os.Stderr
	if m.setup.TagOutput {
		r.stdout.tag = control.RankMark + "[" + strconv.Itoa(endpoint.Rank()) + "] "
		r.stderr.tag = r.stdout.tag
	}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
}

// Abort ends the job with the given status, and the calling goroutine as
// runtime.Goexit does. A code outside 0 to 255 gives its low byte, or 1 if that is 0.
func (r *Rank) Abort(code int) {
	status := code & 0xff
	if status == 0 && code != 0 {
		status = 1
	}
	r.aborted.Store(true)
	r.fail(control.Direct, status, "called Abort with code %d", code)
	runtime.Goexit()
}

func (r *Rank) fail(cause control.Cause, status int, format string, args ...any) {
	m := r.member
	if m.process.Err() != nil {
		cause = control.Echo // whatever a rank does about a failure, it is not the root
	}
	m.report(control.Failf(cause, status, "rank %d on %s "+format, append([]any{r.Endpoint.Rank(), r.Host}, args...)...))
}

func (r *Rank) flush() {
	r.stdout.flush()
	r.stderr.flush()
}

// A lineWriter passes on whole lines only. A write to an os.File is never mixed
// with another goroutine's, so the lines of ranks stay apart.
type lineWriter struct {
	file **os.File // followed at each write, since programs and tests replace os.Stdout
	tag  string

	mu   sync.Mutex // guards half
	half []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 {
		lines := p[:end]
		if len(w.half) > 0 {
			lines, w.half = append(w.half, lines...), nil
		}
		if err := w.emit(lines); err != nil {
			return 0, err
		}
	}
	w.half = append(w.half, p[end:]...)
	return len(p), nil
}

func (w *lineWriter) emit(lines []byte) error {
	if w.tag != "" {
		var tagged []byte
		for line := range bytes.Lines(lines) {
			tagged = append(append(tagged, w.tag...), line...)
		}
		lines = tagged
	}
	_, err := (*w.file).Write(lines)
	return err
}

func (w *lineWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.half) > 0 {
		_ = w.emit(append(w.half, '\n')) // the rank has ended, so nobody is left to tell
		w.half = nil
	}
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
