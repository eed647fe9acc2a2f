//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
)

const nativeBuilt = true

const (
	// nativeExitDelay is how long a failed job waits for its processes to stop in
	// order. If one has died, the launcher ends the rest sooner and names it.
	nativeExitDelay = 3 * time.Second
	// outputDelay lets the launcher pass on the last lines before an abort, which drops them.
	outputDelay = 100 * time.Millisecond
	// foreignLimit is how long a process may stay between MPI_Init and joining, before it is taken for another program.
	foreignLimit = 30 * time.Second
	// slowFinalize is when a library that does not end is reported.
	slowFinalize = 10 * time.Second
)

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
		reports := p.index == 0 || p.index == 1 && m.lostCoordinator.Load()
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

// stopNative finalizes the library. It does not give up, since C libraries may be saving their files then.
func (p part) stopNative(world *libmpi.World) {
	if world.Rank == 0 {
		defer time.AfterFunc(slowFinalize, func() {
			printError(fmt.Sprintf("every rank has returned, but MPI_Finalize has not after %v: if no C library has work left, interrupt the job", slowFinalize))
		}).Stop()
	}
	if libmpi.NeedsBarrier && world.Size > 1 {
		p.barrier(world)
	}
	if err := world.Stop(); err != nil {
		printError(err.Error())
	}
}

// barrier waits until every process has made its last call to the library, by
// running an empty job over a new rendezvous. If that fails, MPI_Finalize will
// most likely still succeed, so it is no error.
func (p part) barrier(world *libmpi.World) {
	m, leave, err := p.meetNative(world)
	if err != nil {
		return
	}
	m.post(control.Message{Kind: control.Done, Process: p.index})
	<-m.over
	leave(m.failure)
}

// startNative gives up on a process that does not come, or that runs a program which is not ours.
func startNative() (*libmpi.World, error) {
	var e environment
	initLimit, startLimit := defaultJoinTimeout, foreignLimit
	setting(&e, "MPJ_JOIN_TIMEOUT", &initLimit, units.Duration)
	if setting(&e, "MPJ_JOIN_TIMEOUT", &startLimit, units.Duration); e.err != nil {
		return nil, e.err
	}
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
	p, err := readPartOf(environment{}, world.Rank, world.Size)
	started, _ := strconv.Atoi(cmp.Or(os.Getenv("OMPI_COMM_WORLD_SIZE"), os.Getenv("PMI_SIZE")))
	if text := os.Getenv(control.EnvNative); text != "" {
		var job *control.NativeJob
		if job, err = control.DecodeNativeJob(text); err != nil {
			return p, err
		}
		p.Settings, p.ranks, started = job.Settings, 1, job.Processes
		if job.Starts != nil && started == world.Size {
			p.ranks = job.Starts[p.index+1] - job.Starts[p.index]
		}
	} else if p.Device == device.Hybrid && os.Getenv("MPJ_NET") == "" {
		if p.Net = device.Native; p.ranks == 1 && os.Getenv("MPJ_DEV") == "" {
			p.Device, p.Net = device.Native, ""
		}
	}
	if asked, _ := parseSwitch(os.Getenv("MPJ_TLS")); asked && (device.Choice{Device: p.Device, Net: p.Net}).IsNative() {
		err = errors.New("the MPI library's messages cannot be encrypted: set MPJ_DEV=hybdev and MPJ_NET=niodev, or unset MPJ_TLS")
	}
	if err == nil && started > 0 && started != world.Size {
		err = fmt.Errorf("the launcher started %d processes, and the MPI library sees %d: use the mpirun of the library that the program was built with",
			started, world.Size)
	}
	return p, err
}

// A placement says where a process runs.
type placement struct {
	Machine  netaddr.MachineID
	Affinity [8]byte // a digest
	CPUs     int32
}

func ownPlacement() []byte {
	digest := func(text []byte) [8]byte { sum := sha256.Sum256(text); return [8]byte(sum[:]) }
	status, _ := os.ReadFile("/proc/self/status") // without it, all have the same CPUs
	_, allowed, _ := bytes.Cut(status, []byte("Cpus_allowed:"))
	allowed, _, _ = bytes.Cut(allowed, []byte("\n"))
	data, _ := binary.Append(nil, binary.LittleEndian, // a placement has a fixed size
		placement{netaddr.Machine(), digest(allowed), int32(wait.CPUs())})
	return data
}

// surveyHosts sets world.OnOneHost, and counts the CPUs of the job's processes on this machine, which launchers often bind to a share each.
func surveyHosts(world *libmpi.World) (cpus int, err error) {
	all, err := world.Allgather(ownPlacement())
	if err != nil {
		return 0, err
	}
	placements := make([]placement, len(all))
	if _, err := binary.Decode(slices.Concat(all...), binary.LittleEndian, placements); err != nil {
		return 0, err
	}
	world.OnOneHost = !slices.ContainsFunc(placements, func(s placement) bool { return s.Machine != netaddr.Machine() })
	seen := map[placement]bool{}
	for _, s := range placements {
		if s.Machine == netaddr.Machine() && !seen[s] {
			seen[s], cpus = true, cpus+int(s.CPUs)
		}
	}
	return cpus, nil
}

// meetNative has process 0 open a rendezvous, and joins it. Every process of
// the world calls it; one whose index is past the job's count gets no member.
func (p part) meetNative(world *libmpi.World) (*member, leaver, error) {
	cpus, err := surveyHosts(world)
	if err != nil {
		return nil, nil, err
	}
	v, err := p.shareVenueIn(world)
	if err != nil || p.index >= p.count {
		return nil, nil, err
	}
	m, leave, err := p.meetInvited(v)
	if err == nil && m.setup != nil {
		m.setup.CPUs = cpus
	}
	return m, leave, err
}

// shareVenueIn has process 0 open a rendezvous, and tells every process of the world of it.
func (p part) shareVenueIn(world *libmpi.World) (v venue, err error) {
	key, err := secure.NewKey()
	if err != nil {
		return v, err
	}
	all, err := world.Allgather([]byte(callingCard(key)))
	if err != nil {
		return v, err
	}
	var invitation string
	if p.index == 0 {
		var cards []string
		for _, card := range all {
			cards = append(cards, string(card))
		}
		v, invitation, err = p.invite(key, cards)
	}
	invitation, bcastErr := world.Bcast(invitation, 0)
	switch {
	case invitation == "" || bcastErr != nil:
		return v, cmp.Or(err, bcastErr, errors.New("process 0 cannot open the rendezvous"))
	case p.index == 0:
		return v, nil
	}
	return invited(key, invitation)
}

// closeNative reports whether a failed job has left the library fit to be
// finalized, which it has if every rank everywhere has returned.
func (m *member) closeNative(world *libmpi.World, returned bool) bool {
	closed := make(chan bool, 1)
	go func() {
		votes, err := world.Allgather([]byte(strconv.FormatBool(returned)[:1]))
		all := err == nil && !slices.ContainsFunc(votes, func(vote []byte) bool { return vote[0] != 't' })
		closed <- all && m.process.Close() == nil
	}()
	select {
	case ok := <-closed:
		return ok
	case <-time.After(nativeExitDelay):
		return false
	}
}
