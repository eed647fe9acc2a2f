//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/mpjgo/mpj/internal/semantics/mixed"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/xdev"
)

// MainMixed runs body as one rank of an MPI library's job, and then exits. It has no coordinator: the library ends the job.
func MainMixed(body func(*Rank) error) {
	m, d, err := startMixed()
	if err != nil {
		printError(err.Error())
		exit(1)
	}
	m.ranks = make([]Rank, 1)
	r := &m.ranks[0]
	r.init(m, m.process.Endpoints()[0])
	r.World, r.Self = d.Comms()
	leaving := m.guardExit()
	m.post = func(failed control.Message) {
		m.flush()
		printFailure(failed.Failure)
		flushC()
		time.Sleep(outputDelay)
		leaving()
		libmpi.Abort(failed.Failure.Status)
		os.Exit(failed.Failure.Status) // a library may return from its abort
	}
	returned := make(chan struct{})
	go m.runRank(r, body, func() { close(returned) })
	<-returned
	if err = errors.Join(m.process.Close(), d.Stop()); err != nil {
		printError(err.Error())
		exit(1)
	}
	leaving()
	exit(0)
}

func startMixed() (*member, *mixed.Device, error) {
	if os.Getenv(control.EnvPipes)+os.Getenv(envRendezvous) != "" {
		return nil, nil, errors.New("MainMixed needs the MPI library's launcher: start the program with its mpirun or mpiexec, or with mpjrun -dev nativedev")
	}
	d, err := mixed.Start()
	if err != nil {
		return nil, nil, err
	}
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2) // see threadsFor
	}
	starts := make([]int, d.Size+1)
	for i := range starts {
		starts[i] = i
	}
	m := newMember(&control.Setup{Starts: starts, Process: d.Rank, Host: hosts.Own()}, nil)
	if m.process, err = xdev.Open(&xdev.Job{Starts: starts, Process: d.Rank, EagerLimit: -1}, d.Open); err != nil {
		return nil, nil, err
	}
	m.view.Store(m.process.View())
	return m, d, nil
}
