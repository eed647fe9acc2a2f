package udp

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"
)

// portable works wherever package net does. That has no read that does not
// block, so a goroutine reads ahead into a queue.
type portable struct {
	conn    *net.UDPConn
	buffer  int
	out     []byte
	to      netip.AddrPort
	refusal error
	ready   chan struct{} // ends a Wait
	stopped chan struct{} // closed when the reader has returned

	mu    sync.Mutex // guards queue
	queue batch
	spare batch // the queue's double, which Receive empties without the lock
}

type batch struct {
	data    []byte
	packets []datagram
}

type datagram struct {
	from netip.AddrPort
	size int
}

// ListenPortable binds a socket that makes one system call for each packet.
func ListenPortable(addr netip.AddrPort) (Socket, error) {
	network := "udp"
	if addr.Addr().Is4() {
		network = "udp4"
	}
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	s := &portable{conn: conn, buffer: wantBuffer, ready: make(chan struct{}, 1), stopped: make(chan struct{})}
	// Some systems refuse a size above their limit, where Linux lowers it.
	for s.buffer > maxDatagram && errors.Join(conn.SetReadBuffer(s.buffer), conn.SetWriteBuffer(s.buffer)) != nil {
		s.buffer /= 2
	}
	go s.read()
	return s, nil
}

func (s *portable) read() {
	defer close(s.stopped)
	buf := make([]byte, maxDatagram)
	for {
		n, from, err := s.conn.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n == 0 {
			continue // Windows reports here that an earlier packet was not delivered
		}
		s.mu.Lock()
		if q := &s.queue; len(q.data) < wantBuffer {
			q.data = append(q.data, buf[:n]...)
			q.packets = append(q.packets, datagram{netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), n})
		}
		s.mu.Unlock()
		s.Wake()
	}
}

func (s *portable) Packet(to netip.AddrPort, size int) []byte {
	s.Flush()
	if cap(s.out) < size {
		s.out = make([]byte, size)
	}
	s.to, s.out = to, s.out[:size]
	return s.out
}

func (s *portable) Flush() {
	if len(s.out) == 0 {
		return
	}
	if _, err := s.conn.WriteToUDPAddrPort(s.out, s.to); err != nil {
		s.refusal = err
	}
	s.out = s.out[:0]
}

func (s *portable) Receive(sink Sink) bool {
	s.mu.Lock()
	s.queue, s.spare = batch{s.spare.data[:0], s.spare.packets[:0]}, s.queue
	s.mu.Unlock()
	data := s.spare.data
	for _, p := range s.spare.packets {
		sink.Input(p.from, data[:p.size])
		data = data[p.size:]
	}
	return len(s.spare.packets) > 0
}

func (s *portable) Wait(timeout time.Duration) {
	var expired <-chan time.Time
	if timeout >= 0 {
		expired = time.After(timeout)
	}
	select {
	case <-s.ready:
	case <-expired:
	}
}

func (s *portable) Wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *portable) Port() uint16   { return s.conn.LocalAddr().(*net.UDPAddr).AddrPort().Port() }
func (s *portable) Buffer() int    { return s.buffer / 2 }
func (s *portable) Refusal() error { return s.refusal }

func (s *portable) Close() error {
	err := s.conn.Close()
	<-s.stopped
	return err
}
