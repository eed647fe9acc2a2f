// Package nic joins the protocol to a socket, a clock and a lock. It plays the
// part of Myrinet's interface card, for package gm and for the device.
package nic

import (
	"cmp"
	"crypto/fips140"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/link"
	"github.com/mpjgo/mpj/gmdev/internal/udp"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
)

// defaultTimeout is how long a peer may stay silent before it is given up.
const defaultTimeout = time.Minute

// linger is the longest that Close waits for peers to answer its goodbye.
const linger = 100 * time.Millisecond

// Config describes a NIC.
type Config struct {
	// Addrs are the local addresses to offer to peers, best first.
	Addrs []netip.Addr
	// Port is the UDP port. Zero means any.
	Port uint16
	// Key is the job's secret.
	Key []byte
	// Encryption says to which peers packets are encrypted. All packets are authenticated.
	Encryption secure.Encryption
	// Timeout is defaultTimeout if zero.
	Timeout time.Duration
	// Silent is as in link.Config. It runs with the lock held.
	Silent func(peer int, silence time.Duration)
	// Grows lets Join take a nil card, for a node that may be added later.
	Grows bool
	// Listen is udp.Listen if nil.
	Listen func(netip.AddrPort) (udp.Socket, error)
}

// A NIC is a node of the protocol on a real network. Its handler runs with the
// lock held, so the lock can guard the handler's state too.
type NIC struct {
	cfg    Config
	card   link.Card
	socket udp.Socket

	asked  atomic.Bool // wanted is not empty
	wantMu sync.Mutex  // guards wanted
	wanted []int

	mu     sync.Mutex // guards the fields below, and the socket
	node   *link.Node
	now    link.Time // of the batch being received, or zero
	alarm  link.Time // when the goroutine in Sleep will wake, or zero
	closed bool
}

// Open binds a socket. Packets wait in it until Join.
func Open(cfg Config) (*NIC, error) {
	if fips140.Enforced() {
		return nil, errors.New("GODEBUG=fips140=only forbids the AES-GCM nonces that packets use; set fips140=on")
	}
	if len(cfg.Addrs) == 0 || len(cfg.Addrs) > link.MaxAddrs {
		return nil, fmt.Errorf("%d local addresses to offer; choose from 1 to %d", len(cfg.Addrs), link.MaxAddrs)
	}
	mtus, err := interfaceMTUs(cfg.Addrs)
	if err != nil {
		return nil, err
	}
	socket, err := listen(cfg)
	if err != nil {
		return nil, err
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	n := &NIC{cfg: cfg, socket: socket, card: link.Card{ID: rand.Uint64(), Machine: netaddr.Machine()}}
	for i, addr := range cfg.Addrs {
		n.card.Addrs = append(n.card.Addrs, link.Addr{AddrPort: netip.AddrPortFrom(addr, socket.Port()), MTU: mtus[i]})
	}
	return n, nil
}

// Card returns what peers need to reach this NIC.
func (n *NIC) Card() []byte { return n.card.Bytes() }

// Join starts the protocol among the nodes with these cards, and returns the
// index of this one. Call it once, with the lock held if others may use the NIC.
func (n *NIC) Join(cards [][]byte, handler link.Handler, refill func(peer int)) (self int, err error) {
	parsed := make([]link.Card, len(cards))
	places := make(map[uint64]int, len(cards))
	for i, card := range cards {
		if card == nil && n.cfg.Grows {
			continue
		}
		if parsed[i], err = link.ParseCard(card); err != nil {
			return 0, fmt.Errorf("address %d: %w", i, err)
		}
		if first, repeated := places[parsed[i].ID]; repeated {
			return 0, fmt.Errorf("addresses %d and %d are the same node's; list each node once", first, i)
		}
		places[parsed[i].ID] = i
	}
	self, listed := places[n.card.ID]
	if !listed {
		return 0, fmt.Errorf("this node's own address is not among the %d given", len(cards))
	}
	n.node = link.New(link.Config{
		Key: n.cfg.Key, Plain: n.plain, Self: self, Cards: parsed,
		MaxFlight: n.socket.Buffer(),
		Timeout:   n.cfg.Timeout, Silent: n.cfg.Silent,
		Network: n.socket, Handler: handler, Refill: refill,
	})
	return self, nil
}

// plain reports whether packets to a peer go unencrypted.
func (n *NIC) plain(peer int) bool {
	return n.cfg.Encryption == secure.Never || n.cfg.Encryption == secure.BetweenHosts && n.card.SameHost(n.node.Card(peer))
}

// Lock gives the caller the use of Node.
func (n *NIC) Lock() { n.mu.Lock() }

// Unlock ends a use of the node that left it nothing to send.
func (n *NIC) Unlock() {
	n.mu.Unlock()
	n.serve()
}

// Want has Join's refill called for a peer as soon as there is room. It never
// waits for the lock, so the handler may call it: whoever has the lock does the work.
func (n *NIC) Want(peer int) {
	n.wantMu.Lock()
	n.wanted = append(n.wanted, peer)
	n.asked.Store(true)
	n.wantMu.Unlock()
	n.serve()
}

func (n *NIC) serve() {
	for n.asked.Load() && n.mu.TryLock() {
		n.flush(wait.Now())
		n.mu.Unlock()
	}
}

// FlushUnlock sends what the caller has queued, and unlocks.
func (n *NIC) FlushUnlock() {
	n.flush(wait.Now())
	n.Unlock()
}

// Node returns the protocol's state, or nil before Join. It needs the lock.
func (n *NIC) Node() *link.Node { return n.node }

func (n *NIC) flush(now link.Time) {
	if n.asked.Load() {
		n.wantMu.Lock()
		for _, peer := range n.wanted {
			n.node.Want(peer)
		}
		n.wanted = n.wanted[:0]
		n.asked.Store(false)
		n.wantMu.Unlock()
	}
	if n.closed || n.node == nil {
		return
	}
	n.node.Flush(now)
	if n.node.Deadline() < n.alarm {
		n.alarm = 0
		n.socket.Wake()
	}
}

// Poll receives and sends what it can without blocking, and reports whether
// there was anything. It leaves the work to whoever has the lock.
func (n *NIC) Poll() bool {
	if !n.mu.TryLock() {
		return false
	}
	defer n.Unlock()
	if n.closed {
		return false
	}
	n.now = 0
	unfinished := n.node.Deadline() == 0
	received := n.socket.Receive((*sink)(n))
	if received {
		n.flush(n.now)
	} else if deadline := n.node.Deadline(); deadline != link.Never {
		if now := wait.Now(); deadline <= now {
			n.flush(now)
		}
	}
	return received || unfinished
}

type sink NIC

func (s *sink) Input(from netip.AddrPort, packet []byte) {
	if s.now == 0 {
		s.now = wait.Now()
	}
	s.node.Input(s.now, from, packet)
}

// Sleep blocks until Poll has work, or Wake is called. One goroutine may sleep at a time.
func (n *NIC) Sleep() {
	n.mu.Lock()
	deadline := n.node.Deadline()
	n.alarm = deadline
	n.Unlock()
	if deadline == link.Never {
		n.socket.Wait(-1)
	} else if left := deadline - wait.Now(); left > 0 {
		n.socket.Wait(left)
	}
	n.mu.Lock()
	n.alarm = 0
	n.Unlock()
}

// Wake ends the present or the next Sleep. It must not be called after Close.
func (n *NIC) Wake() { n.socket.Wake() }

// Explain adds to the reason for which a peer is down what would help to mend
// it. It needs the lock.
func (n *NIC) Explain(peer int, err error) error {
	if err != link.ErrUnreachable { //nolint:errorlint // the protocol gives it bare
		return err
	}
	var addrs []netip.AddrPort
	for _, a := range n.node.Card(peer).Addrs {
		addrs = append(addrs, a.AddrPort)
	}
	err = fmt.Errorf("%w %v after %v; check that it runs and that no firewall drops UDP",
		err, addrs, n.cfg.Timeout)
	if refusal := n.socket.Refusal(); refusal != nil {
		err = fmt.Errorf("%w (this host last said: %w)", err, refusal)
	}
	return err
}

// Close fails what is still unsent with reason, tells the peers, and frees the
// socket. It is called once, with nobody in Sleep.
func (n *NIC) Close(reason error) error {
	n.mu.Lock()
	defer n.Unlock()
	n.closed = true
	if n.node != nil {
		n.node.Abort(reason)
		end := wait.Now() + linger
		for n.now = wait.Now(); !n.node.Closed() && n.now < end; n.now = wait.Now() {
			n.node.Flush(n.now)
			if !n.socket.Receive((*sink)(n)) {
				n.socket.Wait(max(0, min(n.node.Deadline(), end)-n.now))
			}
		}
		n.socket.Flush()
	}
	return n.socket.Close()
}
