package link

import (
	"encoding/binary"
	"errors"

	"github.com/mpjgo/mpj/gmdev/internal/crc"
)

// headerSize is the length of the header that begins every packet.
// docs/gmdev.md gives its layout.
const headerSize = 48

const version = 1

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
	source uint32
	number uint32
	token  uint64
	offset uint64
}

var (
	errMalformed = errors.New("not a packet of this protocol")
	errChecksum  = errors.New("wrong checksum")
)

// seal writes h in front of the payload that packet already holds.
func (h *header) seal(packet []byte) {
	b := packet[:headerSize]
	b[4] = version<<4 | byte(h.kind)
	if h.urgent {
		b[4] |= urgentFlag
	}
	b[5] = h.lane
	for i, run := range &h.ack.runs {
		binary.LittleEndian.PutUint16(b[6+2*i:], run)
	}
	binary.LittleEndian.PutUint32(b[20:], h.ack.largest)
	binary.LittleEndian.PutUint32(b[24:], h.source)
	binary.LittleEndian.PutUint32(b[28:], h.number)
	binary.LittleEndian.PutUint64(b[32:], h.token)
	binary.LittleEndian.PutUint64(b[40:], h.offset)
	binary.LittleEndian.PutUint32(b, crc.Sum(packet[4:]))
}

// parse checks a packet and reads its header into h.
func (h *header) parse(packet []byte) error {
	if len(packet) < headerSize || packet[4]>>4 != version {
		return errMalformed
	}
	b := packet[:headerSize]
	if binary.LittleEndian.Uint32(b) != crc.Sum(packet[4:]) {
		return errChecksum
	}
	h.kind = kind(b[4] & kindMask)
	h.urgent = b[4]&urgentFlag != 0
	h.lane = b[5]
	for i := range h.ack.runs {
		h.ack.runs[i] = binary.LittleEndian.Uint16(b[6+2*i:])
	}
	h.ack.largest = binary.LittleEndian.Uint32(b[20:])
	h.source = binary.LittleEndian.Uint32(b[24:])
	h.number = binary.LittleEndian.Uint32(b[28:])
	h.token = binary.LittleEndian.Uint64(b[32:])
	h.offset = binary.LittleEndian.Uint64(b[40:])
	if h.kind != kindProbe && (h.kind == kindData) != (len(packet) > headerSize) {
		return errMalformed
	}
	return nil
}

// ahead returns how far offset a is past b. Offsets wrap around.
func ahead(a, b uint64) int64 { return int64(a - b) }
