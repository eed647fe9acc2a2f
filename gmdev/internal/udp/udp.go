// Package udp is gmdev's socket: it sends and receives packets in batches, and
// blocks only in Wait.
package udp

import (
	"net/netip"
	"time"
)

// wantBuffer is the size asked for each of a socket's buffers. The system may give less.
const wantBuffer = 8 << 20

// maxDatagram holds any datagram, and any run of them that the kernel has joined.
const maxDatagram = 1 << 16

// A Sink takes received packets.
type Sink interface {
	// Input takes one packet, which is valid during the call and may be overwritten.
	Input(from netip.AddrPort, packet []byte)
}

// A Socket is a bound UDP socket. Wake may be called at any time before Close,
// and Wait by one goroutine beside the other methods, which need a lock.
type Socket interface {
	// Packet queues a packet, which the caller fills before its next call.
	Packet(to netip.AddrPort, size int) []byte
	// Flush sends the queued packets. One that the system refuses is lost.
	Flush()
	// Receive gives sink a batch of the packets that wait, and reports whether there were any.
	Receive(sink Sink) bool
	// Wait returns when a packet waits, after Wake, or after the timeout unless
	// that is negative. It may return early.
	Wait(timeout time.Duration)
	// Wake ends the present or the next Wait.
	Wake()

	Port() uint16
	// Buffer returns about how many bytes of packets can wait to be received.
	Buffer() int
	// Refusal returns the system's latest reason for not sending to an address, if it gave one.
	Refusal() error
	Close() error
}
