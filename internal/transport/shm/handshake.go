package shm

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// A call has these messages, each one packet:
//
//	caller:   hello
//	listener: hello, proof
//	caller:   proof, request
//	listener: answer, with a descriptor, if a file was asked for
//
// Each side first checks that the other runs as the same user.
type (
	hello struct {
		Process, PID, Parent int32
		Scratch              uint64 // the address of scratch
		Nonce                [16]byte
	}
	proof   [sha256.Size]byte
	request struct {
		Kind    uint8
		Segment int64
	}
	answer struct {
		SingleCopy bool // the listener can copy to and from the caller
	}
)

// The kinds of request.
const (
	wantHostFile = iota
	wantSegment
	wantToRing // the connection stays, and carries bells (wake.go)
)

// anyFounder stands for a process in the name of the socket that the founder binds.
const anyFounder = -1

// scratch is what other processes read and write to find out whether they may.
var scratch [8]byte

var errStranger = errors.New("the other end of the socket is not a process of this job")

// A conn is a connection with another process of the job.
type conn struct {
	*net.UnixConn
	own, other hello
	pid        int // the other's, as the kernel gives it
	unwatch    func() bool
}

func encode(message any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, message) // every message has a fixed size
	return data
}

// sign returns a digest of the parts that only the job's processes can compute.
func (h *Host) sign(purpose string, parts ...any) (p proof) {
	mac := hmac.New(sha256.New, h.job.Secret)
	mac.Write(append([]byte("mpj shm "+purpose), h.job.ID[:]...))
	for _, part := range parts {
		mac.Write(encode(part))
	}
	return proof(mac.Sum(nil))
}

// address names the socket of a process. Nobody outside the job can know it before it is bound.
func (h *Host) address(process int) *net.UnixAddr {
	name := h.sign("address", int32(process))
	return &net.UnixAddr{Net: "unixpacket", Name: fmt.Sprintf("@mpj-%x", name[:16])}
}

func (h *Host) listen(process int) error {
	l, err := net.ListenUnix("unixpacket", h.address(process))
	if err == nil {
		h.listeners = append(h.listeners, l)
	}
	return err
}

// newConn takes over socket, and closes it when ctx ends.
func (h *Host) newConn(ctx context.Context, socket *net.UnixConn) (*conn, error) {
	pid, uid, err := credentials(socket)
	if err != nil || uid != os.Geteuid() {
		socket.Close()
		return nil, errors.Join(errStranger, err)
	}
	c := &conn{UnixConn: socket, pid: pid, unwatch: context.AfterFunc(ctx, func() { socket.Close() })}
	c.own = hello{
		Process: int32(h.job.Process), PID: int32(os.Getpid()), Parent: int32(os.Getppid()),
		Scratch: uint64(raw.Address(scratch[:])),
	}
	rand.Read(c.own.Nonce[:])
	return c, nil
}

func (c *conn) close() {
	c.unwatch()
	c.Close()
}

func (c *conn) send(messages ...any) error {
	for _, message := range messages {
		if _, err := c.Write(encode(message)); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) receive(messages ...any) error {
	for _, message := range messages {
		if err := binary.Read(c, binary.LittleEndian, message); err != nil {
			return err
		}
	}
	return nil
}

// call connects to a process, and makes a request once it has proved itself.
func (h *Host) call(ctx context.Context, process int, req request) (*conn, error) {
	socket, err := net.DialUnix("unixpacket", nil, h.address(process))
	for errors.Is(err, syscall.EAGAIN) && ctx.Err() == nil { // its backlog is full
		time.Sleep(time.Millisecond)
		socket, err = net.DialUnix("unixpacket", nil, h.address(process))
	}
	if err != nil {
		return nil, err
	}
	c, err := h.newConn(ctx, socket)
	if err != nil {
		return nil, err
	}
	var got proof
	if err = c.send(c.own); err == nil {
		err = c.receive(&c.other, &got)
	}
	if want := h.sign("listener", c.own, c.other); err == nil && !hmac.Equal(got[:], want[:]) {
		err = errStranger
	}
	if err == nil {
		c.admitSibling()
		err = c.send(h.sign("caller", c.own, c.other), req)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// serve answers the calls that come to l, until it is closed.
func (h *Host) serve(l *net.UnixListener) {
	h.spawn(func() {
		for {
			socket, err := l.AcceptUnix()
			if err != nil {
				if !errors.Is(err, net.ErrClosed) {
					h.Fail(h.job.Process, err)
				}
				return
			}
			if c, err := h.newConn(h.ctx, socket); err == nil {
				// A caller may have a message in its ring, and cannot say so until the handshake is over.
				h.Ring()
				h.spawn(func() { h.answer(c) })
			}
		}
	})
}

// answer serves one call. It drops one that goes wrong, which the caller reports.
func (h *Host) answer(c *conn) {
	defer c.close()
	var got proof
	var req request
	if c.receive(&c.other) != nil || c.send(c.own, h.sign("listener", c.other, c.own)) != nil || c.receive(&got, &req) != nil {
		return
	}
	if want := h.sign("caller", c.other, c.own); !hmac.Equal(got[:], want[:]) {
		return
	}
	c.admitSibling()
	switch req.Kind {
	case wantHostFile:
		c.sendFile(answer{SingleCopy: c.trySingleCopy()}, h.file)
	case wantSegment:
		c.sendFile(answer{}, h.segment(req.Segment))
	case wantToRing:
		h.listenForBells(c)
	}
}

// sendFile sends an answer without a descriptor if file is nil or closed.
func (c *conn) sendFile(a answer, file *os.File) {
	control, err := file.SyscallConn()
	if err == nil {
		err = control.Control(func(fd uintptr) { _, _, _ = c.WriteMsgUnix(encode(a), rights(fd), nil) })
	}
	if err != nil {
		_ = c.send(a)
	}
}

var errNoFile = errors.New("the memory is no longer offered, or this process has too many open files")

func (c *conn) receiveFile() (a answer, file *os.File, err error) {
	data, control := encode(a), make([]byte, len(rights(0)))
	n, controlLen, _, _, err := c.ReadMsgUnix(data, control)
	if err != nil {
		return a, nil, err
	}
	if _, err := binary.Decode(data[:n], binary.LittleEndian, &a); err != nil {
		return a, nil, io.ErrUnexpectedEOF
	}
	file, err = sealedFile(control[:controlLen])
	return a, file, err
}
