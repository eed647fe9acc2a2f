package boot

import (
	"cmp"
	"fmt"
	"net"
	"os"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/pmi"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

const (
	envPMI     = "PMI_FD"
	envPMIPort = "PMI_PORT"
)

// joinPMI joins the job of MPICH's mpiexec, or of srun --mpi=pmi2.
func joinPMI() (*member, leaver, error) {
	var index, count int
	client, err := askLauncher("the PMI greeting", answerLimit, func() (client *pmi.Client, err error) {
		client, index, count, err = openPMI()
		return client, err
	})
	if err != nil {
		return nil, nil, err
	}
	m, leave, err := joinLauncher(pmiLauncher{client}, index, count)
	if err != nil {
		return nil, nil, err
	}
	leaving := m.guardExit()
	return m, func(f *control.Failure) {
		leave(f)
		leaving()
	}, nil
}

// A pmiLauncher has one space of keys for the whole job, so it ignores who put a key.
type pmiLauncher struct{ *pmi.Client }

func (l pmiLauncher) Get(_ int, key string) ([]byte, error) { return l.Client.Get(key) }

// openPMI greets the launcher on the descriptor that it left open or, as under
// mpiexec -pmi-port, at its port. It returns this process's place in the job.
func openPMI() (client *pmi.Client, index, count int, err error) {
	var e environment
	if os.Getenv(envPMI) == "" {
		id := e.number("PMI_ID", 0, xdev.MaxRanks)
		if e.err != nil {
			return nil, 0, 0, e.err
		}
		conn, err := net.DialTimeout("tcp", os.Getenv(envPMIPort), 2*settings.DefaultHeartbeat)
		if err != nil {
			return nil, 0, 0, fmt.Errorf("cannot reach the launcher at %s: %w: start the job without -pmi-port", envPMIPort, err)
		}
		return pmi.OpenPort(conn, id, xdev.MaxRanks)
	}
	fd := e.number(envPMI, 0, 1<<30)
	if e.err != nil {
		return nil, 0, 0, e.err
	}
	// Hydra ends the job for a process that leaves only if it has been greeted.
	client, err = pmi.Open(inherit(uintptr(fd)))
	count = e.number("PMI_SIZE", 1, xdev.MaxRanks)
	index = e.number("PMI_RANK", 0, count-1)
	return client, index, count, cmp.Or(e.err, err)
}
