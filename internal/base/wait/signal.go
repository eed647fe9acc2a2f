package wait

import (
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/race"
)

// A Signal wakes the goroutines parked on it. Whoever makes a condition true
// does so with an atomic write or under a lock, and then calls Notify. A
// needless Notify is harmless. The zero value is ready for use.
type Signal struct {
	parked atomic.Bool // whether the list has a node: all that Notify reads if not
	mu     sync.Mutex  // guards the list
	first  *node
	last   *node

	// Subject, if not nil, is set before the Signal is used.
	Subject Subject
}

// A node is one sleeper's place in one Signal's list.
type node struct {
	prev, next *node
	listed     atomic.Bool
	sleeper    *sleeper
	signal     *Signal
}

// Notify wakes every goroutine parked on s, oldest first.
func (s *Signal) Notify() {
	if s.parked.Load() {
		s.wakeAll()
	}
}

var wakes race.Counter

// Wakes returns a number that changes whenever a Notify finds a goroutine parked.
func Wakes() uint64 { return uint64(wakes.Load()) }

func (s *Signal) wakeAll() {
	wakes.Add(1)
	s.mu.Lock()
	n := s.first
	s.first, s.last = nil, nil
	s.parked.Store(false)
	for n != nil {
		next, z := n.next, n.sleeper
		n.listed.Store(false) // from here on its sleeper may reuse n
		z.notify()
		n = next
	}
	s.mu.Unlock()
}

func (s *Signal) add(n *node) {
	s.mu.Lock()
	n.prev, n.next = s.last, nil
	if s.last == nil {
		s.first = n
		s.parked.Store(true)
	} else {
		s.last.next = n
	}
	s.last = n
	n.listed.Store(true)
	s.mu.Unlock()
}

func (s *Signal) remove(n *node) {
	if !n.listed.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !n.listed.Swap(false) {
		return
	}
	if n.prev == nil {
		s.first = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		s.last = n.prev
	} else {
		n.next.prev = n.prev
	}
	s.parked.Store(s.first != nil)
}

// A sleeper is one parked goroutine, listed on any number of signals.
type sleeper struct {
	wake   chan struct{}
	asleep atomic.Bool // a Notify that clears it counts the sleeper as woken
	nodes  []node
	used   int // of nodes
	index  int // in its Waiter's parked list

	follower *follower // or nil
}

func (z *sleeper) listen(signals []*Signal) {
	if len(z.nodes) < len(signals) {
		z.nodes = make([]node, len(signals))
	}
	z.used = len(signals)
	for i, s := range signals {
		z.nodes[i].sleeper, z.nodes[i].signal = z, s
		s.add(&z.nodes[i])
	}
}

func (z *sleeper) leave(signals []*Signal) {
	for i, s := range signals {
		n := &z.nodes[i]
		s.remove(n)
		n.prev, n.next, n.signal = nil, nil, nil // a signal leads to its request, and that to a user's buffer
	}
	select {
	case <-z.wake:
	default:
	}
}
