// Package boot turns a process into ranks of a job: it joins the job, opens the
// device, runs a body for each rank, and ends the job when one fails. Programs
// reach it through mpi.Main, mpi.Run and mpi.Join.
package boot

import (
	"context"
	"errors"
	"sync"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
	"github.com/mpjgo/mpj/runtime/settings"
)

// stopped is the error of a job whose context ended.
type stopped struct{ error }

func (s stopped) Unwrap() error { return s.error }

func stoppedBy(ctx context.Context) *control.Failure {
	return control.Failf(control.Direct, 1, "%w", stopped{context.Cause(ctx)})
}

// Run runs body once for each rank, waits for them all, and returns the first
// cause of failure: an error, panic, Goexit or Abort, or the end of ctx.
// It never exits the process.
func Run(ctx context.Context, job settings.Job, body func(*Rank) error) error {
	return embed(ctx, job, body, func(job settings.Job, body func(*Rank) error) error { return runHere(ctx, job, body) })
}

func runHere(ctx context.Context, job settings.Job, body func(*Rank) error) error {
	job.Heartbeat = 0 // nothing in one process falls silent
	setup, err := setUp(job)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if setup.IsNative() {
		return runNative(ctx, setup, body)
	}
	coordinator, members := inProcess(setup)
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
	coordinator.WarnTo(setup.Logger)
	coordinator.Place(&setup, control.NoProcess)
	for i := range members {
		own := setup
		own.Process = i
		members[i] = newMember(&own, coordinator.Handle)
	}
	return coordinator, members
}

// setUp places a job in this process.
func setUp(job settings.Job) (control.Setup, error) {
	if job.Instances == 1 {
		job.Instances = 0 // one is what every device has
	}
	if err := job.Complete(); err != nil {
		return control.Setup{}, err
	}
	plan, err := hosts.Place([]hosts.Host{{Slots: 1}}, job.NP, job.Choice, job.Instances)
	if err != nil {
		return control.Setup{}, err
	}
	setup := control.NewSetup(job, plan.Starts)
	setup.Host, setup.HostRanks = hosts.Own(), job.NP
	return setup, nil
}
