package boot

import (
	"io"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// A Rank is what a body is given.
type Rank struct {
	// Endpoint sends and receives for the rank.
	Endpoint *xdev.Endpoint
	// Stdout and Stderr write whole lines, known to be this rank's. A line with a
	// carriage return in it shows progress, and does not wait for its end.
	Stdout, Stderr io.Writer
	// JobName is empty, and Logger nil, under Main. Logger's records have the name.
	JobName string
	Logger  *slog.Logger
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
	// Admission is the decision that has added the rank to a running job, or nil for a founder.
	Admission *recovery.Decision
	// World and Self are the MPI library's communicators under MainMixed, which has no Monitor.
	World, Self core.Library

	member         *member
	aborted        atomic.Bool
	stdout, stderr lineWriter
}

func (r *Rank) init(m *member, endpoint *xdev.Endpoint) {
	r.member, r.Endpoint, r.Host, r.Reproducible = m, endpoint, m.setup.Host, m.setup.Reproducible
	r.Check = m.setup.Check
	r.stdout.to, r.stderr.to = &stdout, &stderr
	if m.setup.TagOutput {
		r.stdout.tag = control.RankMark + "[" + strconv.Itoa(endpoint.Rank()) + "] "
		r.stderr.tag = r.stdout.tag
	}
	r.Stdout, r.Stderr = &r.stdout, &r.stderr
}

// Labels returns the keys and values of the pprof labels for the rank's goroutines.
func (r *Rank) Labels() []string {
	labels := []string{"rank", strconv.Itoa(r.Endpoint.Rank())}
	if r.JobName != "" {
		labels = append(labels, "job", r.JobName)
	}
	if r.Monitor != nil {
		labels = append(labels, r.Monitor.Labels()...)
	}
	return labels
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

// fail ends the job.
func (r *Rank) fail(cause control.Cause, status int, format string, args ...any) {
	r.member.report(r.failure(cause, status, format, args...))
}

func (r *Rank) failure(cause control.Cause, status int, format string, args ...any) *control.Failure {
	if r.member.process.Err() != nil {
		cause = control.Echo // whatever a rank does about a failure, it is not the root
	}
	rank := r.Endpoint.Rank()
	f := control.Failf(cause, status, "rank %d on %s "+format, append([]any{rank, r.Host}, args...)...)
	f.Culprit = &rank
	return f
}

func (r *Rank) flush() {
	r.stdout.flush()
	r.stderr.flush()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
