package xdev

import (
	"errors"
	"fmt"
	"slices"
)

// A FrameKind is a step of the protocol for a message whose payload waits at its sender.
//
//	sender                      receiver
//	RequestToSend         →
//	                      ←     ClearToSend, once a receive has matched or the message is to be stored
//	Data, Data, ...       →
//	                      ←     End, in place of ClearToSend: the payload is not wanted, or was pulled
type FrameKind uint8

// The kinds of frame.
const (
	RequestToSend FrameKind = 1 + iota
	ClearToSend             // the first Size bytes are wanted
	Data                    // Payload is the bytes from Offset on; the link calls Endpoint.Sent as they leave
	End                     // the send ends with Cause
	Cancel                  // withdraw the request to send, if nothing has matched it
	Revoke                  // the envelope's context is revoked; this belongs to no message
	store                   // on a Direct link: the sender has waited long enough
)

// A Frame goes from one rank's Endpoint to another's.
type Frame struct {
	Kind FrameKind
	// MayBuffer marks a request to send whose send need not wait for a receive.
	MayBuffer bool
	// More and Given are those of the Request.
	More, Given bool
	// Alone marks a request to send whose rank waits for it, and sends to no other rank meanwhile.
	Alone    bool
	From, To int
	// ID names the message among its sender's.
	ID     uint64
	Size   int
	Offset int
	Envelope
	// Payload, in a request to send, is the sender's buffer. If the receiving
	// Endpoint gets all of it, a receive that is posted needs no round trip.
	Payload Buffer
	// Address is where that buffer lies in another process, or 0.
	Address uint64
	Cause   error
}

// outcomes are the causes that an End can carry to another process.
var outcomes = []error{nil, ErrCancelled, ErrRevoked, ErrTooManyPending, ErrProcFailed}

// Code returns one byte for a frame's MayBuffer or Cause. It reports false if the frame is not to
// be sent to another process: its cause means that the job is over, which that one learns for itself.
func (f *Frame) Code() (uint8, bool) {
	if f.MayBuffer {
		return 1, true
	}
	code := slices.Index(outcomes, f.Cause)
	return uint8(code), code >= 0
}

// SetCode undoes Code for a frame that has its Kind, and reports whether the byte is valid.
func (f *Frame) SetCode(code uint8) bool {
	if f.Kind == End && int(code) < len(outcomes) {
		f.Cause = outcomes[code]
		return true
	}
	f.MayBuffer = code == 1 && f.Kind == RequestToSend
	return code == 0 || f.MayBuffer
}

var errStrayAnswer = errors.New("an answer that fits no request to send")

// Handle acts on a frame that has come over a link, or returns how it breaks the protocol.
// The device has checked From and To. For Data, it calls [Endpoint.Chunk] instead.
func (e *Endpoint) Handle(over Link, f *Frame) error {
	switch f.Kind {
	case RequestToSend:
		return e.requested(over, f)
	case ClearToSend:
		return e.cleared(f)
	case End:
		return e.ended(f)
	case Cancel:
		e.withdraw(origin{f.From, f.ID})
	case store:
		e.store(origin{f.From, f.ID})
	case Revoke:
		e.revoke(f.Context)
	default:
		return fmt.Errorf("a frame of kind %d", f.Kind)
	}
	return nil
}

// post sends a frame from e. The caller does not hold the lock.
func (e *Endpoint) post(f *Frame) error {
	f.From = e.rank
	return e.process.link(f.To).Post(*f)
}
