//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/settings"
)

const nativeBuilt = true

// foreignLimit is how long a process may stay between MPI_Init and joining, before it is taken for another program.
const foreignLimit = 30 * time.Second

// joinNative joins the job of an MPI library's launcher. The library only
// arranges a rendezvous, so that such a job starts, fails and ends as any other does.
func joinNative() (*member, leaver, error) {
	world, err := startNative()
	if err != nil {
		return nil, nil, err
	}
	p, err := nativePart(world)
	if err != nil {
		return nil, nil, err
	}
	m, leave, err := p.meetNative(world)
	if err != nil {
		return nil, nil, err
	}
	leaving := m.guardExit()
	var returned atomic.Bool
	post := m.post
	m.post = func(msg control.Message) {
		if msg.Kind == control.Done {
			returned.Store(true)
		}
		post(msg)
	}
	return m, func(f *control.Failure) {
		reports := p.reportsFailure(m)
		if reports {
			printFailure(f)
		}
		leave(f)
		if f != nil && !m.closeNative(world, returned.Load()) {
			flushC()
			if time.Sleep(outputDelay); !reports {
				time.Sleep(nativeExitDelay)
			}
			leaving()
			libmpi.Abort(f.Status)
		}
		p.stopNative(world)
		leaving()
	}, nil
}

// startNative gives up on a process that does not come, or that runs a program which is not ours.
func startNative() (*libmpi.World, error) {
	var s settings.Settings
	if err := s.ReadVariables("MPJ_JOIN_TIMEOUT"); err != nil {
		return nil, err
	}
	initLimit, startLimit := cmp.Or(s.JoinTimeout, settings.DefaultJoinTimeout), cmp.Or(s.JoinTimeout, foreignLimit)
	stop := liveness.AfterFunc(initLimit, func() {
		printError(fmt.Sprintf("the MPI library did not start within %v (MPJ_JOIN_TIMEOUT sets the limit): some process has not reached mpi.Main", initLimit))
		exit(1)
	})
	err := libmpi.Init()
	if stop(); err != nil {
		return nil, err
	}
	defer liveness.AfterFunc(startLimit, func() {
		printError(fmt.Sprintf("some process started the MPI library, but has not joined within %v (MPJ_JOIN_TIMEOUT sets the limit): "+
			"under mpi.Main every process must run a program of MPJ Go; for a job with C, Fortran or Python ranks, call mpi.MainMixed instead", startLimit))
		time.Sleep(outputDelay)
		libmpi.Abort(1)
	})()
	return libmpi.Start()
}

// nativePart reads mpjrun's orders or, under the bare launcher, the variables that stand for them.
func nativePart(world *libmpi.World) (part, error) {
	p, err := readPart(world.Rank, world.Size)
	started, _ := strconv.Atoi(cmp.Or(os.Getenv("OMPI_COMM_WORLD_SIZE"), os.Getenv("PMI_SIZE")))
	if text := os.Getenv(control.EnvNative); text != "" {
		var job *control.NativeJob
		if job, err = control.DecodeNativeJob(text); err != nil {
			return p, err
		}
		job.NP, job.JoinTimeout = 1, p.JoinTimeout
		p.Job, p.Recording, started = job.Job, job.Recording, job.Processes
		if job.Starts != nil && started == world.Size {
			p.NP = job.Starts[p.index+1] - job.Starts[p.index]
		}
	} else if p.Device == device.Hybrid && os.Getenv("MPJ_NET") == "" {
		if p.Net = device.Native; p.NP == 1 && os.Getenv("MPJ_DEV") == "" {
			p.Device, p.Net = device.Native, ""
		}
	}
	if p.MustEncrypt && p.IsNative() {
		err = errors.New("the MPI library's messages cannot be encrypted: set MPJ_DEV=hybdev and MPJ_NET=niodev, or unset MPJ_TLS")
	}
	if err == nil {
		err = p.Complete() // the device may have changed
	}
	if err == nil && started > 0 && started != world.Size {
		err = fmt.Errorf("the launcher started %d processes, and the MPI library sees %d: use the mpirun of the library that the program was built with",
			started, world.Size)
	}
	return p, err
}

// meetNative has process 0 open a rendezvous, and joins it. Every process of
// the world calls it; one whose index is past the job's count gets no member.
func (p part) meetNative(world *libmpi.World) (*member, leaver, error) {
	cpus, err := surveyHosts(world)
	if err != nil {
		return nil, nil, err
	}
	v, err := p.shareVenue(&libraryExchange{world: world}, nil)
	if err != nil || p.index >= p.count {
		return nil, nil, err
	}
	m, leave, err := p.meetInvited(v)
	if err == nil && m.setup != nil {
		m.setup.CPUs, m.setup.Recording = cpus, p.Recording
	}
	return m, leave, err
}

// A libraryExchange makes the library one more launcher. It keeps only each process's last value, which is all that shareVenue asks for.
type libraryExchange struct {
	world  *libmpi.World
	own    []byte
	values [][]byte
}

func (x *libraryExchange) Put(_ string, value []byte) error {
	x.own = value
	return nil
}

func (x *libraryExchange) Barrier() (err error) {
	x.values, err = x.world.Allgather(x.own)
	return err
}

func (x *libraryExchange) Get(process int, _ string) ([]byte, error) { return x.values[process], nil }

func (*libraryExchange) Finalize() error { return nil }
