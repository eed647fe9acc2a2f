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

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func testJob(process int) *xdev.Job {
	return &xdev.Job{ID: uuid.UUID{1}, Secret: []byte("secret"), Starts: []int{0, 1, 2, 3}, Process: process}
}

// shake runs both sides, and returns what the listener made of the dialer.
func shake(dialer, listener *xdev.Job, want int, record io.Writer) (int, error) {
	a, b := net.Pipe()
	defer b.Close()
	go func() {
		defer a.Close()
		conn := struct {
			io.Reader
			io.Writer
		}{a, io.MultiWriter(record, a)}
		if g, err := greet(conn, dialer, want); err == nil {
			_, _ = g.commit(conn)
		}
	}()
	return answer(b, listener)
}

func TestHandshakeAdmitsOnlyTheJob(t *testing.T) {
	if from, err := shake(testJob(2), testJob(0), 0, io.Discard); from != 2 || err != nil {
		t.Fatalf("a peer was taken for process %d, %v", from, err)
	}
	otherSecret, otherJob := testJob(2), testJob(2)
	otherSecret.Secret, otherJob.ID = []byte("guess"), uuid.UUID{2}
	for name, try := range map[string]struct {
		dialer *xdev.Job
		want   int
	}{"secret": {otherSecret, 0}, "job": {otherJob, 0}, "process": {testJob(2), 1}, "index": {testJob(3), 0}} {
		if _, err := shake(try.dialer, testJob(0), try.want, io.Discard); !errors.Is(err, errStranger) {
			t.Errorf("with the wrong %s: got %v", name, err)
		}
	}
}

// FuzzAnswer starts from a true dialer's bytes. Not even those pass a second time.
func FuzzAnswer(f *testing.F) {
	var recorded bytes.Buffer
	if _, err := shake(testJob(1), testJob(0), 0, &recorded); err != nil || bytes.Contains(recorded.Bytes(), []byte("secret")) {
		f.Fatalf("the handshake failed, or sent the secret: %v", err)
	}
	f.Add(recorded.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(input), io.Discard}
		if _, err := answer(conn, testJob(0)); err == nil {
			t.Error("the listener accepted bytes that did not answer its challenge")
		}
		conn.Reader = bytes.NewReader(input)
		if _, err := greet(conn, testJob(1), 0); err == nil {
			t.Error("the dialer accepted bytes that did not answer its challenge")
		}
	})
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
		for i := range 2 * spareGreetings { // most stay silent
			conn, err := net.Dial("tcp", addrs[0].String())
			if err != nil {
				t.Error(err)
				break
			}
			t.Cleanup(func() { conn.Close() })
			if i%16 == 0 {
				_, _ = conn.Write(bytes.Repeat([]byte{byte(i)}, helloSize))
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
