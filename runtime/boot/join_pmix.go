package boot

import (
	"fmt"
	"os"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/pmix"
	"github.com/mpjgo/mpj/xdev"
)

// finalizeLimit is how long a launcher has to acknowledge that this process will exit.
const finalizeLimit = 10 * time.Second

// joinPMIx joins the job of Open MPI's mpirun, or of srun --mpi=pmix.
func joinPMIx() (*member, leaver, error) {
	client, index, count, err := pmix.Open(os.Getenv, xdev.MaxRanks)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot join the launcher's job: %w: start the program with mpjrun or srun --mpi=pmi2, or build it with -tags openmpi", err)
	}
	l := &pmixLauncher{Client: client}
	m, leave, err := joinLauncher(l, index, count)
	if err != nil {
		return nil, nil, err
	}
	if l.member = m; m.setup != nil {
		go func() {
			<-client.Gone()
			m.report(control.Failf(control.Direct, 1, "%s has lost its launcher", m.setup.Describe()))
		}()
	}
	return m, leave, nil
}

// A pmixLauncher puts time limits on a client's last calls.
type pmixLauncher struct {
	*pmix.Client
	member *member // nil if the process could not join
}

// Finalize waits for the other processes if the job has failed. Open MPI kills them
// all at the first exit with a status, which could be before the cause is printed.
func (l *pmixLauncher) Finalize() error {
	if m := l.member; m != nil && m.failure != nil {
		_ = callWithin(m.grace()+exitDelay, l.Barrier) // a dead process never comes
	}
	return callWithin(finalizeLimit, l.Client.Finalize)
}

func (l *pmixLauncher) Abort(status int) error {
	return callWithin(exitDelay, func() error { return l.Client.Abort(status) })
}

// callWithin stops waiting for call after limit.
func callWithin(limit time.Duration, call func() error) error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-time.After(limit):
		return os.ErrDeadlineExceeded
	}
}
