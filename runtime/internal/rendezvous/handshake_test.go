package rendezvous

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

var secret = []byte("the job's secret")

type stream struct {
	io.Reader
	io.Writer
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listeners, err := Listen(xdev.Network{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listeners[0].Close() })
	return listeners[0]
}

func TestRecordedHandshakeIsWorthless(t *testing.T) {
	l := listen(t)
	var fromClient, fromServer bytes.Buffer
	admitted := make(chan error)
	go func() {
		conn, err := l.Accept()
		if err == nil {
			defer conn.Close()
			err = serverHandshake(stream{io.TeeReader(conn, &fromClient), io.MultiWriter(conn, &fromServer)}, secret)
		}
		admitted <- err
	}()
	conn, err := Dial(t.Context(), []string{l.Addr().String()}, secret, time.Minute, 0)
	if err = errors.Join(err, <-admitted); err != nil {
		t.Fatal(err)
	}
	conn.Close()
	if bytes.Contains(fromClient.Bytes(), secret) || bytes.Contains(fromServer.Bytes(), secret) {
		t.Error("the secret was sent")
	}
	if err := serverHandshake(stream{&fromClient, io.Discard}, secret); !errors.Is(err, errSecret) {
		t.Error("a replayed client:", err)
	}
	if err := clientHandshake(stream{&fromServer, io.Discard}, secret); !errors.Is(err, errSecret) {
		t.Error("a replayed server:", err)
	}
	var mirror bytes.Buffer
	if err := clientHandshake(&mirror, secret); !errors.Is(err, errSecret) {
		t.Error("a server that echoes:", err)
	}
	other := append([]byte("MPJRDV9\n"), make([]byte, nonceSize)...)
	if err := clientHandshake(stream{bytes.NewReader(other), io.Discard}, secret); !errors.Is(err, control.ErrVersion) {
		t.Error("another version:", err)
	}
}

func TestDialFindsTheRightServer(t *testing.T) {
	silent, other, right := listen(t), listen(t), listen(t)
	Serve([]net.Listener{other}, []byte("another job's"), control.Settings{}, 2, time.Hour)
	Serve([]net.Listener{right}, secret, control.Settings{}, 2, time.Hour)
	conn, err := Dial(t.Context(), []string{silent.Addr().String(), other.Addr().String(), right.Addr().String()}, secret, time.Minute, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := conn.raw.RemoteAddr().String(); got != right.Addr().String() {
		t.Errorf("connected to %s, want %s", got, right.Addr())
	}
}

func FuzzHandshake(f *testing.F) {
	f.Add(append([]byte(greeting), make([]byte, 64)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, side := range []func(io.ReadWriter, []byte) error{serverHandshake, clientHandshake} {
			if side(stream{bytes.NewReader(data), io.Discard}, secret) == nil {
				t.Fatal("a peer without the secret is accepted")
			}
		}
	})
}
