// Package gm is reliable, ordered messaging over UDP, on the model of Myrinet's
// GM. One socket serves every peer, and a node moves to another of a peer's
// addresses when one stops working, losing nothing.
//
// Each program opens a [Node], gives its address to the others by some means of
// its own, and joins them. It then opens ports. A send spends one of a port's
// send tokens, and providing a buffer to receive into spends a receive token.
// Each token comes back with an [Event], which the program polls or waits for.
//
// Messages from one node to one port arrive in the order sent if they have the
// same [Priority]. One that finds no buffer waits, and so do those behind it;
// other priorities, ports and senders go on.
//
// Everything may be called from many goroutines at once. Packets are
// authenticated with a shared key, and those between hosts are encrypted unless
// [Config.Plaintext] is set: see docs/devices.md.
package gm

import (
	"errors"
	"math"

	"github.com/mpjgo/mpj/gmdev/internal/link"
)

const (
	// MaxMessage is the length of the longest message.
	MaxMessage = math.MaxInt32
	// Ports is how many ports a node has. They are numbered from 0.
	Ports = 127
	// MaxTokens is the most tokens of one kind that a port can have.
	MaxTokens = 1 << 20

	minKey = 16
)

// Errors, for errors.Is.
var (
	// ErrNoToken refuses a call for want of a token. Taking an event returns one.
	ErrNoToken = errors.New("gm: no token left; take an event first")
	// ErrRegion fails a directed send that does not lie inside registered memory.
	ErrRegion = errors.New("gm: the directed send is not inside a region registered at its port")
	// ErrClosed says that this node has been closed.
	ErrClosed = errors.New("gm: the node is closed")
	// ErrPeerClosed says that the other node has been closed.
	ErrPeerClosed = link.ErrPeerClosed
	// ErrUnreachable says that the other node stayed silent for Config.Timeout,
	// as one does that closed before any contact. It is given up for good.
	ErrUnreachable = link.ErrUnreachable
)
