package gm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/mpjgo/mpj/gmdev/internal/nic"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/transport/secure"
)

// Config describes a node.
type Config struct {
	// Key is a secret of at least 16 bytes that all the nodes share. It should be
	// random: whoever sees a packet can test guesses at it.
	Key []byte
	// Addrs are the addresses of this host at which peers may try the node, at
	// most 64. Without any, the node is on loopback only.
	Addrs []netip.Addr
	// UDPPort is the port of the node's socket. Zero means any.
	UDPPort uint16
	// Timeout is how long a peer may leave packets unanswered before sends to
	// it fail with ErrUnreachable. Zero means a minute.
	Timeout time.Duration
	// Plaintext turns off the encryption of what this node sends to other hosts.
	// Its packets are still authenticated, and peers need not choose the same.
	Plaintext bool
}

// Stats counts a node's packets.
type Stats struct {
	Sent, Received uint64 // the dropped ones left out
	Retransmitted  uint64 // packets of data sent again
	Timeouts       uint64 // waits for an answer that ran out
	Reroutes       uint64 // moves to another address of a peer

	Malformed uint64 // dropped: too short, of another protocol, or against its rules
	Corrupt   uint64 // dropped: a wrong tag, from an address of the node it names; most likely damaged
	Foreign   uint64 // dropped: names no node, or has a wrong tag and another address; most likely another job's
	Replayed  uint64 // dropped: authentic, but seen before or overtaken by too many to tell
}

// A Node is one program's place in the network.
type Node struct {
	nic       *nic.NIC // its lock guards the fields below progress, and every port
	closeOnce sync.Once
	closeErr  error
	peerLeft  wait.Signal
	progress  progress

	size    int // of the network; zero before Join
	closing bool
	closed  bool
	ports   [Ports]*Port
	peers   map[int]*peer
	// lastRegion starts at random, so that a region sent to the wrong node is refused there.
	lastRegion Region
}

// Open starts a node. It can send and receive once it has joined the others.
func Open(cfg Config) (*Node, error) {
	if len(cfg.Key) < minKey {
		return nil, fmt.Errorf("gm: the key has %d bytes; give at least %d, from crypto/rand", len(cfg.Key), minKey)
	}
	if cfg.Timeout < 0 {
		return nil, fmt.Errorf("gm: the timeout %v is negative", cfg.Timeout)
	}
	addrs := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	if len(cfg.Addrs) > 0 {
		addrs = nil
		for _, a := range cfg.Addrs {
			addrs = append(addrs, a.Unmap())
		}
	}
	card, err := nic.Open(nic.Config{
		Addrs: addrs, Port: cfg.UDPPort, Key: slices.Clone(cfg.Key), Timeout: cfg.Timeout,
		Encryption: secure.BetweenHosts.Unless(cfg.Plaintext),
	})
	if err != nil {
		return nil, fmt.Errorf("gm: %w", err)
	}
	n := &Node{nic: card, peers: map[int]*peer{}, lastRegion: Region(rand.Int64())}
	n.progress.init(card)
	return n, nil
}

// Address returns what the other nodes need to reach this one. It holds no secret.
func (n *Node) Address() []byte { return n.nic.Card() }

// Join tells the node the addresses of all nodes, its own among them, and
// returns its number. A node's number is its place in the list, so every node
// must be given the same list. No packet is sent until there is a message.
func (n *Node) Join(addresses [][]byte) (int, error) {
	n.nic.Lock()
	defer n.nic.Unlock()
	if n.closing {
		return 0, ErrClosed
	}
	if n.size > 0 {
		return 0, errors.New("gm: the node has already joined")
	}
	self, err := n.nic.Join(addresses, (*handler)(n), nil)
	if err != nil {
		return 0, fmt.Errorf("gm: %w", err)
	}
	n.size = len(addresses)
	n.progress.start()
	return self, nil
}

// usable says why the node cannot be used, if it cannot.
func (n *Node) usable() error {
	switch {
	case n.closing:
		return ErrClosed
	case n.size == 0:
		return errors.New("gm: the node has not joined; call Join first")
	}
	return nil
}

// Stats returns the node's counters.
func (n *Node) Stats() Stats {
	n.nic.Lock()
	defer n.nic.Unlock()
	if n.size == 0 {
		return Stats{}
	}
	return Stats(n.nic.Node().Stats())
}

// Close finishes the sends under way, tells the peers, and frees the node. If
// ctx ends first, the sends that are left fail and Close returns ctx's cause.
// Messages that find no buffer here are dropped.
// Afterwards the node touches none of the program's memory, and ports still
// give out the events that they hold.
func (n *Node) Close(ctx context.Context) error {
	n.closeOnce.Do(func() {
		n.nic.Lock()
		n.closing = true
		joined := n.size > 0
		if joined {
			n.nic.Node().Close()
			n.dropWaiting()
		}
		n.nic.FlushUnlock()
		if joined {
			if !n.progress.waiter.Until(topo.Network, ctx.Done(), n.hasLeft, &n.peerLeft) {
				n.closeErr = context.Cause(ctx)
			}
			n.progress.stop()
		}
		n.closeErr = errors.Join(n.closeErr, n.nic.Close(ErrClosed))

		n.nic.Lock()
		defer n.nic.Unlock()
		n.closed = true
		for _, p := range n.ports {
			if p != nil {
				p.announce()
			}
		}
	})
	return n.closeErr
}

func (n *Node) hasLeft() bool {
	n.nic.Lock()
	defer n.nic.Unlock()
	return n.nic.Node().Closed()
}
