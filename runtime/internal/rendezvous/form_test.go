package rendezvous

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A forming is a job of three processes, of which process 0 has joined.
type forming struct {
	*testing.T
	server  *Server
	address string
	first   <-chan *control.Failure
}

var testSecret = []byte("secret")

func allHave(secret []byte) func(int) []byte { return func(int) []byte { return secret } }

func newForming(t *testing.T) forming {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	f := forming{T: t, server: Serve([]net.Listener{l}, allHave(testSecret), settings.Job{}, 3, 30*time.Second, Door{}), address: l.Addr().String()}
	f.first = f.join(f.server.Local())
	return f
}

func (f forming) dial(process int) *Link {
	link, err := Dial(f.Context(), []string{f.address}, process, testSecret, false)
	if err != nil {
		f.Fatal(err)
	}
	return link
}

func (f forming) join(link *Link) <-chan *control.Failure {
	f.Cleanup(link.Close)
	result := make(chan *control.Failure, 1)
	go func() {
		_, failure := link.Join(Self(1, 3))
		result <- failure
	}()
	return result
}

// joinAndVanish joins as process 1, and then answers nothing.
func (f forming) joinAndVanish() *Link {
	link := f.dial(1)
	link.Post(control.Message{Kind: control.Join, Member: Self(1, 3)})
	f.awaitMissing("2")
	return link
}

func (f forming) awaitMissing(want string) {
	for deadline := time.Now().Add(time.Minute); f.server.missing() != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("%q are missing, want %q", f.server.missing(), want)
		}
	}
}

func (f forming) forms(others ...<-chan *control.Failure) {
	for _, result := range append(others, f.first) {
		if failure := <-result; failure != nil {
			f.Error(failure.Text)
		}
	}
}

func (f forming) awaitPing(link *Link) {
	if m, err := link.Receive(); err != nil || m.Kind != control.Join {
		f.Fatalf("got kind %d and %v, want a ping", m.Kind, err)
	}
}

func TestReplacementComesBeforeTheDeathIsNoticed(t *testing.T) {
	f := newForming(t)
	old := f.joinAndVanish()
	replacement := f.join(f.dial(1))
	f.awaitPing(old)
	old.Close()
	f.forms(replacement, f.join(f.dial(2)))
}

func TestJobDoesNotFormWithADeadProcess(t *testing.T) {
	f := newForming(t)
	old := f.joinAndVanish()
	last := f.join(f.dial(2))
	f.awaitPing(old)
	f.awaitMissing("1")
	old.Close()
	f.forms(last, f.join(f.dial(1)))
}

func TestTwoLiveProcessesCannotShareAnIndex(t *testing.T) {
	f := newForming(t)
	for _, result := range []<-chan *control.Failure{f.join(f.dial(1)), f.join(f.dial(1)), f.first} {
		if failure := <-result; failure == nil || !strings.Contains(failure.Text, "give each its own MPJ_INDEX") {
			t.Errorf("got %+v", failure)
		}
	}
}
