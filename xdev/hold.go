package xdev

import (
	"sync"
	"sync/atomic"
	"time"
)

// maxHold is long enough that the timer costs a busy rank nothing. It is never
// stopped, since setting a short one for each burst takes longer than the burst.
const maxHold = time.Millisecond

// holds lists what the layer above keeps back from the device, to combine it with more.
type holds struct {
	any atomic.Bool // releases is not empty

	mu       sync.Mutex // guards the fields below
	releases []func()
	timer    *time.Timer
	ticking  bool
}

// Hold calls release once, on any goroutine: when the rank next polls or waits,
// or else within about a millisecond. release may send, but must not wait.
func (e *Endpoint) Hold(release func()) {
	h := &e.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	h.releases = append(h.releases, release)
	h.any.Store(true)
	if h.timer == nil {
		h.timer = time.AfterFunc(maxHold, h.expire)
	} else if !h.ticking {
		h.timer.Reset(maxHold)
	}
	h.ticking = true
}

func (h *holds) expire() {
	h.mu.Lock()
	h.ticking = false
	h.mu.Unlock()
	h.release()
}

// release inlines to one test while nothing is held.
func (h *holds) release() {
	if h.any.Load() {
		h.releaseAll()
	}
}

// releaseAll takes only as many as are there, so that a stream of new ones does not keep it.
func (h *holds) releaseAll() {
	var room [8]func()
	h.mu.Lock()
	releases := append(room[:0], h.releases...)
	clear(h.releases)
	h.releases = h.releases[:0]
	h.any.Store(false)
	h.mu.Unlock()
	for _, release := range releases {
		release()
	}
}
