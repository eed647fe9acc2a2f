package niodev

import (
	"errors"
	"io"
	"net"
	"sync"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/internal/transport/wire"
)

// readSize is the most that one read takes when it is not known to be payload.
const readSize = 16 << 10

var errHungUp = errors.New("its connection closed")

// streams is the portable carrier: a reading and a writing goroutine for each connection.
type streams struct {
	wire    *wire.Device
	wake    chan struct{}
	streams sync.Map // from process to *stream
}

// A stream is one connection and its two goroutines.
type stream struct {
	conn    *secure.Conn
	closed  chan struct{}
	workers sync.WaitGroup
}

func newStreams(w *wire.Device) *streams {
	return &streams{wire: w, wake: make(chan struct{}, 1)}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *streams) adopt(conn *secure.Conn, l *wire.Link) (flush func(), fd int, err error) {
	raw, err := tcpOf(conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(socket uintptr) { fd = int(socket) })
	}
	if err != nil {
		conn.Close()
		return nil, 0, err
	}
	queued := make(chan struct{}, 1)
	c := &stream{conn: conn, closed: make(chan struct{})}
	c.workers.Go(func() { s.wire.Fail(l.Peer(), read(conn, l, make([]byte, readSize))) })
	c.workers.Go(func() { s.write(c, l, queued) })
	s.streams.Store(l.Peer(), c)
	return func() { signal(queued) }, fd, nil
}

// read gives l all that conn has, and returns the error that ends it. What is no payload goes through buf.
func read(conn *secure.Conn, l *wire.Link, buf []byte) error {
	for {
		var n int
		var err error
		if want := l.Want(); want == nil {
			n, err = conn.Read(buf)
			l.Consume(buf[:n])
		} else if n, err = conn.Read(want); n > 0 {
			l.Got(n)
		}
		if err == io.EOF { //nolint:errorlint // a reader gives it bare
			return errHungUp
		}
		if err != nil {
			return err
		}
	}
}

func (s *streams) write(c *stream, l *wire.Link, queued <-chan struct{}) {
	var to io.Writer = c.conn
	if !c.conn.IsEncrypted() {
		to = c.conn.Socket // which takes both parts in one call
	}
	for {
		select {
		case <-queued:
		case <-c.closed:
			return
		}
		for b := l.Take(); b != nil; b = l.Take() {
			parts := net.Buffers{b.Head, b.Body}
			if _, err := parts.WriteTo(to); err != nil {
				s.wire.Fail(l.Peer(), err)
				<-c.closed // Done any sooner would report the batch as sent
				b.Done()
				return
			}
			b.Done()
		}
	}
}

func (s *streams) Poll() bool { return false }
func (s *streams) Sleep()     { <-s.wake }
func (s *streams) Wake()      { signal(s.wake) }

func (s *streams) drop(process int) {
	if found, ok := s.streams.LoadAndDelete(process); ok {
		c := found.(*stream)
		close(c.closed)
		c.conn.Close()
		c.workers.Wait()
	}
}

func (s *streams) close() {
	for process := range s.streams.Range {
		s.drop(process.(int))
	}
}
