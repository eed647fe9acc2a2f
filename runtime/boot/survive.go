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

// joinRecovery lets an open process hear the authority, and waits until its ranks may run. Under -survive, a founder waits
// for all the others, since their devices could not open if one of its ranks killed it. A newcomer waits for the
// decision that admits it, and reports false if the job is over first.
func (m *member) joinRecovery(p *xdev.Process) (admission *recovery.Decision, runs bool) {
	m.mu.Lock()
	m.view.Store(p.View())
	for _, event := range m.early {
		p.View().Deliver(event)
	}
	m.early = nil
	m.mu.Unlock()
	ready := control.Message{Kind: control.Ready, Process: m.setup.Process, Data: []byte(m.setup.HostOf(m.setup.Process))}
	if m.setup.IsNewcomer() {
		m.post(ready)
		return m.awaitAdmission(p)
	}
	if m.setup.Survive {
		m.post(ready)
		select {
		case <-m.begun:
		case <-m.over:
		}
	}
	return nil, true
}

func (m *member) awaitAdmission(p *xdev.Process) (*recovery.Decision, bool) {
	select {
	case admission := <-p.View().Admitted():
		return admission, true
	case <-p.Failed():
		m.report(control.Failf(control.Direct, 1, "%s cannot join: %w", m.setup.Describe(), p.Err()).Declaring(m.setup.Process, 1))
	case <-m.over:
	}
	return nil, false
}

// applyEvent takes a message of kind Recovery or CatchUp. For a process that it declares dead, the job is over.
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
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if msg.Kind == control.CatchUp {
		if m.caughtUp || !slices.ContainsFunc(event.Growth.Arrivals, func(a recovery.Arrival) bool { return a.Process == m.setup.Process }) {
			return
		}
		m.caughtUp = true
	}
	switch view := m.view.Load(); {
	case m.setup.IsNewcomer() && !m.caughtUp:
	case view == nil:
		m.early = append(m.early, event)
	default:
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
