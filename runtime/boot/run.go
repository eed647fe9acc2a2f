// Package boot turns a process into ranks of a job: it joins the job, opens the
// device, runs a body for each rank, and ends the job when one fails. Programs
// reach it through mpi.Main, mpi.Run and mpi.Join.
package boot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/xdev"
)

// Options describe a job that runs inside this process. Its instances talk
// through shared memory, and the ranks of a network device over loopback.
type Options struct {
	// NP is the number of ranks. It may be left zero if Starts is set.
	NP int
	// Device, Net and Instances are as mpjrun's -dev, -net and -instances.
	Device, Net string
	Instances   int
	// Starts, if set, places the ranks as xdev.Job.Starts does.
	Starts []int
	// EagerLimit and Budget are as in xdev.Job.
	EagerLimit, Budget int
	// Reproducible and Check are passed on to each Rank.
	Reproducible, Check bool
	// NoSharedMemory makes instances talk through the network device, as mpjrun's -shm=false does.
	NoSharedMemory bool
	// Survive lets the other ranks go on when one fails, as mpjrun's -survive does.
	Survive bool
	// Logger takes the warnings that would go to standard error.
	Logger *slog.Logger
	// Plaintext, Iface and Heartbeat are for Join, as in mpi.Config.
	Plaintext bool
	Iface     string
	Heartbeat time.Duration
}

// stopped is the error of a job whose context ended.
type stopped struct{ error }

func (s stopped) Unwrap() error { return s.error }

func stoppedBy(ctx context.Context) *control.Failure {
	return control.Failf(control.Direct, 1, "%w", stopped{context.Cause(ctx)})
}

func warnWith(logger *slog.Logger) func(text string) {
	return func(text string) { logger.Warn("mpj: " + text) }
}

// Run runs body once for each rank, waits for them all, and returns the first
// cause of failure: an error, panic, Goexit or Abort, or the end of ctx.
// It never exits the process.
func Run(ctx context.Context, o Options, body func(*Rank) error) error {
	setup, err := o.setup()
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if (device.Choice{Device: setup.Device, Net: setup.Net}).IsNative() {
		return runNative(ctx, setup, body)
	}
	coordinator, members := inProcess(setup)
	if o.Logger != nil {
		coordinator.Say = warnWith(o.Logger)
	}
	defer context.AfterFunc(ctx, func() { coordinator.Fail(stoppedBy(ctx)) })()

	var wg sync.WaitGroup
	for _, m := range members {
		m.endsDeadlock = stall.IsFatal(ctx)
		wg.Go(func() {
			if process := m.run(body); process != nil {
				_ = process.Close() // the outcome is settled, and peers are closing too
			}
		})
	}
	wg.Wait()
	for _, m := range members {
		if f := m.failure; f != nil && !errors.Is(f.Err, errExpelled) {
			return outcome(f, setup.Starts)
		}
	}
	return nil
}

// inProcess returns the members of a job, joined to their coordinator by calls.
// A cause is always reported before its echoes here, so none is waited for.
func inProcess(setup control.Setup) (*control.Coordinator, []*member) {
	members := make([]*member, len(setup.Starts)-1)
	coordinator := control.NewCoordinator(len(members), 0, func(msg control.Message) {
		for i, m := range members {
			if msg.Reaches(i) {
				m.deliver(msg)
			}
		}
	})
	if setup.Survive {
		coordinator.Survive(setup.Starts, control.NoProcess, setup.Heartbeat)
	}
	for i := range members {
		own := setup
		own.Process = i
		members[i] = newMember(&own, coordinator.Handle)
	}
	return coordinator, members
}

func (o Options) setup() (control.Setup, error) {
	if o.Instances == 1 {
		o.Instances = 0 // one is what every device has
	}
	dev, err := device.Choose(o.Device, o.Net, o.Instances)
	if err != nil {
		return control.Setup{}, err
	}
	if err = dev.CheckSurvive(o.Survive); err != nil {
		return control.Setup{}, err
	}
	starts, err := o.place(dev)
	if err != nil {
		return control.Setup{}, err
	}
	if o.Budget < 0 {
		return control.Setup{}, fmt.Errorf("a budget of %d bytes: it must be positive, or zero for the default", o.Budget)
	}
	network, err := control.ParseNetwork(o.Iface, "")
	if err != nil {
		return control.Setup{}, fmt.Errorf("Config.Iface: %w", err)
	}
	network.Plaintext = o.Plaintext
	setup := control.NewSetup(control.Settings{
		Device: dev.Device, Net: dev.Net, EagerLimit: o.EagerLimit, Budget: o.Budget, Reproducible: o.Reproducible, Check: o.Check,
		NoSharedMemory: o.NoSharedMemory, Survive: o.Survive, Network: network,
	}, starts)
	setup.Host, setup.HostRanks = hosts.Own(), starts[len(starts)-1]
	return setup, nil
}

func (o Options) place(dev device.Choice) ([]int, error) {
	if o.Starts == nil {
		plan, err := hosts.Place([]hosts.Host{{Slots: 1}}, o.NP, dev, o.Instances)
		if err != nil {
			return nil, err
		}
		return plan.Starts, nil
	}
	if processes := len(o.Starts) - 1; control.ValidStarts(o.Starts) {
		np := o.Starts[processes]
		if (o.NP == 0 || o.NP == np) && np <= xdev.MaxRanks && dev.Processes(np, processes) == processes {
			return o.Starts, nil
		}
	}
	return nil, fmt.Errorf("the placement %v must rise from 0 to the number of ranks, in steps that suit %s", o.Starts, dev.Device)
}
