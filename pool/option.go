package pool

import (
	"fmt"
	"io"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// An Option changes how tasks run. Each rank's options apply to its own workers.
type Option struct{ apply func(*settings) error }

type settings struct {
	workerCount, retries int
	deadline             time.Duration
	progress             io.Writer
	elastic              bool
	journalPath          string
}

// maxWorkers is the most workers of one rank.
const maxWorkers = 1 << 16

// Workers runs n tasks at a time on this rank, in place of 1, so work must be safe for concurrent use. n is at most 65,536.
func Workers(n int) Option {
	return Option{func(s *settings) error {
		if n < 1 || n > maxWorkers {
			return fmt.Errorf("%w: %d workers; give 1 to %d", mpi.ErrArg, n, maxWorkers)
		}
		s.workerCount = n
		return nil
	}}
}

// Retries runs a task that fails up to n more times, each time with a fresh
// copy of its input, and on another rank if there is one.
func Retries(n int) Option {
	return Option{func(s *settings) error {
		if n < 0 {
			return fmt.Errorf("%w: %d retries; give 0 or more", mpi.ErrArg, n)
		}
		s.retries = n
		return nil
	}}
}

// Deadline ends the context of each try of a task after d. A task that has not returned a second
// later, or d/10 later if that is more, fails with context.DeadlineExceeded and is left running.
func Deadline(d time.Duration) Option {
	return Option{func(s *settings) error {
		if d <= 0 {
			return fmt.Errorf("%w: a deadline of %v; give a positive time", mpi.ErrArg, d)
		}
		s.deadline = d
		return nil
	}}
}

// Progress has rank 0 keep a line on w that counts the finished tasks. c.Stderr() suits it.
func Progress(w io.Writer) Option {
	return Option{func(s *settings) error {
		s.progress = w
		return nil
	}}
}

// Elastic has rank 0 admit the job's newcomers during the call, and deal tasks to them. Every rank gives it.
//
// A newcomer runs the program from its start, and joins the call that is under way, and the elastic ones after it.
// Its other pool calls return nil at once. Its world serves only for pool calls: others fail with mpi.ErrRevoked.
func Elastic() Option {
	return Option{func(s *settings) error {
		s.elastic = true
		return nil
	}}
}

// Journal has rank 0 keep each task that succeeds, with its result, in the file at path. A later call with
// that path, as after a restart, delivers those results first, and runs only the other tasks. It fails
// if the file has other tasks, is damaged before its last record, or is in use. Delete the file to start afresh.
func Journal(path string) Option {
	return Option{func(s *settings) error {
		if path == "" {
			return fmt.Errorf("%w: the journal's path is empty; name a file", mpi.ErrArg)
		}
		s.journalPath = path
		return nil
	}}
}

func settingsOf(opts []Option) (settings, error) {
	s := settings{workerCount: 1}
	for _, o := range opts {
		if o.apply == nil {
			continue
		}
		if err := o.apply(&s); err != nil {
			return s, err
		}
	}
	return s, nil
}
