package ipcdev

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

// background is the state of the goroutine that polls while no rank does. It sleeps on the
// doorbell, which a writer rings for an urgent frame: the others can wait until their
// rank polls or parks. While urgent frames come and ranks poll for them, it only checks now
// and then that they still do, or each would cost its sender a system call.
type background struct {
	_         cpu.CacheLinePad
	polled    atomic.Bool // a rank has polled since the goroutine last looked
	sawUrgent atomic.Bool // a frame that rings the doorbell has come since then
	napping   atomic.Bool // it is leaving frames to the ranks
	_         cpu.CacheLinePad
	parked    atomic.Int32 // goroutines that wait for another process and do not poll
	done      chan struct{}
}

const (
	// A nap grows while ranks poll: each check takes a CPU from some rank for tens of microseconds.
	shortNap, longNap = time.Millisecond, 4 * time.Millisecond
	// linger is how long the goroutine polls without progress, if a parked rank has left it a CPU.
	linger = 200 * time.Microsecond
)

func (d *device) start() {
	d.done = make(chan struct{})
	go func() {
		defer close(d.done)
		d.run()
		d.stop()
	}()
}

// Park implements xdev.Device.
func (d *device) Park(_ int, remote bool) {
	if remote {
		d.host.Park()
		if d.parked.Add(1); d.napping.Load() {
			d.host.RingOwnBell()
		}
	}
	runtime.KeepAlive(d)
}

// Unpark implements xdev.Device.
func (d *device) Unpark(_ int, remote bool) {
	if remote {
		d.host.Unpark()
		d.parked.Add(-1)
		d.polled.Store(true)
	}
}

// run returns when the process has failed or is closed.
func (d *device) run() {
	timer := time.NewTimer(shortNap)
	defer timer.Stop()
	for nap := shortNap; !d.failed(); {
		if d.serve() || !d.sawUrgent.Swap(false) {
			nap = shortNap
			d.sleep(timer)
			continue
		}
		// Park counts itself and then reads napping, so it rings or else it is seen here.
		if d.napping.Store(true); d.parked.Load() == 0 {
			timer.Reset(nap)
			nap = min(longNap, nap+shortNap/4)
			select {
			case <-timer.C:
			case <-d.host.Doorbell():
			case <-d.process.Failed():
			}
		}
		d.napping.Store(false)
	}
}

// serve polls until nothing is left to do, and returns true, or until it finds that ranks poll.
func (d *device) serve() (idle bool) {
	// Ranks that polled during the nap may have left since. Work that lies waiting gives that away.
	if d.polled.Swap(false) && d.parked.Load() == 0 && !d.poll() {
		return false
	}
	for active := wait.Now(); !d.failed(); {
		if d.polled.Load() && d.parked.Load() == 0 {
			d.polled.Store(false)
			return false
		}
		wakes := wait.Wakes()
		progress := d.poll()
		if wait.Wakes() != wakes || wait.Oversubscribed() {
			runtime.Gosched() // a rank may be queued behind this goroutine
		}
		switch {
		case progress:
			active = wait.Now()
		case d.process.Spins() && d.parked.Load() > 0 && wait.Now()-active < linger:
			wait.Yield()
		case d.polled.Load() && d.parked.Load() == 0:
		default:
			return true
		}
	}
	return true
}

// sleep waits for the doorbell, unless work has come that nobody will ring for.
func (d *device) sleep(timer *time.Timer) {
	d.host.SetAsleep(true)
	defer d.host.SetAsleep(false)
	d.napping.Store(true) // before it reads parked, as in run
	defer d.napping.Store(false)
	unsettled := false
	if d.parked.Load() > 0 {
		d.napping.Store(false)
		unsettled = d.watched.Unwatch()
	}
	wakes := wait.Wakes()
	if !d.drain() || wait.Wakes() != wakes {
		runtime.Gosched() // a rank may be queued behind this goroutine
		return
	}
	for _, l := range d.watched.All() {
		// A rank that is reading may leave frames behind.
		if (l.in.Waiting() || l.copying.Load()) && !l.ended.Load() {
			wait.Yield()
			return
		}
	}
	if timer.Stop(); unsettled {
		timer.Reset(xdev.Settle)
	}
	select {
	case <-timer.C:
	case <-d.host.Doorbell():
	case <-d.process.Failed():
	}
}

func (d *device) failed() bool {
	select {
	case <-d.process.Failed():
		return true
	default:
		return false
	}
}
