package gm

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/nic"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// standby is how long after the program's last poll the background takes over.
const standby = time.Millisecond

// progress decides who serves the socket: the program while it polls or waits
// briefly, and otherwise a goroutine in the background. That one keeps away
// from the socket while the program polls, or each packet would wake it.
type progress struct {
	nic     *nic.NIC
	waiter  wait.Waiter
	polled  atomic.Bool
	parked  atomic.Int32
	quit    atomic.Bool
	summons chan struct{}
	done    chan struct{}
}

func (p *progress) init(n *nic.NIC) {
	p.nic, p.summons, p.done = n, make(chan struct{}, 1), make(chan struct{})
	p.waiter.Init(p, wait.CPUs() > 1 && runtime.GOMAXPROCS(0) > 1)
}

func (p *progress) start() {
	go func() {
		defer close(p.done)
		timer := time.NewTimer(standby)
		for !p.quit.Load() {
			if p.parked.Load() == 0 && p.polled.Swap(false) {
				timer.Reset(standby)
				select {
				case <-timer.C:
				case <-p.summons:
				}
			} else if p.nic.Poll() {
				runtime.Gosched() // to whoever that woke, before this goroutine goes on
			} else {
				p.nic.Sleep()
			}
		}
	}()
}

func (p *progress) stop() {
	p.quit.Store(true)
	p.summon()
	p.nic.Wake()
	<-p.done
}

func (p *progress) summon() {
	select {
	case p.summons <- struct{}{}:
	default:
	}
}

// Poll, Park and Unpark make progress a wait.Driver.
func (p *progress) Poll(bool) bool {
	if !p.polled.Load() {
		p.polled.Store(true)
	}
	return p.nic.Poll()
}

func (p *progress) Park(bool) {
	p.parked.Add(1)
	p.summon()
}

func (p *progress) Unpark(bool) { p.parked.Add(-1) }
