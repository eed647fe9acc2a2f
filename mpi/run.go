package mpi

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/coll"
	"github.com/mpjgo/mpj/runtime/boot"
)

// Main runs body once for each rank of this process, and exits. It joins the job
// of the launcher that started the program; without one, there is a single rank.
//
// A rank that returns an error, panics or exits ends the whole job. The status
// is 1 for an error and 2 for a panic. A rank that returns nil still has its sends delivered.
func Main(body func(world *Comm) error) { boot.Main(asRank(context.Background(), body)) }

// Config describes a job for [Run].
type Config struct {
	// NP is the number of ranks.
	NP int
	// Device, Net and Instances are mpjrun's -dev, -net and -instances. What would
	// be separate processes run inside this one, and talk over loopback.
	Device, Net string
	Instances   int
	// EagerLimit, Budget and Reproducible are mpjrun's -psl, -budget and
	// -reproducible. Zero gives the default; a negative EagerLimit buffers no send.
	EagerLimit, Budget int
	Reproducible       bool
	// Check is mpjrun's -check: a misuse of MPI fails the job even if its error is
	// ignored, no send is buffered, and a deadlock ends the job with [ErrDeadlock].
	Check bool
}

// Run runs a job inside this program, and never exits the process. It waits for
// every body, and returns the first cause of failure: an error, a panic, an
// Abort or the end of ctx. Calls that block elsewhere then return [ErrProcFailed].
func Run(ctx context.Context, cfg Config, body func(world *Comm) error) error {
	return boot.Run(ctx, boot.Options{
		NP: cfg.NP, Device: cfg.Device, Net: cfg.Net, Instances: cfg.Instances,
		EagerLimit: cfg.EagerLimit, Budget: cfg.Budget, Reproducible: cfg.Reproducible, Check: cfg.Check,
	}, asRank(ctx, body))
}

// A rank is what all the communicators of one rank share.
type rank struct {
	*boot.Rank
	slab     atomic.Pointer[slab]
	watch    *watch
	checker  *checker // one of its observers, or nil
	buffered bufferedSends
	overlaps overlapCache

	selfOnce sync.Once
	self     atomic.Pointer[Comm]
}

func asRank(ctx context.Context, body func(*Comm) error) func(*boot.Rank) error {
	return func(b *boot.Rank) error {
		labelRank(ctx, b.Endpoint.Rank())
		r := &rank{Rank: b}
		r.watch = newWatch(r)
		everyone := topo.Range(b.Endpoint.Process().Job().Size())
		world := r.found(coll.WorldContext, everyone, 0)
		world.SetName("world")
		err := body(world)
		if self := r.self.Load(); self != nil && err == nil {
			err = self.fail("deleting the attributes of Self", self.deleteAttributes())
		}
		if r.watch != nil && err == nil {
			err = r.watch.returned()
		}
		return err
	}
}

// Abort ends the whole job with the given exit status. It does not return: the
// calling goroutine ends, after its deferred calls.
func (c *Comm) Abort(code int) { c.owner.Abort(code) }

// Stdout returns a writer for standard output whose lines arrive whole and are
// known to be this rank's. os.Stdout belongs to the process, not the rank.
func (c *Comm) Stdout() io.Writer { return c.owner.Stdout }

// Stderr is like Stdout, for standard error.
func (c *Comm) Stderr() io.Writer { return c.owner.Stderr }
