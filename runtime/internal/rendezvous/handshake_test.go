package rendezvous

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/settings"
	"github.com/mpjgo/mpj/xdev"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listeners, err := Listen(xdev.Network{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listeners[0].Close() })
	return listeners[0]
}

// serve starts the server of a job of two.
func serve(t *testing.T, secret []byte, job settings.Job) (_ *Server, address string) {
	l := listen(t)
	s := Serve([]net.Listener{l}, allHave(secret), job, 2, time.Hour, Door{})
	t.Cleanup(s.Close)
	return s, l.Addr().String()
}

func TestDialFindsTheRightServerAndTakesItsHeartbeat(t *testing.T) {
	_, other := serve(t, []byte("another job's"), settings.Job{})
	_, right := serve(t, testSecret, settings.Job{Heartbeat: time.Hour})
	link, err := Dial(t.Context(), []string{listen(t).Addr().String(), other, right}, 1, testSecret, false)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	if got := link.raw.RemoteAddr().String(); got != right || link.Heartbeat != time.Hour {
		t.Errorf("connected to %s with a heartbeat of %v, want %s and an hour", got, link.Heartbeat, right)
	}
}

func TestBothEndsSayThatTheyDisagreeAboutEncryption(t *testing.T) {
	for _, plaintext := range []bool{false, true} {
		s, address := serve(t, testSecret, settings.Job{Plaintext: plaintext})
		if _, err := Dial(t.Context(), []string{address}, 1, testSecret, !plaintext); !errors.Is(err, secure.ErrEncryption) {
			t.Errorf("the client got %v", err)
		}
		if _, f := s.Local().Join(Self(1, 2)); f == nil || !strings.Contains(f.Text, "refuses process 1: the processes disagree about encryption") {
			t.Errorf("the server got %+v", f)
		}
	}
}

func TestAPlainLinkHidesTheJobsSecret(t *testing.T) {
	s, address := serve(t, testSecret, settings.Job{Plaintext: true})
	first := make(chan *control.Setup)
	go func() {
		setup, _ := s.Local().Join(Self(1, 2))
		first <- setup
	}()
	link, err := Dial(t.Context(), []string{address}, 1, testSecret, true)
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	m := control.Message{Kind: control.Join}
	for err == nil && m.Kind == control.Join {
		link.Post(control.Message{Kind: control.Join, Member: Self(1, 2)})
		m, err = link.Receive()
	}
	if err != nil {
		t.Fatal(err)
	}
	if secret := (<-first).Secret; len(secret) != 32 || bytes.Equal(m.Setup.Secret, secret) || !bytes.Equal(link.mask(m.Setup), secret) {
		t.Errorf("the secret %x was sent as %x", secret, m.Setup.Secret)
	}
}
