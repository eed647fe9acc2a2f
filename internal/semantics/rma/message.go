package rma

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// Requests go to the target's server. Replies are ordinary messages, whose
// receive is posted before the request leaves, so neither is ever stored.
const (
	requestContext = xdev.ServedContext
	replyContext   = xdev.ServedContext + 1
)

// A verb is what a request asks for. Numbers in payloads are little-endian.
type verb uint8

const (
	verbPut     verb = 1 + iota // the payload is the data
	verbGet                     // the payload is the size, in 8 bytes
	verbAtomic                  // a is the operation and b the width; the payload is Value and Compare
	verbUpdate                  // a is the operation and b the kind; the payload is a batch (update.go)
	verbRecords                 // the payload is any number of records (bundle.go); a reply says how all requests without one went
	verbLock                    // the offset names the lock; a is its mode, and b is 1 to try only
	verbUnlock                  // its reply says that too
	verbWake                    // the origin has written to shared memory; the payload is the size, in 8 bytes
)

// A header is a request, but for its payload. It travels as the envelope.
type header struct {
	verb   verb
	a, b   uint8 // each verb says what they hold
	more   bool  // the origin is not waiting, so the reply may be held to join others
	offset int
	reply  int // the tag of the reply, or 0 for none
	origin int
}

var le = binary.LittleEndian

func (h header) envelope(w *Window) xdev.Envelope {
	stamp := uint32(h.verb) | uint32(h.a)<<8 | uint32(h.b)<<16
	if h.more {
		stamp |= 1 << 24
	}
	return xdev.Envelope{
		Context: w.context + requestContext, Source: int32(w.rank), Tag: h.offset, Type: datatype.Type(h.reply), Stamp: stamp,
	}
}

func headerOf(env *xdev.Envelope) header {
	return header{
		verb: verb(env.Stamp), a: uint8(env.Stamp >> 8), b: uint8(env.Stamp >> 16), more: env.Stamp>>24 != 0,
		offset: env.Tag, reply: int(env.Type), origin: int(env.Source),
	}
}

// An outcome is how a request went. It is its reply's stamp.
type outcome uint32

const (
	served outcome = iota
	outOfRange
	malformed
	noMemory
	lockBusy
	lockNotHeld
	damaged
)

var errBusy = errors.New("the lock is held")

func (o outcome) err(target int) error {
	switch o {
	case served:
		return nil
	case outOfRange:
		return fmt.Errorf("%w: rank %d refused an access outside its memory", ErrRange, target)
	case noMemory:
		return fmt.Errorf("%w: rank %d could not hold an operation's data", ErrNoMem, target)
	case damaged:
		return errDamaged
	case lockBusy:
		return errBusy
	case lockNotHeld:
		return fmt.Errorf("%w: the caller does not hold the lock", ErrSync)
	}
	return fmt.Errorf("rank %d did not understand a one-sided request: run the same build everywhere", target)
}
