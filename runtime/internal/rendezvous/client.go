// Package rendezvous forms a job from processes that something else started.
// Process 0 listens and runs the coordinator, and every process connects to it.
package rendezvous

import (
	"context"
	"errors"
	"os"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

// ErrServerGone is in Join's failure if the connection ended, or fell silent.
var ErrServerGone = errors.New("process 0 went away before the job had formed")

// Self describes this process to a rendezvous.
func Self(ranks, processes int) *control.Member {
	return &control.Member{
		PID: os.Getpid(), Host: hosts.Own(), Machine: netaddr.Machine(), Pool: hosts.Pool(), Ranks: ranks, Processes: processes,
	}
}

// Dial connects a process to the first of addresses at which the job's server
// answers. It keeps trying until ctx ends, since that may not have started yet.
func Dial(ctx context.Context, addresses []string, process int, secret []byte, plaintext bool) (*Link, error) {
	d := secure.Dialer[intro]{Party: party(plaintext, intro{Process: int32(process)}), Secret: secret, Wrap: withBeats}
	conn, server, err := d.Dial(ctx, addresses)
	if err != nil {
		return nil, err
	}
	return newLink(conn, process, secret, server.Heartbeat, beater.New(beat, server.Heartbeat))
}

// Join introduces the link's process, and waits until every process of the job has come.
// If the job is over first it returns no setup, and the failure if there is one.
func (l *Link) Join(self *control.Member) (*control.Setup, *control.Failure) {
	var err error
	m := control.Message{Kind: control.Join}
	for err == nil && m.Kind == control.Join { // the server sends Join to ask whether we are still here
		l.Post(control.Message{Kind: control.Join, Member: self})
		m, err = l.Receive()
	}
	switch {
	case err != nil:
		return nil, control.Failf(control.Lost, 1, "%w: %w", ErrServerGone, err)
	case m.Kind == control.End, m.Kind == control.Release:
		return nil, m.Failure
	case m.Kind != control.Welcome:
		return nil, control.Failf(control.Lost, 1, "process 0 answered with a message of kind %d", m.Kind)
	}
	m.Setup.Secret = l.mask(m.Setup)
	return m.Setup, nil
}
