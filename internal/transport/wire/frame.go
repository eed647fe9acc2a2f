package wire

import (
	"encoding/binary"

	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Version changes with any change to the frames. Transports refuse a peer that has another.
const Version = 1

// HeaderSize is the size of a frame's header in bytes.
const HeaderSize = 56

type kind uint8

const (
	kindEager  kind = 1 + iota // a message; its payload follows
	kindRTS                    // request to send: a message whose payload waits at the sender
	kindCTS                    // clear to send: that payload is wanted
	kindData                   // the next chunk of a payload follows
	kindEnd                    // a rendezvous ends without its payload; the code says how
	kindCancel                 // withdraw a request to send, if nothing has matched it
	kindCredit                 // nothing but the credit field
)

// The code of a request to send that would have been eager, had there been credit.
const codeWantsCredit = 1

// outcomes gives the result of a send for each code of kindEnd.
var outcomes = []error{nil, xdev.ErrCancelled, xdev.ErrRevoked, xdev.ErrTooManyPending, xdev.ErrProcFailed}

type header struct {
	kind   kind
	code   uint8
	to     uint32 // the destination's rank in the job
	credit uint32 // given to the frame's receiver
	id     uint32 // of a rendezvous, chosen by its sender
	env    xdev.Envelope
	size   uint64
}

var le = binary.LittleEndian

func (h *header) put(b *[HeaderSize]byte) {
	b[0], b[1], b[2], b[3] = byte(h.kind), h.code, 0, 0
	le.PutUint32(b[4:], h.to)
	le.PutUint32(b[8:], h.credit)
	le.PutUint32(b[12:], h.id)
	le.PutUint32(b[16:], uint32(h.env.Source))
	le.PutUint32(b[20:], h.env.Stamp)
	le.PutUint64(b[24:], h.env.Context)
	le.PutUint64(b[32:], uint64(h.env.Tag))
	le.PutUint64(b[40:], uint64(h.env.Type))
	le.PutUint64(b[48:], h.size)
}

func (h *header) get(b *[HeaderSize]byte) {
	h.kind, h.code = kind(b[0]), b[1]
	h.to = le.Uint32(b[4:])
	h.credit = le.Uint32(b[8:])
	h.id = le.Uint32(b[12:])
	h.env.Source = int32(le.Uint32(b[16:]))
	h.env.Stamp = le.Uint32(b[20:])
	h.env.Context = le.Uint64(b[24:])
	h.env.Tag = int(le.Uint64(b[32:]))
	h.env.Type = mpjbuf.Type(le.Uint64(b[40:]))
	h.size = le.Uint64(b[48:])
}
