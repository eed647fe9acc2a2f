// Package xdev is the engine that carries a rank's messages, and the interface
// between it and the devices. Programs use package mpi.
//
// Each rank has an [Endpoint]. It matches messages to receives, speaks the protocol
// of large and synchronous ones in [Frame]s, and runs the work that the rank leaves
// behind. A [Device] only moves bytes and frames to the destination's Endpoint.
//
// # The lock
//
// One lock guards all of an Endpoint. A call takes it once, and uses the methods whose
// names end in Locked. Any of those may let go of it for a while, because it is never
// held during a call to a Device or Link, a long copy or a wait of more than microseconds.
// So no goroutine waits for one Endpoint's lock while it holds another's.
//
// # What a device calls
//
// An [Opener] gets a [Process], which has the [Job], the [Budget] and the local
// endpoints. At the destination, a device hands a whole message to [Endpoint.Deliver],
// one that comes in parts to [Endpoint.Expect], and a frame to [Endpoint.Handle].
// Between two ranks that share memory it may set up a ring, which their endpoints
// then write and read by themselves: see [Endpoint.ConnectOut].
//
// Package devtest holds the tests that every device must pass.
package xdev

import "github.com/mpjgo/mpj/internal/base/topo"

// An Opener starts a device for the ranks of one process.
type Opener func(*Process) (Device, error)

// A Device carries messages from the ranks of one process. Its methods and its links' may
// be called from many goroutines at once, and none waits for another rank to make
// a call. Ranks are numbered as in the job.
//
// Progress: a started send finishes even if neither rank calls the device again.
// Its receive may finish only when that rank polls or parks.
//
// Failure: a device that cannot go on calls [Process.Fail]. This module's devices
// do not for a lost peer: they report it to the runtime, which decides for the whole
// job. Once the peer is declared dead or [Process.Failed] is closed, a device stops
// using the buffers that it holds, and then calls [Process.Abandon].
type Device interface {
	// Link returns what carries messages to the ranks at a distance, or nil if there are none. It is asked once.
	Link(to topo.Distance) Link

	// Poll makes what progress it can for a rank, and reports whether it made
	// any. With remote false, only work in the heap or in shared memory is wanted.
	Poll(rank int, remote bool) bool

	// Park says that a goroutine of rank will not poll until its Unpark, so the
	// device must hand that rank's messages over unasked and without delay. A device
	// between processes looks only at remote.
	Park(rank int, remote bool)
	Unpark(rank int, remote bool)

	// Close frees everything. It is called once, after the process has failed or
	// every rank of the job has returned.
	Close() error
}

// A Link moves messages and frames. If one of its calls returns before another begins,
// with the same source and destination, their envelopes reach the Endpoint in that
// order, and after what was put in the pair's ring before.
type Link interface {
	// TrySend takes a copy of a standard-mode message, if that is cheap, and
	// reports whether it did. If more is set, the caller may send again at once,
	// and the link may hold the message for some microseconds to combine them.
	TrySend(from, to int, env Envelope, data []byte, more bool) bool

	// SendEager is for a standard-mode send up to the eager limit. It reports whether it
	// sends the payload without asking the receiver. If so, it calls [Request.Finish].
	SendEager(r *Request) bool

	// Post sends a frame, or returns why it can send no more to that rank.
	Post(f Frame) error

	// Pull reports whether the link fills in.Into straight from the sender's buffer. If so,
	// it calls [Incoming.Complete] and ends the send, or else gives up with [Incoming.Ask].
	Pull(in *Incoming) bool

	// Traits describes the link. The result never changes.
	Traits() Traits
}

// Traits fit the protocol to a Link.
type Traits struct {
	// Step, if not 0, is how many bytes of a payload arrive before more is asked for.
	Step int
	// Direct says that Post hands a frame over before it returns, and that Pull always works. A
	// message is then stored only once its sender has had to wait, since that takes a second copy.
	Direct bool
	// Taker, if not nil, gives the link's messages to receives that have no Request.
	Taker Taker
}

// A Taker is a link that costs so little to poll that a receive does so itself, as it would a ring.
type Taker interface {
	// TryHold reports whether the link will deliver nothing until the caller's Take.
	// It is called under an Endpoint's lock, and does not wait.
	TryHold() bool
	// Take is [Endpoint.TakeLocked] for the link's next message, without the lock. It delivers any other message as usual.
	Take(to int, want Envelope, into []byte, how Manner) int
}
