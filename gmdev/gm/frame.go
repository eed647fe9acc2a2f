package gm

import "encoding/binary"

// Each priority of each port has a lane of the link, which carries frames: a
// header, then the message. Verdicts on directed sends have a lane of their
// own, so that they never wait for a buffer.
const verdictLane = 255

func laneOf(port int, priority Priority) uint8 { return uint8(port)<<1 | uint8(priority) }

const (
	frameMessage = iota
	frameDirected
	frameWritten // the oldest directed send of a lane is in place
	frameRefused // or is not
)

const (
	headerSize         = 6
	directedHeaderSize = headerSize + 16
)

type frame struct {
	kind   uint8
	port   uint8 // the sender's; in a verdict, the lane
	length uint32
	region Region
	offset uint64
}

func (f *frame) append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint32(append(b, f.kind, f.port), f.length)
	if f.kind == frameDirected {
		b = binary.LittleEndian.AppendUint64(b, uint64(f.region))
		b = binary.LittleEndian.AppendUint64(b, f.offset)
	}
	return b
}

// frameHeaderSize returns the length of the header of a frame of this kind.
func frameHeaderSize(kind uint8) int {
	if kind == frameDirected {
		return directedHeaderSize
	}
	return headerSize
}

// parseFrame reads a whole header, and reports whether it may come in this lane.
func parseFrame(b []byte, lane uint8) (f frame, ok bool) {
	f = frame{kind: b[0], port: b[1], length: binary.LittleEndian.Uint32(b[2:])}
	switch f.kind {
	case frameDirected:
		f.region, f.offset = Region(binary.LittleEndian.Uint64(b[6:])), binary.LittleEndian.Uint64(b[14:])
		fallthrough
	case frameMessage:
		return f, lane>>1 < Ports && f.port < Ports && f.length <= MaxMessage
	case frameWritten, frameRefused:
		return f, lane == verdictLane && f.length == 0
	}
	return f, false
}
