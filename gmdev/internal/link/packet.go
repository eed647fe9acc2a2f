package link

import "encoding/binary"

// A packet is a nonce, a header, a payload and a tag. protocol_doc.go gives the layout.
const (
	nonceSize  = 12
	headerSize = 32
	tagSize    = 16
	// overhead is the size of a packet without a payload.
	overhead = nonceSize + headerSize + tagSize
)

const (
	version   = 2
	plainFlag = 1
)

// A nonce is the part of a packet that is never encrypted. Its bytes are GCM's
// nonce, so a change to any of them makes the tag wrong.
type nonce struct {
	plain    bool   // the packet is authenticated, but not encrypted
	sequence uint64 // counts all packets from source to this receiver; 56 bits last for centuries
	source   uint32
}

func (c nonce) write(packet []byte) {
	first := c.sequence<<8 | version<<4
	if c.plain {
		first |= plainFlag
	}
	binary.LittleEndian.PutUint64(packet, first)
	binary.LittleEndian.PutUint32(packet[8:], c.source)
}

// parseNonce returns false unless packet has this version and at least the least size.
func parseNonce(packet []byte) (nonce, bool) {
	if len(packet) < overhead || packet[0]&^plainFlag != version<<4 {
		return nonce{}, false
	}
	return nonce{
		plain:    packet[0]&plainFlag != 0,
		sequence: binary.LittleEndian.Uint64(packet) >> 8,
		source:   binary.LittleEndian.Uint32(packet[8:]),
	}, true
}

func payloadOf(packet []byte) []byte { return packet[nonceSize+headerSize : len(packet)-tagSize] }

type kind uint8

const (
	kindData     kind = iota // bytes of a lane, from offset
	kindAck                  // the acknowledgement alone
	kindPing                 // asks for an acknowledgement
	kindCredit               // the lane's sender may go on up to offset
	kindBye                  // the node is closing
	kindFarewell             // answers kindBye
	kindProbe                // does address number lane carry a packet this long?
	kindEcho                 // it carried one of offset bytes
)

const (
	kindMask   = 7
	urgentFlag = 8
)

type header struct {
	kind kind
	// urgent asks for the acknowledgement at once. On a probe it asks the
	// peer to check its own route back.
	urgent bool
	lane   uint8
	ack    ack
	number uint32
	offset uint64
}

func (h *header) write(packet []byte) {
	b := packet[nonceSize:][:headerSize]
	b[0] = byte(h.kind)
	if h.urgent {
		b[0] |= urgentFlag
	}
	b[1] = h.lane
	for i, run := range &h.ack.runs {
		binary.LittleEndian.PutUint16(b[2+2*i:], run)
	}
	binary.LittleEndian.PutUint32(b[16:], h.ack.largest)
	binary.LittleEndian.PutUint32(b[20:], h.number)
	binary.LittleEndian.PutUint64(b[24:], h.offset)
}

// parse reads the header of an opened packet into h, and reports whether the packet is well formed.
func (h *header) parse(packet []byte) bool {
	b := packet[nonceSize:][:headerSize]
	h.kind = kind(b[0] & kindMask)
	h.urgent = b[0]&urgentFlag != 0
	h.lane = b[1]
	for i := range h.ack.runs {
		h.ack.runs[i] = binary.LittleEndian.Uint16(b[2+2*i:])
	}
	h.ack.largest = binary.LittleEndian.Uint32(b[16:])
	h.number = binary.LittleEndian.Uint32(b[20:])
	h.offset = binary.LittleEndian.Uint64(b[24:])
	return b[0]&^(kindMask|urgentFlag) == 0 && (h.kind == kindProbe || (h.kind == kindData) == (len(packet) > overhead))
}

// ahead returns how far offset a is past b. Offsets wrap around.
func ahead(a, b uint64) int64 { return int64(a - b) }
