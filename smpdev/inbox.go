package smpdev

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/xdev"
)

const (
	inboxSlots = 128
	// slotPayload is the largest message that is copied twice to save a
	// handshake. With the header, a slot is an odd number of cache lines, so
	// that slots do not compete for one cache set.
	slotPayload      = 4096 + firstLinePayload
	firstLinePayload = 24
	// In a burst, each side fetches the line of a later slot, so that the time
	// which lines take to cross between cores overlaps.
	writeAhead, readAhead = 4, 2
)

// An inbox is a ring of small messages, written by any sender and emptied into
// one rank's Endpoint. Matching then happens in the receiver's cache, and the
// only line that crosses cores is the slot's.
//
// The rank empties it while it waits. A sender does so instead when the rank is
// parked, the ring is full, or a larger message must not overtake.
type inbox struct {
	slots [inboxSlots]slot // first, so that slots start on cache lines

	tail     atomic.Uint64 // slots reserved by senders
	limit    atomic.Uint64 // senders' cached head + inboxSlots
	behind   atomic.Bool   // the ring was nearly full when limit was set
	sleepers *atomic.Int32 // the rank's
	_        cpu.CacheLinePad

	mu       spin.Mutex    // held while emptying, which keeps the order
	head     atomic.Uint64 // slots emptied
	endpoint *xdev.Endpoint
	budget   *xdev.Budget
	_        cpu.CacheLinePad
}

type slot struct {
	turn   atomic.Uint32 // its position + 1, once it is written
	size   uint16
	more   bool // its sender may be in a burst
	behind bool // the slots after it are probably written by the time it is read
	env    xdev.Envelope
	data   [slotPayload]byte
}

// push reports false if the ring is full. It may be called although the rank has just parked.
func (in *inbox) push(env *xdev.Envelope, data []byte, more bool) bool {
	for {
		at := in.tail.Load()
		if at >= in.limit.Load() {
			limit := in.awaitRoom(at) + inboxSlots
			if at >= limit {
				return false
			}
			in.limit.Store(limit)
		}
		if in.tail.CompareAndSwap(at, at+1) {
			s := &in.slots[at%inboxSlots]
			copy(s.data[:], data)
			s.size, s.more, s.behind = uint16(len(data)), more, in.behind.Load()
			s.env.Set(env)
			spin.Release32(&s.turn, uint32(at+1))
			// The next message is probably as long. Its lines cross between the cores meanwhile,
			// all but the first, which the receiver is polling.
			if len(data) > firstLinePayload {
				raw.PrefetchAllToWrite(in.slots[(at+1)%inboxSlots].data[firstLinePayload:len(data)])
			}
			raw.PrefetchToWrite(unsafe.Pointer(&in.slots[(at+writeAhead)%inboxSlots]))
			// A rank that parks counts itself and then flushes up to tail, so one of us sees this message.
			if in.sleepers.Load() != 0 {
				in.flush()
			}
			return true
		}
	}
}

// awaitRoom returns head. If the ring is nearly full and its rank keeps taking messages, it first
// waits until a quarter is free. Storing messages instead would slow that rank down further.
func (in *inbox) awaitRoom(tail uint64) uint64 {
	const pause = 2 * time.Microsecond // each look takes head's line from the rank
	head := in.head.Load()
	behind := head+inboxSlots*3/4 < tail
	if in.behind.Load() != behind {
		in.behind.Store(behind)
	}
	for head+inboxSlots*3/4 < tail {
		for start := wait.Now(); wait.Now()-start < pause; {
			continue
		}
		last := head
		if head = in.head.Load(); head == last {
			break
		}
	}
	return head
}

// written returns the slot at a position, or nil if its sender has not finished it.
func (in *inbox) written(at uint64) *slot {
	if s := &in.slots[at%inboxSlots]; s.turn.Load() == uint32(at+1) {
		return s
	}
	return nil
}

func (in *inbox) ready() bool { return in != nil && in.written(in.head.Load()) != nil }

// poll delivers one message, and the rest of a burst as far as receives are
// posted. What follows may be for a receive that the rank is about to post, and
// is better left where it is.
func (in *inbox) poll() bool {
	if !in.mu.TryLock() {
		return false
	}
	at := in.head.Load()
	s := in.written(at)
	if s == nil {
		in.mu.Unlock()
		return false
	}
	if s.size > firstLinePayload {
		raw.PrefetchAllToRead(s.data[firstLinePayload:s.size]) // they cross while it is matched
	}
	if s.behind {
		raw.PrefetchToRead(unsafe.Pointer(&in.slots[(at+readAhead)%inboxSlots]))
	}
	// Looking at a slot that is not wanted yet would take its line away from the sender.
	wanted := 0
	if s.more {
		if wanted = in.endpoint.Posted() - 1; wanted > 0 {
			next := &in.slots[(at+1)%inboxSlots]
			raw.PrefetchAllToRead(next.data[:max(1, s.size)])
		}
	}
	deliver(in.endpoint, &s.env, s.data[:s.size], in.budget)
	for at++; wanted > 0 && s.more; at, wanted = at+1, wanted-1 {
		if s = in.written(at); s == nil {
			break
		}
		if wanted > readAhead {
			raw.PrefetchToRead(unsafe.Pointer(&in.slots[(at+readAhead)%inboxSlots]))
		}
		recv := in.endpoint.Claim(&s.env)
		if recv == nil {
			break
		}
		recv.Fill(&s.env, s.data[:s.size])
	}
	spin.Release(&in.head, at)
	in.mu.Unlock()
	return true
}

// flush delivers everything pushed before the call. A nil inbox is empty.
func (in *inbox) flush() {
	if in == nil {
		return
	}
	end := in.tail.Load()
	if in.head.Load() >= end {
		return
	}
	in.mu.Lock()
	for at := in.head.Load(); at < end; at++ {
		for in.written(at) == nil {
			runtime.Gosched() // its sender is between two stores
		}
		s := in.written(at)
		deliver(in.endpoint, &s.env, s.data[:s.size], in.budget)
		in.head.Store(at + 1)
	}
	in.mu.Unlock()
}
