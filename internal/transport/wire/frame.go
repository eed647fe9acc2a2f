package wire

import (
	"encoding/binary"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// Version changes with any change to the frames. Transports refuse a peer that has another.
const Version = 2

// HeaderSize is the size of a frame's header in bytes.
const HeaderSize = 64

// The kinds of frame that are this package's own. The others are xdev's.
const (
	kindEager  xdev.FrameKind = 0x80 + iota // a message; its payload follows
	kindCredit                              // nothing but the credit field
)

type header struct {
	kind     xdev.FrameKind
	code     uint8
	from, to uint32        // ranks in the job
	credit   uint32        // given to the frame's receiver
	id       uint64        // of a request to send, chosen by its sender
	env      xdev.Envelope // in a frame of data, the Context is its offset
	size     uint64
}

var le = binary.LittleEndian

func (h *header) put(b *[HeaderSize]byte) {
	b[0], b[1], b[2], b[3] = byte(h.kind), h.code, 0, 0
	le.PutUint32(b[4:], h.to)
	le.PutUint32(b[8:], h.credit)
	le.PutUint32(b[12:], h.from)
	le.PutUint32(b[16:], uint32(h.env.Source))
	le.PutUint32(b[20:], h.env.Stamp)
	le.PutUint64(b[24:], h.env.Context)
	le.PutUint64(b[32:], uint64(h.env.Tag))
	le.PutUint64(b[40:], uint64(h.env.Type))
	le.PutUint64(b[48:], h.size)
	le.PutUint64(b[56:], h.id)
}

func (h *header) get(b *[HeaderSize]byte) {
	h.kind, h.code = xdev.FrameKind(b[0]), b[1]
	h.to = le.Uint32(b[4:])
	h.credit = le.Uint32(b[8:])
	h.from = le.Uint32(b[12:])
	h.env.Source = int32(le.Uint32(b[16:]))
	h.env.Stamp = le.Uint32(b[20:])
	h.env.Context = le.Uint64(b[24:])
	h.env.Tag = int(le.Uint64(b[32:]))
	h.env.Type = datatype.Type(le.Uint64(b[40:]))
	h.size = le.Uint64(b[48:])
	h.id = le.Uint64(b[56:])
}

// has compares field by field: a wide load of what get has just stored would stall.
func (h *header) has(env *xdev.Envelope) bool {
	return h.env.Tag == env.Tag && h.env.Source == env.Source && h.env.Context == env.Context && h.env.Stamp == env.Stamp && h.env.Type == env.Type
}
