package niodev

import (
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

// Each rally takes the socket from epoll. What follows needs it back: a receiver that has parked, or a socket that is full.
func TestASocketComesBackToEpoll(t *testing.T) {
	spinning := func(p *xdev.Process) (xdev.Device, error) {
		if !p.Spins() {
			t.Log("with too few CPUs to spin, no socket is left out")
		}
		return Open(p)
	}
	err := devtest.InProcess(spinning, devtest.OnePerProcess)(devtest.Settings{Ranks: 2}, func(e *xdev.Endpoint) (err error) {
		pass := func(from, size int) {
			r := e.NewRequest()
			r.Peer, r.Source, r.Buffer = 1-e.Rank(), int32(from), xdev.Contiguous(make([]byte, size))
			if from == e.Rank() {
				e.Send(r)
			} else {
				e.Recv(r)
			}
			late := make(chan struct{})
			defer time.AfterFunc(20*time.Second, func() { close(late) }).Stop()
			if err == nil {
				err = r.Wait(late)
			}
		}
		for round := 0; round < 6 && err == nil; round++ {
			for i := range 8 * streakToLeaveOut {
				pass(i%2, 8)
			}
			if e.Rank() == 1 {
				time.Sleep(10 * wait.Patience)
			}
			pass(1-round%2, []int{8, 16 << 20}[round%2])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
