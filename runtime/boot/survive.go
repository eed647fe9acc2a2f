package boot

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// connectRecovery gives a process whose device is not yet open its way to the authority in the coordinator.
func (m *member) connectRecovery(p *xdev.Process) {
	p.View().Connect(m.setup.Survive, func(r recovery.Request) { m.post(control.Encoded(control.Recover, m.setup.Process, r)) })
}

// joinRecovery lets an open process hear the authority. Under -survive it then waits
// for all the others, since their devices could not open if one of its ranks killed it.
func (m *member) joinRecovery(p *xdev.Process) {
	m.view.Store(p.View())
	if m.setup.Survive {
		m.post(control.Message{Kind: control.Ready, Process: m.setup.Process})
		select {
		case <-m.begun:
		case <-m.over:
		}
	}
}

// applyEvent takes a message of kind Recovery. For a process that it declares dead, the job is over.
func (m *member) applyEvent(msg control.Message) {
	if f := msg.Failure; f != nil && slices.Contains(f.Dead, m.setup.Process) {
		own := *f
		own.Err = errExpelled
		m.finish(&own)
		return
	}
	var event recovery.Event
	if err := json.Unmarshal(msg.Data, &event); err != nil {
		go m.report(control.Failf(control.Direct, 1, "%s cannot understand the coordinator: %w", m.setup.Describe(), err))
	} else if view := m.view.Load(); view != nil { // until it is set, no event concerns this process
		view.Deliver(event)
	}
}

var errExpelled = errors.New("the process was declared dead")

// die reports that the rank's body has failed. Under -survive, that ends only this rank.
func (r *Rank) die(cause control.Cause, status int, format string, args ...any) {
	f := r.failure(cause, status, format, args...)
	if rank := r.Endpoint.Rank(); r.member.setup.Survive {
		f.Rank = &rank
	}
	r.member.report(f)
}
