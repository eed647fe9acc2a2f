package mpi

import "time"

// Stats are what a rank has done since its job began, on all communicators.
//
// The messages include those that collectives, windows and files are made of. A collective
// whose ranks meet in shared memory counts as one message each way, as long as the caller's
// buffers. Direct access to a window's memory is not counted, nor is a collective that an MPI library runs.
type Stats struct {
	// MessagesSent and BytesSent count a message as its send starts.
	MessagesSent, BytesSent int64
	// MessagesReceived and BytesReceived count a message as a receive matches it.
	MessagesReceived, BytesReceived int64
	// Waited is the time for which any of the rank's goroutines has waited in a call, even one that has yet to return.
	// It leaves out the first polls of each wait, which take microseconds, and time inside an MPI library.
	Waited time.Duration
}

// Stats returns this rank's counts. It may be called from any goroutine, also after the job has ended.
func (c *Comm) Stats() Stats {
	n := c.core().Owner().Endpoint.Counts()
	return Stats{
		MessagesSent: n.Sent.Messages, BytesSent: n.Sent.Bytes,
		MessagesReceived: n.Received.Messages, BytesReceived: n.Received.Bytes, Waited: n.Waited,
	}
}
