package control

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mpjgo/mpj/runtime/settings"
)

func samples() []Message {
	setup := NewSetup(settings.Job{Iface: "eth0", Heartbeat: time.Second}, []int{0, 2, 3})
	return []Message{
		{Kind: Beat},
		{Kind: Card, Process: 7, Data: bytes.Repeat([]byte{1, 2, 3}, 50)},
		{Kind: Join, Member: &Member{PID: 5}},
		{Kind: Welcome, Setup: &setup},
		{Kind: End, Failure: &Failure{Cause: Killed, Status: 137, Text: "gone"}},
		{Kind: Start, Setup: &setup, Launch: &Launch{Count: 2, Path: []byte("/\xff"), Args: [][]byte{[]byte("\xfe")}}},
	}
}

func encode(t testing.TB, m Message) []byte {
	var b bytes.Buffer
	if err := Write(&b, m); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func TestFrames(t *testing.T) {
	for _, m := range append(samples(), Message{Kind: Table, Data: bytes.Repeat([]byte("large"), 100_000)}) {
		frame := encode(t, m)
		if got, err := Read(bytes.NewReader(frame)); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("kind %d reads back as %+v, %v", m.Kind, got, err)
		}
		for _, size := range []int{1, min(headerSize, len(frame)-1), len(frame) - 1} {
			if _, err := Read(bytes.NewReader(frame[:size])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%d bytes of kind %d: %v", size, m.Kind, err)
			}
		}
	}
	if got := string(encode(t, Message{Kind: Card, Process: 258, Data: []byte("ab")})); got != "M\x02\x11\x00\x00\x00\x01\x02\x00\x00\x00\x00\x00\x00\x00\x02ab" {
		t.Errorf("the wire format has changed: %q", got)
	}
	for _, m := range []Message{{Kind: End}, {Kind: Join}, {Kind: Welcome, Setup: &Setup{Starts: []int{0, 1}, Process: 1}}} {
		if _, err := Read(bytes.NewReader(encode(t, m))); err == nil {
			t.Errorf("%+v is accepted", m)
		}
	}
}

func TestStatedLengthAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(bytes.NewReader([]byte("M\x02\x11\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0f\xff\xff\xff")))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 1<<20 {
		t.Errorf("%d bytes allocated, %v", used, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, m := range samples() {
		f.Add(encode(f, m))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		if m.Kind == Welcome && m.Setup.Describe() == "" {
			t.Fatal("no description")
		}
		if again, err := Read(bytes.NewReader(encode(t, m))); err != nil || again.Kind != m.Kind || !bytes.Equal(again.Data, m.Data) {
			t.Fatalf("%+v reads back as %+v, %v", m, again, err)
		}
	})
}

func FuzzSplitCards(f *testing.F) {
	f.Add(JoinCards([][]byte{[]byte("one"), nil}), uint8(2))
	f.Fuzz(func(t *testing.T, table []byte, count uint8) {
		cards, err := SplitCards(table, int(count))
		if err != nil {
			return
		}
		if again, err := SplitCards(JoinCards(cards), int(count)); err != nil || !reflect.DeepEqual(again, cards) {
			t.Fatalf("%q reads back as %q, %v", cards, again, err)
		}
	})
}

func TestBlame(t *testing.T) {
	for _, c := range []struct {
		causes       []Cause // 0.4 s apart, each with its index as its status
		told, blamed int
	}{
		{[]Cause{Direct, Killed}, 0, 0},
		{[]Cause{Echo, Killed}, 1, 1},
		{[]Cause{Echo, Exited}, 1, 1},
		{[]Cause{Echo, Echo, Exited}, 0, 0}, // it exits because it was told to
		{[]Cause{Exited, Killed, Killed}, 0, 1},
		{[]Cause{Echo, Echo, Lost}, 0, 2},
		{[]Cause{Lost, Exited}, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent := make(chan Message, 10)
			coordinator := NewCoordinator(1, EchoWait, func(m Message) { sent <- m })
			for i, cause := range c.causes {
				coordinator.Fail(&Failure{Cause: cause, Status: i})
				coordinator.Handle(Message{Kind: Done})
				time.Sleep(400 * time.Millisecond)
			}
			time.Sleep(EchoWait)
			if m := <-sent; len(sent) > 0 || m.Kind != End || m.Failure.Status != c.told || coordinator.Failure().Status != c.blamed {
				t.Errorf("%v: told %+v, blamed %+v", c.causes, m.Failure, coordinator.Failure())
			}
		})
	}
}

func TestReleaseNeedsEveryProcess(t *testing.T) {
	releases := 0
	coordinator := NewCoordinator(2, 0, func(Message) { releases++ })
	for i, process := range []int{0, 0, 9, 1} {
		if coordinator.Handle(Message{Kind: Done, Process: process}); releases != i/3 {
			t.Fatalf("%d releases after %d messages", releases, i+1)
		}
	}
}

func TestWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left, right := net.Pipe()
		defer left.Close()
		a, b := NewConn(left, left), NewConn(right, right)
		go a.Receive() //nolint:errcheck // it only takes heartbeats
		go b.Receive() //nolint:errcheck // likewise
		freeze := make(chan struct{})
		time.AfterFunc(time.Hour, func() { close(freeze) })
		go b.Watch(8*time.Second, freeze, nil) //nolint:errcheck // a goes on beating
		began := time.Now()
		err := a.Watch(8*time.Second, nil, nil)
		if after := time.Since(began) - time.Hour; !errors.Is(err, ErrSilent) || after < 7*time.Second || after > 9*time.Second {
			t.Errorf("%v, %v after the peer froze", err, after)
		}
	})
}

func TestAProcesssOwnFailureExplainsItsPeersSuspicion(t *testing.T) {
	c := NewCoordinator(2, time.Hour, func(Message) {})
	c.Handle(Message{Kind: Suspect, Process: 1, Failure: Failf(Echo, 1, "process 0 has hung up").Declaring(0, 1)})
	c.Handle(Message{Kind: Failed, Failure: Failf(Echo, 1, "the library has failed")})
	if got := c.Failure().Text; got != "the library has failed" {
		t.Errorf("the job blames %q", got)
	}
}
