package niodev

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func testTransport(process int) *transport {
	starts := []int{0, 1, 2, 3}
	return &transport{job: &xdev.Job{ID: uuid.UUID{1}, Secret: []byte("secret"), Starts: starts, Process: process}, table: topo.New(starts, 0, 3)}
}

// shake runs both sides, and returns what the listener made of the dialer.
func shake(dialer, listener *transport, want int) (int, error) {
	a, b := net.Pipe()
	defer b.Close()
	go func() {
		defer a.Close()
		if call, err := dialer.greet(a, want); err == nil {
			_, _ = call.Commit()
		}
	}()
	_, from, err := listener.answer(b)
	return from, err
}

func TestHandshakeAdmitsOnlyTheJob(t *testing.T) {
	if from, err := shake(testTransport(2), testTransport(0), 0); from != 2 || err != nil {
		t.Fatalf("a peer was taken for process %d, %v", from, err)
	}
	otherSecret, otherJob := testTransport(2), testTransport(2)
	otherSecret.job.Secret, otherJob.job.ID = []byte("guess"), uuid.UUID{2}
	for name, try := range map[string]struct {
		dialer *transport
		want   int
	}{"secret": {otherSecret, 0}, "job": {otherJob, 0}, "process": {testTransport(2), 1}, "index": {testTransport(3), 0}} {
		if _, err := shake(try.dialer, testTransport(0), try.want); !errors.Is(err, secure.ErrSecret) {
			t.Errorf("with the wrong %s: got %v", name, err)
		}
	}
}

// exchange runs two ranks that swap a message, with edit applied to each one's addresses.
func exchange(edit func([]netip.AddrPort) []netip.AddrPort) error {
	open := func(p *xdev.Process) (xdev.Device, error) {
		publish := p.Job().Exchange
		p.Job().Exchange = func(card []byte) ([][]byte, error) {
			addrs, err := netaddr.Decode(card)
			if err != nil {
				return nil, err
			}
			return publish(netaddr.Encode(edit(addrs)))
		}
		return Open(p)
	}
	return devtest.InProcess(open, devtest.OnePerProcess)(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) error {
		send, recv := e.NewRequest(), e.NewRequest()
		send.Peer, send.Sync = 1-e.Rank(), true
		e.Recv(recv)
		e.Send(send)
		return errors.Join(send.Wait(nil), recv.Wait(nil))
	})
}

func TestStrangersDisturbNothing(t *testing.T) {
	err := exchange(func(addrs []netip.AddrPort) []netip.AddrPort {
		if len(addrs) != 1 || !addrs[0].Addr().IsLoopback() {
			t.Errorf("a job on one machine listens on %v", addrs)
			return addrs
		}
		for i := range 300 { // more than are kept, and most stay silent
			conn, err := net.Dial("tcp", addrs[0].String())
			if err != nil {
				t.Error(err)
				break
			}
			t.Cleanup(func() { conn.Close() })
			if i%16 == 0 {
				_, _ = conn.Write(bytes.Repeat([]byte{byte(i)}, 32))
				_ = conn.SetDeadline(time.Now().Add(time.Minute))
				if reply, err := io.ReadAll(conn); len(reply) > 0 || err != nil {
					t.Errorf("garbage was answered with %q, %v", reply, err)
				}
			}
		}
		return addrs
	})
	if err != nil {
		t.Fatal(err)
	}
}

// impostor returns the address of a server that either hangs up or never answers.
func impostor(t *testing.T, hangUp bool) netip.AddrPort {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for hangUp {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	return l.Addr().(*net.TCPAddr).AddrPort()
}

func TestWrongAddressesArePassedOver(t *testing.T) {
	wrong := []netip.AddrPort{impostor(t, true), impostor(t, false)}
	if err := exchange(func(addrs []netip.AddrPort) []netip.AddrPort { return append(wrong[:2:2], addrs...) }); err != nil {
		t.Fatal(err)
	}
}

func TestNoPathListsWhatWasTried(t *testing.T) {
	wrong := []netip.AddrPort{impostor(t, true), impostor(t, true)}
	err := exchange(func([]netip.AddrPort) []netip.AddrPort { return wrong })
	if !errors.Is(err, xdev.ErrProcFailed) {
		t.Fatalf("got %v", err)
	}
	for _, addr := range wrong {
		if !strings.Contains(err.Error(), addr.String()) {
			t.Errorf("%q does not name %v", err, addr)
		}
	}
}
