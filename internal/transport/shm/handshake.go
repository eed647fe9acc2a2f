package shm

import (
	"context"
	"crypto/hmac"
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
	"github.com/mpjgo/mpj/internal/transport/secure"
)

// A call begins with package secure's handshake, once each side has checked that the other runs as the
// same user. The caller then sends a request, and gets an answer with a descriptor if it asked for a file.
type (
	intro struct {
		Process, PID, Parent int32
		Scratch              uint64 // the address of scratch
	}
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
	wantBells // the connection stays, and carries bells (wake.go)
)

// anyFounder stands for a process in the name of the socket that the founder binds.
const anyFounder = -1

// scratch is what other processes read and write to find out whether they may.
var scratch [8]byte

var errStranger = errors.New("the other end of the socket is not a process of this job")

// A conn is a connection with another process of the job.
type conn struct {
	*net.UnixConn
	other      intro
	pid        int // the other's, as the kernel gives it
	stopCloser func() bool
}

func encode(message any) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, message) // every message has a fixed size
	return data
}

// address names the socket of a process. Nobody outside the job can know it before it is bound.
func (h *Host) address(process int) *net.UnixAddr {
	name := hmac.New(sha256.New, h.job.Secret)
	fmt.Fprint(name, "mpj shm address ", h.job.ID, " ", process)
	return &net.UnixAddr{Net: "unixpacket", Name: fmt.Sprintf("@mpj-%x", name.Sum(nil)[:16])}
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
	return &conn{UnixConn: socket, pid: pid, stopCloser: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}

func (h *Host) party() secure.Party[intro] {
	return secure.Party[intro]{
		Protocol: secure.Protocol{Name: 'S', Version: version}, Encryption: secure.Never,
		Intro: intro{int32(h.job.Process), int32(os.Getpid()), int32(os.Getppid()), uint64(raw.Address(scratch[:]))},
	}
}

func (c *conn) close() {
	c.stopCloser()
	c.Close()
}

func (c *conn) send(message any) error {
	_, err := c.Write(encode(message))
	return err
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
	var call *secure.Call
	if call, c.other, err = h.party().Greet(c, h.job.Secret); err == nil {
		c.admitSibling()
		_, err = call.Commit()
	}
	if err == nil {
		err = c.send(req)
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
				h.RingOwnBell()
				h.spawn(func() { h.answer(c) })
			}
		}
	})
}

// answer serves one call. It drops one that goes wrong, which the caller reports.
func (h *Host) answer(c *conn) {
	defer c.close()
	var req request
	var err error
	_, c.other, err = h.party().Answer(c, func(intro) []byte { return h.job.Secret })
	if err != nil || binary.Read(c, binary.LittleEndian, &req) != nil {
		return
	}
	c.admitSibling()
	switch req.Kind {
	case wantHostFile:
		c.sendFile(answer{SingleCopy: c.trySingleCopy()}, h.file)
	case wantSegment:
		c.sendFile(answer{}, h.segment(req.Segment))
	case wantBells:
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
