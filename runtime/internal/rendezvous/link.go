package rendezvous

import (
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// A beat may fall anywhere in the stream, since a thread that takes no lock writes
// it. So data never holds that byte: it and escape are sent as escape and then 1 or 0.
const (
	escape = 0xfe
	beat   = 0xff
)

// A Link is a connection between process 0 and a process of its job.
type Link struct {
	*control.Conn
	raw       net.Conn
	socket    syscall.RawConn // nil between process 0 and itself
	stopBeats func()
	closed    chan struct{}
	closing   sync.Once
}

func newLocalLink(pipe net.Conn) *Link {
	return &Link{Conn: control.NewConn(pipe, pipe), raw: pipe, stopBeats: func() {}, closed: make(chan struct{})}
}

// newLink takes over a TCP connection that has passed the handshake.
func newLink(raw net.Conn, beats *beater.Beater) (*Link, error) {
	stream := &escaped{Conn: raw}
	l := &Link{Conn: control.NewConn(stream, stream), raw: raw, closed: make(chan struct{})}
	var err error
	if l.socket, err = raw.(*net.TCPConn).SyscallConn(); err == nil {
		l.stopBeats, err = beats.Add(l.socket)
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("cannot send heartbeats: %w", err)
	}
	return l, nil
}

// Watch returns true when the other end has been silent for timeout, and false
// once the link is closed or if there is nothing to watch.
func (l *Link) Watch(timeout time.Duration) (silent bool) {
	return l.socket != nil && l.Conn.Watch(timeout, l.closed, func() bool { return beater.Unread(l.socket) }) != nil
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
	pending bool // the last byte read, beats aside, was escape
}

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

// Read returns no bytes and no error if only beats came, so that its caller counts them as signs of life.
func (e *escaped) Read(p []byte) (int, error) {
	n, err := e.Conn.Read(p)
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
	return len(data), err
}
