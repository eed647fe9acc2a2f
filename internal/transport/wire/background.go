package wire

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
)

// background is the state of the two goroutines that work while ranks do not.
// The reader polls and sleeps on the transport, but only while no rank polls:
// asleep there, it would be woken by every packet. The other sends held frames.
type background struct {
	polled   atomic.Int64 // when a rank last polled
	visited  atomic.Bool  // a rank has polled since, and has not spent the time to say when
	sleepers atomic.Int32 // goroutines parked until something comes from the network
	napping  atomic.Bool  // the reader is leaving the transport to the ranks
	kick     chan struct{}

	alarm   *alarm
	armed   atomic.Bool // written under Device.mu
	workers sync.WaitGroup
	stopped chan struct{}
	stopErr error
}

const (
	// holdFor is how long held frames, or a transfer that needs attention, wait for
	// their rank's next call. Waking a thread for them takes as long again.
	holdFor = 40 * time.Microsecond
	// The reader checks that ranks still poll after a nap, which grows while they
	// do: each check takes a CPU from some rank for tens of microseconds.
	shortNap, longNap = time.Millisecond, 4 * time.Millisecond
	// absentAfter is the time without a poll after which the reader takes over.
	absentAfter = 200 * time.Microsecond
)

func (b *background) prepare() (err error) {
	b.kick, b.stopped = make(chan struct{}, 1), make(chan struct{})
	b.alarm, err = newAlarm()
	return err
}

func (d *Device) start() {
	d.workers.Go(d.read)
	d.workers.Go(func() {
		for d.alarm.wait() {
			d.release()
			d.visited.Store(false)
			d.polled.Store(0)
			d.rouse()
		}
	})
	go func() {
		<-d.process.Failed()
		d.stop()
	}()
}

// Poll implements xdev.Device.
func (d *Device) Poll(_ int, remote bool) bool {
	if d.armed.Load() {
		d.release()
	}
	if !remote {
		return false
	}
	d.polled.Store(int64(wait.Now()))
	if !d.poll() {
		return false
	}
	d.polled.Store(int64(wait.Now())) // that may have taken long
	return true
}

// Visit is called before a rank polls the transport directly, not through Poll. It reports false if that would leave held frames waiting.
func (d *Device) Visit() bool {
	if !d.visited.Load() {
		d.visited.Store(true)
	}
	return !d.armed.Load()
}

func (d *Device) poll() bool {
	if !d.enter() {
		return false
	}
	progress := d.transport.Poll()
	d.leave()
	return progress
}

// Park implements xdev.Device.
func (d *Device) Park(_ int, remote bool) {
	if remote {
		d.sleepers.Add(1)
		d.rouse()
	}
}

// Unpark implements xdev.Device.
func (d *Device) Unpark(_ int, remote bool) {
	if remote {
		d.sleepers.Add(-1)
		d.polled.Store(int64(wait.Now()))
	}
}

func (d *Device) rouse() {
	if d.napping.Load() {
		select {
		case d.kick <- struct{}{}:
		default:
		}
	}
}

// ranksPoll reports whether a rank is in the transport, or was a moment ago.
func (d *Device) ranksPoll() bool {
	return d.visited.Swap(false) || d.users.Load() > 0 || wait.Now()-time.Duration(d.polled.Load()) < absentAfter
}

func (d *Device) read() {
	nap := shortNap
	timer := time.NewTimer(nap)
	defer timer.Stop()
	var active time.Duration
	for !d.closed.Load() {
		d.napping.Store(true)
		if d.sleepers.Load() == 0 && d.ranksPoll() {
			timer.Reset(nap)
			nap = min(longNap, nap+shortNap/4)
			select {
			case <-timer.C:
			case <-d.kick:
			}
			continue
		}
		d.napping.Store(false)
		nap = shortNap
		wakes := wait.Wakes()
		progress := d.poll()
		if wait.Wakes() != wakes || wait.Oversubscribed() {
			runtime.Gosched() // a rank is queued behind this goroutine, perhaps holding a socket
		}
		switch {
		case progress:
			active = wait.Now()
		case d.process.Spins() && d.sleepers.Load() > 0 && wait.Now()-active < absentAfter:
			// Traffic is flowing that needs no rank, and the parked rank's CPU is free.
			wait.Yield()
		default:
			d.transport.Sleep()
		}
	}
}

// hold lists a link whose frames leave at the next Poll, or when the alarm rings.
func (d *Device) hold(l *Link) {
	d.mu.Lock()
	d.held = append(d.held, l)
	d.armLocked()
	d.mu.Unlock()
}

// remind has the reader take over soon, unless a rank polls first.
func (d *Device) remind() {
	if !d.armed.Load() {
		d.mu.Lock()
		d.armLocked()
		d.mu.Unlock()
	}
}

func (d *Device) armLocked() {
	if d.armed.Swap(true) {
		return
	}
	d.alarm.set(holdFor)
	// Only an idle thread of Go's scheduler hears the alarm. A rank that has just woken from a sleep or from
	// I/O may be running on the last such thread, and the alarm would then be up to 10 ms late. Waking the
	// reader starts another thread, which stays idle between the reader's naps.
	if !d.napping.Load() && d.sleepers.Load() == 0 {
		d.transport.Wake()
	}
}

// release sends all held frames.
func (d *Device) release() {
	for {
		d.mu.Lock()
		n := len(d.held)
		if n == 0 {
			if d.armed.Swap(false) {
				d.alarm.set(0)
			}
			d.mu.Unlock()
			return
		}
		l := d.held[n-1]
		d.held = d.held[:n-1]
		d.mu.Unlock()
		l.mu.Lock()
		l.held = false
		l.mu.Unlock()
		d.flush(l)
	}
}

// stop is the one way the device ends, after a failure or a normal Close.
func (d *Device) stop() {
	d.mu.Lock()
	d.closed.Store(true)
	d.alarm.close()
	d.mu.Unlock()
	d.transport.Wake()
	d.rouse()
	d.workers.Wait()
	for d.users.Load() != 0 {
		time.Sleep(10 * time.Microsecond)
	}
	d.stopErr = d.transport.Close()
	for _, slot := range d.links.All() {
		if l := slot.Load(); l != nil {
			l.abort(d.process.Err())
		}
	}
	if b := d.spare.Swap(nil); b != nil {
		b.head.Free()
	}
	close(d.stopped)
}

// Close implements xdev.Device.
func (d *Device) Close() error {
	<-d.stopped
	return d.stopErr
}
