package ipcdev

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

// An area of shared memory carries frames from one process to another. It holds
// a copyHeader, and then one of xdev's rings.

// A copyHeader is the state of single copies. Its groups are 128 bytes apart, as processors fetch lines in pairs.
type copyHeader struct {
	closed atomic.Uint32 // the writer has ended its requests: its buffers must not be used
	_      [124]byte

	copying atomic.Uint32 // the writer may be copying into the reader's buffer
	_       [4]byte
	source  shm.Source // what it copies
	_       [104]byte

	unclaimed atomic.Uint64 // the pieces of a single copy to the reader; see span
	_         [120]byte
}

// The kinds of frame that are this package's own. The lower ones are xdev's. The payload of
// those is a control, or in a Data frame the bytes, which its envelope then describes.
const (
	kindMessage = 8 + iota // a whole message
	kindBegin              // an eager message that follows in chunks
	kindChunk              // the next of those
	kindShare              // the receiver has begun a single copy, and asks the sender to take part
	kindWrote              // the sender has done its part
)

// A control is the payload of the frames that carry no bytes of a message. A small message follows that of its request to send.
type control struct {
	id, size uint64
	address  uint64 // of a buffer in the frame's sender, or 0
	code     uint32 // its meaning depends on the kind
	from     uint32
	checksum uint64
}

const controlSize = int(unsafe.Sizeof(control{}))

// sum guards against damage, so that a stray store cannot send a copy to a wild address.
func (c *control) sum() (sum uint64) {
	for _, word := range [...]uint64{c.id, c.size, c.address, uint64(c.code)<<32 | uint64(c.from)} {
		sum = bits.RotateLeft64((sum+word+1)*0x9e3779b97f4a7c15, 29)
	}
	return sum
}

// isUrgent reports whether a frame's sender may wait for what its receiver does with it. Any other can lie in the ring until its rank polls or parks.
func isUrgent(kind uint8, env *xdev.Envelope) bool {
	return kind != kindMessage && kind != kindBegin && kind != kindChunk || env.Context%xdev.ContextsPerGroup == xdev.ServedContext
}
