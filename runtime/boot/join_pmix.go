package boot

import (
	"fmt"
	"os"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/pmix"
	"github.com/mpjgo/mpj/xdev"
)

// joinPMIx joins the job of Open MPI's mpirun, or of srun --mpi=pmix.
func joinPMIx() (*member, leaver, error) {
	var index, count int
	client, err := askLauncher("the PMIx greeting", answerLimit, func() (client *pmix.Client, err error) {
		client, index, count, err = pmix.Open(os.Getenv, xdev.MaxRanks)
		return client, err
	})
	if err != nil {
		return nil, nil, fmt.Errorf("cannot join the launcher's job: %w: start the program with mpjrun or srun --mpi=pmi2, or build it with -tags openmpi", err)
	}
	m, leave, err := joinLauncher(client, index, count)
	if err != nil {
		return nil, nil, err
	}
	if m.setup != nil {
		go func() {
			<-client.Gone()
			m.report(control.Failf(control.Direct, 1, "%s has lost its launcher", m.setup.Describe()))
		}()
	}
	return m, func(f *control.Failure) {
		leave(f)
		// Open MPI kills the job at the first exit with a status. That should be process 0's, which
		// prints the cause and waits for the others' ranks. A fence cannot order the exits: one that a
		// dead process never enters can crash or hang Open MPI 4's mpirun.
		if f != nil && f.Status != 0 && index != 0 {
			time.Sleep(m.grace() + exitDelay)
		}
	}, nil
}
