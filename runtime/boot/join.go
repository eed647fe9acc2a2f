package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

// A Rendezvous says where the processes of a job meet, and which of them this one is.
type Rendezvous struct {
	Addr         string
	Index, Count int
	Secret       string
	Listener     net.Listener
}

// Join is Run for one process of a job of several, which has job.NP ranks here.
// It reads no environment, takes no signal and never exits the process.
func Join(ctx context.Context, r Rendezvous, job settings.Job, body func(*Rank) error) error {
	return embed(ctx, job, body, func(job settings.Job, body func(*Rank) error) error { return r.join(ctx, job, body) })
}

func (r Rendezvous) join(ctx context.Context, job settings.Job, body func(*Rank) error) error {
	if r.Listener != nil {
		defer r.Listener.Close()
	}
	p, err := r.part(job)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m, leave, err := p.meetAt(ctx, r.Addr, r.Listener, []byte(r.Secret))
	if err == nil {
		defer func() { leave(m.failure) }()
		if m.setup != nil {
			return m.runUntil(ctx, body)
		}
		if m.failure == nil { // it came as the job ended
			return nil
		}
		err = outcome(m.failure, nil)
	}
	if ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
		err = fmt.Errorf("the job did not form: %w (%s)", context.Cause(ctx), err.Error())
	}
	return err
}

func (r Rendezvous) part(job settings.Job) (part, error) {
	switch {
	case r.Count < 1 || r.Count > xdev.MaxRanks:
		return part{}, fmt.Errorf("the rendezvous has a Count of %d: give 1 to %d processes", r.Count, xdev.MaxRanks)
	case r.Index < 0 || r.Index >= r.Count && !job.Survive || r.Index >= xdev.MaxRanks:
		return part{}, fmt.Errorf("the rendezvous has an Index of %d: give 0 to %d, or set Survive to come as a newcomer", r.Index, r.Count-1)
	case job.Instances != 0 && job.Instances != 1:
		return part{}, fmt.Errorf("each call of Join is one instance: leave Instances zero, and raise Count from %d", r.Count)
	}
	if err := cmp.Or(r.checkPlace(), checkSecret("Rendezvous.Secret", []byte(r.Secret))); err != nil {
		return part{}, err
	}
	setup, err := setUp(job)
	if err != nil {
		return part{}, err
	}
	switch dev := setup.Choice; {
	case dev.IsNative():
		return part{}, fmt.Errorf("%s needs processes that its library's launcher started: use Main, or leave Device and Net empty", device.Native)
	case dev.Processes(job.NP*r.Count, r.Count) != r.Count:
		return part{}, fmt.Errorf("%s cannot run %d processes of %d ranks: leave Device empty", dev.Device, r.Count, job.NP)
	}
	setup.Heartbeat = max(cmp.Or(job.Heartbeat, settings.DefaultHeartbeat), 0)
	return part{Job: setup.Job, index: r.Index, count: r.Count}, nil
}

func (r Rendezvous) checkPlace() error {
	_, isTCP := r.Listener.(*net.TCPListener)
	switch {
	case r.Listener == nil && strings.HasSuffix(r.Addr, ":0"):
		return errors.New("the others cannot know which port 0 stands for: open it with net.Listen, give that to process 0 as Rendezvous.Listener, and its port to the others")
	case r.Listener == nil:
		return checkAddress("Rendezvous.Addr", r.Addr)
	case r.Index != 0 || !isTCP:
		return errors.New(`only process 0 takes a Rendezvous.Listener, and only one from net.Listen("tcp", ...)`)
	}
	return nil
}

// runUntil runs the ranks of a job that has formed, and ends the job if ctx ends.
func (m *member) runUntil(ctx context.Context, body func(*Rank) error) error {
	m.endsDeadlock, m.ignoresEnv = stall.IsFatal(ctx), true
	defer context.AfterFunc(ctx, func() {
		f := control.Failf(control.Direct, 1, "%s stopped: %w", m.setup.Describe(), stopped{context.Cause(ctx)})
		if m.report(f); !within(exitDelay, m.over) {
			m.finish(f) // process 0 is frozen or cut off
		}
	})()
	if process := m.run(body); process != nil {
		_ = process.Close() // the outcome is settled, and peers are closing too
	}
	if m.failure == nil {
		return nil
	}
	if ctx.Err() != nil && errors.Is(m.failure.Err, errExpelled) {
		return fmt.Errorf("%w (%s)", context.Cause(ctx), m.failure.Text)
	}
	return outcome(m.failure, m.setup.Starts)
}
