// Package agent runs a job's processes on one host: it stages their files,
// starts and watches them, relays their messages and output, and sees that none
// outlives the launcher. On the launcher's own host it runs inside mpjrun.
package agent

import (
	"io"
	"math"
	"net"

	"github.com/hashicorp/yamux"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

// A Link is the one connection between the launcher and an agent. Its streams
// have separate flow control, so output that nobody reads delays no signal.
type Link struct {
	Control        *control.Conn
	Stdin          net.Conn // input for rank 0's process: see input.go
	Stdout, Stderr net.Conn // Output messages
	Stage          net.Conn // the files that Need asked for, back to back
	session        *yamux.Session
}

// Connect returns the launcher's end of a link.
func Connect(conn io.ReadWriteCloser) (*Link, error) {
	return newLink(conn, yamux.Client, (*yamux.Session).Open)
}

func accept(conn io.ReadWriteCloser) (*Link, error) {
	return newLink(conn, yamux.Server, (*yamux.Session).Accept)
}

func newLink(conn io.ReadWriteCloser, side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error),
	next func(*yamux.Session) (net.Conn, error),
) (*Link, error) {
	// Heartbeats decide when a link is dead, so none of yamux's own timers run.
	session, err := side(conn, &yamux.Config{
		AcceptBacklog:          8,
		KeepAliveInterval:      math.MaxInt64,
		ConnectionWriteTimeout: math.MaxInt64,
		MaxStreamWindowSize:    1 << 20,
		LogOutput:              io.Discard,
	})
	if err != nil {
		return nil, err
	}
	l := &Link{session: session}
	var messages net.Conn
	for _, stream := range []*net.Conn{&messages, &l.Stdin, &l.Stdout, &l.Stderr, &l.Stage} {
		if *stream, err = next(session); err != nil {
			l.Close()
			return nil, err
		}
	}
	l.Control = control.NewConn(messages, messages)
	return l, nil
}

// Close ends every stream, without waiting for a write to a dead peer.
func (l *Link) Close() { go l.session.Close() }

// Pipes joins two one-way streams into a connection.
type Pipes struct {
	io.ReadCloser
	io.WriteCloser
}

// Close closes both streams.
func (p Pipes) Close() error {
	p.ReadCloser.Close()
	return p.WriteCloser.Close()
}
