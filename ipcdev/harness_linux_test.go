package ipcdev

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// patience is far above any limit that the device promises, so that a loaded machine passes and a hang fails.
const patience = 30 * time.Second

// pair opens a job of two processes inside this one, and returns their ranks.
func pair(t testing.TB) (ranks [2]*xdev.Endpoint) {
	t.Helper()
	id, cards := uuid.New(), make([][]byte, 2)
	var published, opened sync.WaitGroup
	published.Add(2)
	for i := range ranks {
		opened.Go(func() {
			p, err := xdev.Open(&xdev.Job{ID: id, Secret: id[:], Starts: []int{0, 1, 2}, Process: i, Exchange: func(card []byte) ([][]byte, error) {
				cards[i] = card
				published.Done()
				published.Wait()
				return cards, nil
			}}, Open)
			if err != nil {
				t.Error(err)
				return
			}
			watchdog := time.AfterFunc(patience, func() { p.Fail(errors.New("the test hangs")) })
			t.Cleanup(func() { watchdog.Stop(); p.Close() })
			ranks[i] = p.Endpoint(i)
		})
	}
	if opened.Wait(); t.Failed() {
		t.FailNow()
	}
	return ranks
}

// linkOf returns a rank's link to the other of a pair.
func linkOf(e *xdev.Endpoint) *link { return e.Process().Device().(*device).linkTo(1 - e.Rank()) }

func request(e *xdev.Endpoint, peer, source int, buffer xdev.Buffer) *xdev.Request {
	r := e.NewRequest()
	r.Envelope, r.Peer, r.Buffer = xdev.Envelope{Source: int32(source), Type: datatype.PackedType}, peer, buffer
	return r
}

func isend(e *xdev.Endpoint, to int, buffer xdev.Buffer) *xdev.Request {
	r := request(e, to, e.Rank(), buffer)
	r.More = true
	e.Send(r)
	return r
}

func irecv(e *xdev.Endpoint, from int, buffer xdev.Buffer) *xdev.Request {
	r := request(e, from, from, buffer)
	e.Recv(r)
	return r
}

// filled returns bytes that repeat with a period that no chunk or piece has.
func filled(size, seed int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i + seed)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

// move sends one message between a pair, and checks what arrives.
func move(from, to *xdev.Endpoint, size int) error {
	data, room := filled(size, size), make([]byte, size)
	recv, send := irecv(to, from.Rank(), xdev.Contiguous(room)), isend(from, to.Rank(), xdev.Contiguous(data))
	if err := errors.Join(recv.Wait(nil), send.Wait(nil)); err != nil {
		return err
	}
	if !bytes.Equal(room, data) {
		return fmt.Errorf("a message of %d bytes arrived changed", size)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// lockReader keeps a link from reading, as if its process were stopped, until the result is called.
func lockReader(l *link) (unlock func()) {
	l.reading.Lock()
	return l.reading.Unlock
}
