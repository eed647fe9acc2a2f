// Package xdev is the interface between the MPI layer and the devices that move
// its messages. Programs use package mpi; this one is for writing a device.
//
// Each rank has an [Endpoint], which holds the one matching engine: a queue of
// posted receives and a queue of unexpected messages. Receiving involves no
// device. Sending goes through a [Device], which carries the message to the
// destination's process and hands it to that rank's Endpoint.
//
// # What a device calls
//
// An [Opener] gets a [Process], which has the [Job], the [Budget] and the local
// endpoints. At the destination, a device hands a whole message to
// [Endpoint.Deliver]. For one whose payload is still to come, it tries
// [Endpoint.Claim], and else gives a [Message] to [Endpoint.Arrive], which
// [Endpoint.Withdraw] undoes. It ends a receive with [Request.Fill], or with
// [Request.Accept] and then [Request.Finish]. Being a [Carrier] is optional.
//
// The rest is how the MPI layer sends, receives, waits and meets other ranks.
//
// Package devtest holds the tests that every device must pass.
package xdev

// An Opener starts a device for the ranks of one process.
type Opener func(*Process) (Device, error)

// A Device carries messages from the ranks of one process. Every method may be
// called from many goroutines at once, and none waits for another rank to make
// a call. Ranks are numbered as in the job.
//
// Order: if one TrySend or Send returns before another begins, with the same
// source and destination, their envelopes reach the Endpoint in that order.
//
// Progress: a started send finishes even if neither rank calls the device again.
// Its receive may finish only when that rank polls or parks.
//
// Failure: a device that cannot go on calls [Process.Fail]. This module's devices
// do not for a lost peer: they report it to the runtime, which decides for the whole
// job. Once [Process.Failed] is closed, a device finishes every request that it
// holds, promptly but only after it has stopped using the request's buffer.
type Device interface {
	// TrySend takes a copy of a standard-mode message, if that is cheap, and
	// reports whether it did. If more is set, the caller may send again at once,
	// and the device may hold the message for some microseconds to combine them.
	TrySend(to int, env Envelope, data []byte, more bool) bool

	// Send starts r. The device owns r's buffer until it calls [Request.Finish],
	// and a synchronous send must not finish before a receive has matched it.
	Send(r *Request)

	// Cancel finishes the send r with ErrCancelled, if no receive has matched it
	// and none will. Otherwise r goes on. r may have finished already.
	Cancel(r *Request)

	// Poll makes what progress it can for a rank, and reports whether it made
	// any. With remote false, only work in the heap or in shared memory is wanted.
	Poll(rank int, remote bool) bool

	// Park says that a goroutine of rank will not poll until its Unpark, so the
	// device must hand that rank's messages over unasked and without delay.
	Park(rank int, remote bool)
	Unpark(rank int, remote bool)

	// Close frees everything. It is called once, after the process has failed or
	// every rank of the job has returned.
	Close() error
}
