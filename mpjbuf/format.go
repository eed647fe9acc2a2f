package mpjbuf

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/mpjgo/mpj/internal/data/datatype"
)

// The format of a Buffer, as format_doc.go describes it.
const (
	formatMagic   = "MPJB"
	formatVersion = 1
	byteOrderMark = 0x01020304

	// Offsets in the buffer's header.
	versionAt  = 4
	checksumAt = 8
	orderAt    = 12 // the checksum covers everything from here on
	staticAt   = 16
	dynamicAt  = 24
	headerSize = 32

	sectionHeaderSize = 16
	sectionAlign      = 8
)

var (
	le = binary.LittleEndian
	// The table takes long enough to make that a program without Buffers should not wait for it.
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
)

func checksum(buf []byte) uint32 { return crc32.Checksum(buf[orderAt:], castagnoli()) }

// seal writes the header of buf, whose dynamic part begins at an offset.
func seal(buf []byte, dynamic int) {
	copy(buf, formatMagic)
	le.PutUint32(buf[versionAt:], formatVersion)
	binary.NativeEndian.PutUint32(buf[orderAt:], byteOrderMark)
	le.PutUint64(buf[staticAt:], uint64(dynamic-headerSize))
	le.PutUint64(buf[dynamicAt:], uint64(len(buf)-dynamic))
	le.PutUint32(buf[checksumAt:], checksum(buf))
}

// verify checks all of buf, and returns the offset of its dynamic part.
func verify(buf []byte) (dynamic int, err error) {
	if len(buf) < headerSize || string(buf[:versionAt]) != formatMagic {
		return 0, fmt.Errorf("%w: the %d bytes do not begin with the header of an mpjbuf.Buffer", ErrCorrupt, len(buf))
	}
	body, static := uint64(len(buf)-headerSize), le.Uint64(buf[staticAt:])
	switch version := le.Uint32(buf[versionAt:]); {
	case version != formatVersion:
		return 0, fmt.Errorf("%w: it has format version %d, and this program reads version %d", ErrCorrupt, version, formatVersion)
	case binary.NativeEndian.Uint32(buf[orderAt:]) != byteOrderMark:
		return 0, fmt.Errorf("%w: it does not have this host's byte order", ErrCorrupt)
	case static > body || le.Uint64(buf[dynamicAt:]) != body-static:
		return 0, fmt.Errorf("%w: it has %d bytes, which is not the length in its header", ErrCorrupt, len(buf))
	case le.Uint32(buf[checksumAt:]) != checksum(buf):
		return 0, fmt.Errorf("%w: its checksum is wrong", ErrCorrupt)
	}
	dynamic = headerSize + int(static)
	for at, end := headerSize, dynamic; at < len(buf); {
		if at == end {
			end = len(buf)
		}
		s, ok := parseSection(buf[at:end])
		if !ok || (s.elem == datatype.ValueType) != (at >= dynamic) {
			return 0, fmt.Errorf("%w: the section at byte %d has an impossible type or count", ErrCorrupt, at)
		}
		at += sectionSize(len(s.data))
	}
	return dynamic, nil
}

// A section is a run of elements of one type.
type section struct {
	elem Type
	data []byte
}

func (s section) count() int { return len(s.data) / s.elem.Size() }

// sectionSize returns the room that a section with n bytes of data takes.
func sectionSize(n int) int { return sectionHeaderSize + (n+sectionAlign-1)&^(sectionAlign-1) }

// putSection writes a section's header and padding to room, which has
// sectionSize(n) bytes, and returns the place for its data.
func putSection(room []byte, elem Type, n int) []byte {
	le.PutUint64(room, uint64(elem))
	le.PutUint64(room[8:], uint64(n/elem.Size()))
	clear(room[sectionHeaderSize+n:])
	return room[sectionHeaderSize:][:n]
}

// parseSection returns the section that buf begins with, if it holds all of it.
func parseSection(buf []byte) (section, bool) {
	if len(buf) < sectionHeaderSize {
		return section{}, false
	}
	elem, count := Type(le.Uint64(buf)), le.Uint64(buf[8:])
	room := (len(buf) - sectionHeaderSize) &^ (sectionAlign - 1)
	if elem.Size() <= 0 || count > uint64(room/elem.Size()) {
		return section{}, false
	}
	return section{elem, buf[sectionHeaderSize:][:int(count)*elem.Size()]}, true
}
