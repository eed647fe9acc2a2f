package shm

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// A status is a process's block in shared memory. Its first line is rarely
// written, so the others read it from their caches.
type status struct {
	asleep    atomic.Uint32 // the device waits for its doorbell; whoever rings clears this
	announced atomic.Uint32 // a bit in senders may be set
	warned    atomic.Uint32 // in the first member's block: WarnOfFile has spoken for the host
	_         [116]byte
	parked    atomic.Uint32 // goroutines that may be parked on the Signal
	signalled atomic.Uint32 // a bell for the Signal is on its way
	_         [120]byte
	senders   [MaxMembers / 32]atomic.Uint32 // processes that want their area looked at: see senderBit
}

func boardSize(members int) int { return wholePages(members * int(unsafe.Sizeof(status{}))) }

func statusAt(board *Mapping, index int) *status { return &raw.Slice[status](board.Bytes())[index] }

// A peer is a process of the host, which may be this one.
type peer struct {
	process    int
	index      int // among the members, if it is one
	pid        int
	singleCopy bool
	status     *status
	// These are set if either of the two is a newcomer.
	board, pool, in, out *Mapping
	expected             int // the newer one's Room

	dial sync.Once
	conn atomic.Pointer[conn] // set once the handshake is over
	gone atomic.Bool
}

// nobody stands for a process that is dead, or was when this one came.
var nobody = func() *peer {
	p := &peer{process: -1, status: new(status)}
	p.gone.Store(true)
	p.dial.Do(func() {})
	return p
}()

func (h *Host) peer(process int) *peer {
	if p := h.peers.At(process).Load(); p != nil {
		return p
	}
	return nobody
}

// senderBit returns the bit of a process in a status block's senders. Two that share one only cause a look in vain.
func senderBit(process int) (word int, bit uint32) {
	return process % MaxMembers / 32, 1 << (process % 32)
}

// Signal returns what ranks park on while they wait for a word in a segment.
// They call Endpoint.Await with remote set, or Wake does not know of them.
func (h *Host) Signal() *wait.Signal { return &h.signal }

// Park counts a goroutine that may be parked on the Signal. The device calls it.
func (h *Host) Park() { h.self.status.parked.Add(1) }

// Unpark undoes Park.
func (h *Host) Unpark() { h.self.status.parked.Add(^uint32(0)) }

// Parked reports whether a goroutine of a process has stopped polling while it waits for another process.
func (h *Host) Parked(process int) bool {
	defer runtime.KeepAlive(h)
	return h.peer(process).status.parked.Load() != 0
}

// Wake notifies the Signal of a process. Call it after an atomic store that its
// ranks may wait for. It is one load unless one of them is parked.
func (h *Host) Wake(process int) {
	switch p := h.peer(process); {
	case p == h.self:
		h.signal.Notify()
	case p.status.parked.Load() != 0 && p.status.signalled.Swap(1) == 0:
		h.sendBell(p)
	}
	runtime.KeepAlive(h)
}

// Doorbell gets a value when this process is rung.
func (h *Host) Doorbell() <-chan struct{} { return h.doorbell }

// SetAsleep says whether the others must ring. The device sets it, looks for
// work once more, and only then waits on the Doorbell; so either it sees a
// peer's last store, or the peer sees that it sleeps.
func (h *Host) SetAsleep(asleep bool) {
	var word uint32
	if asleep {
		word = 1
	}
	h.self.status.asleep.Store(word)
}

// RingBellIfAsleep rings a process's doorbell, if it has asked for that. Otherwise it is one load.
func (h *Host) RingBellIfAsleep(process int) {
	switch p := h.peer(process); {
	case p.status.asleep.Load() == 0 || p.status.asleep.Swap(0) == 0:
	case p == h.self:
		h.RingOwnBell()
	default:
		h.sendBell(p)
	}
}

// RingOwnBell rings this process's own doorbell. It never blocks.
func (h *Host) RingOwnBell() {
	select {
	case h.doorbell <- struct{}{}:
	default:
	}
}

// Announce tells a process to look at its area from this one, and connects to it, so as to hear when it ends.
func (h *Host) Announce(process int) {
	p := h.peer(process)
	word, bit := senderBit(h.job.Process)
	p.status.senders[word].Or(bit)
	p.status.announced.Store(1)
	h.connect(p)
}

// Announced reports whether NewSenders may find any.
func (h *Host) Announced() bool { return h.self.status.announced.Load() != 0 }

// NewSenders yields the processes that have announced themselves since the last call. A loop over it must not break.
func (h *Host) NewSenders(yield func(process int) bool) {
	s := h.self.status
	s.announced.Store(0)
	for _, processes := range *h.senders.Load() {
		word, _ := senderBit(processes[0])
		set := s.senders[word].Swap(0)
		for i := 0; set != 0 && i < len(processes); i++ {
			if _, bit := senderBit(processes[i]); set&bit != 0 {
				yield(processes[i])
			}
		}
	}
}

// Gone reports whether a process that this one has connected to has died or disconnected.
func (h *Host) Gone(process int) bool { return h.peer(process).gone.Load() }

// sendBell sends p one byte. If there is no connection yet, connect sends it once there is.
func (h *Host) sendBell(p *peer) {
	if c := p.conn.Load(); c != nil {
		writeWithoutWaiting(c.UnixConn)
	} else {
		h.connect(p)
	}
}

var errEnded = errors.New("its connection on this host has ended")

// connect connects to p in the background, once, and reports it when p ends.
func (h *Host) connect(p *peer) {
	if p == h.self {
		return
	}
	p.dial.Do(func() {
		called := func() {}
		if h.Parked(p.process) { // a rank that polled on the only thread would hold up its own bell
			called = wait.Serving()
			stop := context.AfterFunc(h.ctx, called)
			served := called
			called = func() {
				stop()
				served()
			}
		}
		h.spawn(func() {
			c, err := h.call(h.ctx, p.process, request{Kind: wantBells})
			if called(); err == nil {
				defer c.close()
				p.conn.Store(c)
				writeWithoutWaiting(c.UnixConn)
				_, err = c.Read(make([]byte, 1)) // nothing comes but the end
			}
			if h.ctx.Err() != nil || p.gone.Load() {
				return
			}
			if meansEnded(err) {
				p.gone.Store(true)
				err = errEnded
			}
			h.Fail(p.process, err)
		})
	})
}

func meansEnded(err error) bool {
	return err == nil || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNREFUSED) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// listenForBells serves a connection that another process's connect has made.
func (h *Host) listenForBells(c *conn) {
	select {
	case <-h.ready:
	case <-h.ctx.Done():
		return
	}
	var err error
	for bell := make([]byte, 1); err == nil; h.AnswerBell() {
		_, err = c.Read(bell)
	}
}

// AnswerBell wakes whom the status block says that a bell is for; one bell may stand for several.
//
// Call it too when a process has ended. That one may have marked the block and
// never sent its bell, and the others, who see the mark, would send none either.
func (h *Host) AnswerBell() {
	if h.self.status.signalled.Swap(0) != 0 {
		h.signal.Notify()
	}
	if h.self.status.asleep.Load() == 0 {
		h.RingOwnBell()
	}
	runtime.KeepAlive(h)
}
