package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	"net"
	"syscall"

	"github.com/mpjgo/mpj/mpi"
)

func init() { kinds["tlsloop"] = kind{"us", 2, bareTLS} }

// bareTLS is pingpong over crypto/tls alone, on a socket that it polls. It shows what encryption has to cost.
func bareTLS(t *trial) (float64, error) {
	peer, leads := t.partner()
	if peer == mpi.ProcNull {
		return t.timePairs(1, nil)
	}
	socket, err := connect(t.world, peer, leads)
	if err != nil {
		return 0, err
	}
	below, err := newPolled(socket)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(below.fd)
	conn, err := encrypt(below, leads)
	if err != nil {
		return 0, err
	}
	buf := buffer[byte](t.bytes)
	return t.timeBounce(func(i int, touch bool) error {
		if touch {
			stamps.write(buf, i)
		}
		_, err := conn.Write(buf)
		return errors.Join(err, below.flush())
	}, func(i int, touch bool) error {
		_, err := io.ReadFull(conn, buf)
		if err == nil && touch {
			err = stamps.check(buf, i)
		}
		return err
	})
}

func encrypt(below *polled, isClient bool) (*tls.Conn, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	side := tls.Server
	if isClient {
		side = tls.Client
	}
	conn := side(below, &tls.Config{
		Certificates:       []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		InsecureSkipVerify: true, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	})
	return conn, errors.Join(conn.Handshake(), below.flush())
}

// polled reads a socket up to 128 KiB at a time, and gathers records into writes of 64 KiB. It never sleeps.
type polled struct {
	net.Conn // closed, so that Go's poller does not wake for the socket
	fd       int
	in       *bufio.Reader
	out      []byte
}

func newPolled(socket *net.TCPConn) (*polled, error) {
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	p := &polled{Conn: socket}
	controlErr := raw.Control(func(fd uintptr) { p.fd, err = syscall.Dup(int(fd)) })
	p.in = bufio.NewReaderSize(spinning(p.fd), 128<<10)
	return p, errors.Join(controlErr, err)
}

func (p *polled) Read(b []byte) (int, error) {
	if err := p.flush(); err != nil { // what the handshake has written
		return 0, err
	}
	return p.in.Read(b)
}

func (p *polled) Write(b []byte) (int, error) {
	if p.out = append(p.out, b...); len(p.out) >= 64<<10 {
		return len(b), p.flush()
	}
	return len(b), nil
}

func (p *polled) flush() error {
	for rest := p.out; len(rest) > 0; {
		n, err := syscall.Write(p.fd, rest)
		if err == nil {
			rest = rest[n:]
		} else if !errors.Is(err, syscall.EAGAIN) {
			return err
		}
	}
	p.out = p.out[:0]
	return nil
}

// spinning reads a non-blocking descriptor until it has bytes.
type spinning int

func (fd spinning) Read(b []byte) (int, error) {
	for {
		switch n, err := syscall.Read(int(fd), b); {
		case errors.Is(err, syscall.EAGAIN):
		case err == nil && n == 0:
			return 0, io.EOF
		default:
			return max(n, 0), err
		}
	}
}
