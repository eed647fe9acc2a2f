package mpi

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"runtime/pprof"
	"time"

	"github.com/mpjgo/mpj/internal/observe/check"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/runtime/boot"
	"github.com/mpjgo/mpj/runtime/settings"
)

// Main runs body once for each rank of this process, and exits. It joins the job
// of the launcher that started the program; without one, there is a single rank.
//
// A rank that returns an error, panics or exits ends the whole job, unless that was
// started with -survive. The status is 1 for an error and 2 for a panic.
// A rank that returns nil still has its sends delivered.
func Main(body func(world *Comm) error) { boot.Main(asRank(context.Background(), body)) }

// Config describes a job for [Run], or this process's part of one for [Join].
type Config struct {
	// NP is the number of ranks.
	NP int
	// Device, Net and Instances are mpjrun's -dev, -net and -instances. What would
	// be separate processes run inside this one, and talk through shared memory or over loopback.
	Device, Net string
	Instances   int
	// EagerLimit, Budget and Reproducible are mpjrun's -psl, -budget and
	// -reproducible. Zero gives the default; a negative EagerLimit buffers no send.
	EagerLimit, Budget int
	Reproducible       bool
	// Check is mpjrun's -check: a misuse of MPI fails the job even if its error is
	// ignored, no send is buffered, and a deadlock ends the job with [ErrDeadlock].
	Check bool
	// NoSharedMemory is mpjrun's -shm=false: instances talk through the network device.
	NoSharedMemory bool
	// Survive is mpjrun's -survive: a rank that returns an error or panics is dead, and
	// the others go on. The job still fails unless a survivor calls [Comm.Shrink] or [Comm.AckFailed] for that death.
	Survive bool
	// Logger takes the job's warnings: deadlock reports, the deaths that it survives, and shared memory that it cannot have.
	// Without one they go to standard error. With one, nothing does but what ranks write there.
	// It, or else slog.Default, also gets the job's start and end at debug level, and the records of [Comm.Logger].
	Logger *slog.Logger
	// Name, unless empty, is the attribute "job" of the job's log records, and the pprof label "job" of its ranks.
	Name string
	// Stdout and Stderr get what ranks write to [Comm.Stdout] and [Comm.Stderr], in place of the process's
	// streams. The job makes one Write at a time, so both may be the same bytes.Buffer.
	Stdout, Stderr io.Writer

	// Plaintext is mpjrun's -tls=false: [Join] does not encrypt between hosts. It must be the same in every process.
	Plaintext bool
	// Iface is mpjrun's -iface: the interfaces or prefixes, such as "eth0,10.1.0.0/16", at which
	// this process of a [Join] takes messages from other hosts. Empty means all.
	Iface string
	// Heartbeat is mpjrun's -heartbeat: the silence after which [Join] takes a process for dead.
	// Zero means 15 s, and a negative one never.
	Heartbeat time.Duration
}

// Run runs a job inside this program, and never exits the process. It waits for
// every body, and returns the first cause of failure: an error, a panic, an
// Abort or the end of ctx. Calls that block elsewhere then return [ErrProcFailed].
// If a rank is to blame, the error holds a [RankError].
func Run(ctx context.Context, cfg Config, body func(world *Comm) error) error {
	return boot.Run(ctx, settings.Of(cfg), asRank(ctx, body))
}

// asRank gives a rank of the runtime its core, and the observers that the job asks for.
func asRank(ctx context.Context, body func(*Comm) error) func(*boot.Rank) error {
	return func(b *boot.Rank) error {
		// The goroutines that the rank starts inherit the labels.
		pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels(b.Labels()...)))
		r := &core.Rank{Endpoint: b.Endpoint, Host: b.Host, Stdout: b.Stdout, Stderr: b.Stderr, Reproducible: b.Reproducible, Abort: b.Abort, Parent: ctx}
		r.Fail, r.LibraryWorld, r.LibrarySelf, r.Admission, r.Logger = b.Fail, b.World, b.Self, b.Admission, b.Logger
		if b.Monitor != nil {
			r.Attach(core.Observer{Bound: b.Monitor.Expect})
		}
		if b.Check {
			r.Attach(check.New(r, b.Monitor, b.Fail))
		}
		if b.Trace != nil {
			r.Attach(b.Trace.Observer())
		}
		return r.Run(func(world *core.Comm) error { return body((*Comm)(world)) })
	}
}

// Abort ends the whole job with the given exit status. It does not return: the
// calling goroutine ends, after its deferred calls.
func (c *Comm) Abort(code int) { c.core().Owner().Abort(code) }

// Stdout returns a writer for standard output whose lines arrive whole and are
// known to be this rank's. os.Stdout belongs to the process, not the rank.
func (c *Comm) Stdout() io.Writer { return c.core().Owner().Stdout }

// Stderr is like Stdout, for standard error.
func (c *Comm) Stderr() io.Writer { return c.core().Owner().Stderr }

// Logger returns [Config]'s Logger, or else slog.Default, with two attributes: "job" if
// the job has a Name, and "rank", the caller's number in the whole job.
func (c *Comm) Logger() *slog.Logger {
	r := c.core().Owner()
	return cmp.Or(r.Logger, slog.Default()).With("rank", r.Endpoint.Rank())
}
