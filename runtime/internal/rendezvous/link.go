package rendezvous

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A beat may fall anywhere in the stream, since a thread that takes no lock writes
// it, below TLS. So data never holds that byte: it and escape are sent as escape and then 1 or 0.
const (
	escape = 0xfe
	beat   = 0xff
)

// A Link is a connection between process 0 and a process of its job.
type Link struct {
	*control.Conn
	// Heartbeat is the silence that means death. Process 0 chooses it.
	Heartbeat time.Duration

	process   int    // the end that is not the server
	secret    []byte // of the two ends
	raw       net.Conn
	beats     *escaped        // nil between process 0 and itself
	socket    syscall.RawConn // likewise
	stopBeats func()
	closed    chan struct{}
	closing   sync.Once
}

func newLocalLink(pipe net.Conn, secret []byte) *Link {
	return &Link{Conn: control.NewConn(pipe, pipe), secret: secret, raw: pipe, stopBeats: func() {}, closed: make(chan struct{})}
}

// newLink takes over a TCP connection that has passed the handshake, under withBeats.
func newLink(conn *secure.Conn, process int, secret []byte, heartbeat time.Duration, beats *beater.Beater) (*Link, error) {
	l := &Link{
		Conn: control.NewConn(conn, conn), Heartbeat: heartbeat, process: process, secret: secret,
		raw: conn.Socket, beats: conn.Socket.(*escaped), closed: make(chan struct{}),
	}
	var err error
	if l.socket, err = l.beats.Conn.(*net.TCPConn).SyscallConn(); err == nil {
		l.stopBeats, err = beats.Add(l.socket)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot send heartbeats: %w", err)
	}
	return l, nil
}

// Watch returns true when the other end has been silent for the heartbeat, and false
// once the link is closed or if there is nothing to watch.
func (l *Link) Watch() (silent bool) {
	alive := func() bool { return l.beats.heard.Swap(false) || beater.Unread(l.socket) }
	return l.socket != nil && l.Conn.Watch(l.Heartbeat, l.closed, alive) != nil
}

// Explain says what became of the other end, given the error of Receive and whether Watch found it silent.
func (l *Link) Explain(err error, silent bool, source settings.Source) (_ control.Cause, how string) {
	switch {
	case silent:
		return control.Lost, fmt.Sprintf("has been silent for %v%s", l.Heartbeat, source.Hint("-heartbeat"))
	case errors.Is(err, secure.ErrAltered):
		return control.Lost, fmt.Sprintf("is cut off: %v", err)
	}
	return control.Exited, "exited or was killed in mid-job"
}

// Host returns the address of the other end, without its port.
func (l *Link) Host() string {
	host, _, _ := net.SplitHostPort(l.raw.RemoteAddr().String())
	return host
}

// Close ends the connection. It may be called more than once.
func (l *Link) Close() {
	l.closing.Do(func() {
		close(l.closed)
		l.stopBeats()
		l.raw.Close()
	})
}

// escaped is a stream with beats in it.
type escaped struct {
	net.Conn
	pending bool        // the last byte read, beats aside, was escape
	heard   atomic.Bool // bytes have come since Watch last looked
}

func withBeats(socket net.Conn) net.Conn { return &escaped{Conn: socket} }

func (e *escaped) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p)+len(p)/64)
	for _, b := range p {
		if b >= escape {
			out, b = append(out, escape), b-escape
		}
		out = append(out, b)
	}
	if _, err := e.Conn.Write(out); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (e *escaped) Read(p []byte) (int, error) {
	for {
		n, err := e.Conn.Read(p)
		e.heard.Store(true)
		data := p[:0]
		for _, b := range p[:n] {
			switch {
			case b == beat:
			case e.pending:
				data, e.pending = append(data, escape+b), false
			case b == escape:
				e.pending = true
			default:
				data = append(data, b)
			}
		}
		if len(data) > 0 || err != nil || len(p) == 0 {
			return len(data), err
		}
	}
}
