package ipcdev

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/transport/shm"
	"github.com/mpjgo/mpj/xdev"
)

// A ring carries frames from one process to another. Its area of shared memory
// holds a header, a circle of slots, and two circles of data. Every frame takes a
// slot, and one whose payload does not fit there takes the next bytes of a circle too.
//
// The reader polls the next slot, and the writer publishes a frame by storing
// that slot's first word, so a small message moves one cache line. Every word
// that both sides use at once is atomic, and Go's atomics are sequentially
// consistent on every architecture; nothing relies on the order of plain stores.
type ring struct {
	slots    []slot // a power of two of them
	lapShift uint
	header   *ringHeader
	data     [circles][]byte
	maxShort int // the largest payload in shortData
	maxFrame int // the largest of all
	area     *shm.Mapping
}

// Payloads go round all of their circle. Short ones have a small circle of their
// own, so that a process which sends them to many peers stays within its cache.
const (
	shortData = iota
	longData
	circles

	minShortData, shortDataPerProcess = 8 << 10, 256 << 10
)

// A ringHeader's groups are 128 bytes apart, as processors fetch lines in pairs.
type ringHeader struct {
	// The reader stores these now and then, and the writer loads them when it seems to have run out.
	slotsRead, repaid atomic.Uint64
	dataRead          [circles]atomic.Uint64
	_                 [96]byte

	wantsRoom atomic.Bool   // the writer has a backlog, so the reader is to wake it
	closed    atomic.Uint32 // the writer has ended its requests: its buffers must not be used
	_         [120]byte

	copying atomic.Uint32 // the writer may be copying into the reader's buffer
	_       [4]byte
	source  shm.Source // what it copies
	_       [104]byte

	unclaimed atomic.Uint64 // the pieces of a single copy to the reader; see span
	_         [120]byte
}

// A slot has the first 24 bytes of a payload in the line that the reader polls.
type slot struct {
	word   atomic.Uint64 // a frameWord
	env    envelope
	inline [inlineSize]byte
}

// An envelope is an xdev.Envelope that has one layout on every architecture.
type envelope struct {
	context, elem uint64
	tag           int64
	source        int32
	stamp         uint32
}

const (
	inlineSize = 88
	lineSize   = 64
	minSlots   = 64
	// firstLinePayload is how much of a payload is in the line that the reader polls.
	firstLinePayload = inlineSize - lineSize
	// chunkSize is the largest payload of a frame. The reader copies one out while the writer copies the next in.
	chunkSize = 8 << 10
)

type kind uint8

const (
	kindMessage  kind = 1 + iota // a whole message
	kindBegin                    // an eager message that follows in chunks
	kindChunk                    // the next of those
	kindRTS                      // request to send: a message whose payload waits at the sender; a small one also follows the control
	kindCTS                      // clear to send: its payload is wanted through the ring
	kindData                     // the next chunk of that; the envelope's context is the id
	kindShare                    // the receiver has begun a single copy, and asks the sender to take part
	kindWrote                    // the sender has done its part
	kindFinished                 // a rendezvous is over; the code says how
	kindCancel                   // withdraw a request to send, if nothing has matched it
)

// A frameWord is, from the top: 16 bits of lap, 4 of kind, moreFollows, 19 of payload size,
// and 24 of destination rank. Laps count from 1, so that a new ring is empty.
type frameWord uint64

// moreFollows marks a message of a burst.
const moreFollows = 1 << 43

func (w frameWord) lap() uint16 { return uint16(w >> 48) }
func (w frameWord) kind() kind  { return kind(w >> 44 & 15) }
func (w frameWord) size() int   { return int(w >> 24 & (1<<19 - 1)) }
func (w frameWord) to() int     { return int(w & (xdev.MaxRanks - 1)) }

// A control is the payload of the frames that carry no bytes of a message.
type control struct {
	id, size uint64
	address  uint64 // of a buffer in the frame's sender, or 0
	code     uint64 // its meaning depends on the kind
	checksum uint64
}

const controlSize = int(unsafe.Sizeof(control{}))

// sum guards against damage, so that a stray store cannot send a copy to a wild address.
func (c *control) sum() (sum uint64) {
	for _, word := range [...]uint64{c.id, c.size, c.address, c.code} {
		sum = bits.RotateLeft64((sum+word+1)*0x9e3779b97f4a7c15, 29)
	}
	return sum
}

var errDamaged = errors.New("the memory shared with it is damaged")

// newRing lays out an area on a host that has the given number of processes.
func newRing(area *shm.Mapping, processes int) ring {
	memory := area.Bytes()
	slots, rest := max(minSlots, len(memory)>>10), memory[unsafe.Sizeof(ringHeader{}):]
	data := rest[slots*int(unsafe.Sizeof(slot{})):]
	short := min(len(memory)/4, max(minShortData, shortDataPerProcess/processes)) &^ (lineSize - 1)
	r := ring{
		area: area, header: &raw.Slice[ringHeader](memory)[0], slots: raw.Slice[slot](rest)[:slots],
		lapShift: uint(bits.TrailingZeros(uint(slots))), data: [...][]byte{shortData: data[:short], longData: data[short:]},
	}
	quarter := func(data []byte) int { return len(data) / 4 &^ (lineSize - 1) }
	r.maxShort, r.maxFrame = min(chunkSize/2, quarter(r.data[shortData])), min(chunkSize, quarter(r.data[longData]))
	return r
}

// slot visits each run of 32 slots out of order. Otherwise the reader's processor would
// fetch the next ones, and so take them from the writer.
func (r *ring) slot(position uint64) *slot {
	scattered := position&^31 | uint64(bits.Reverse8(uint8(position))>>3)
	return &r.slots[scattered&uint64(len(r.slots)-1)]
}

// lap returns what the slot at position says until the frame for that position is in it.
func (r *ring) lap(position uint64) uint16 { return uint16(position >> (r.lapShift & 63)) }

// A cursor is a place in one circle of data. Both sides move theirs by the same rule.
type cursor struct {
	total  uint64 // bytes so far
	offset int
}

// place returns where a payload that does not fit its slot goes, which circle that is in, and
// that circle's cursor after it. A payload that would wrap starts the circle again. Each lies
// below the one before, so that what the reader's processor fetches past its end is not the writer's next.
func (r *ring) place(cursors *[circles]cursor, size int) (payload []byte, circle int, next cursor) {
	if size > r.maxShort {
		circle = longData
	}
	c, data, room := cursors[circle], r.data[circle], (size+lineSize-1)&^(lineSize-1)
	if c.offset+room > len(data) {
		c = cursor{c.total + uint64(len(data)-c.offset), 0}
	}
	return data[len(data)-c.offset-room:][:size], circle, cursor{c.total + uint64(room), c.offset + room}
}

// A writer is the sending end of a ring. link.mu guards it.
type writer struct {
	ring
	position uint64 // frames so far
	cursors  [circles]cursor
	spent    uint64 // the cost of the eager messages so far

	// These are the header's, when last loaded.
	slotsRead, repaid uint64
	dataRead          [circles]uint64
	damaged           bool
}

// refresh loads the reader's progress, which can neither go back nor pass the writer's.
func (w *writer) refresh() {
	load := func(known *uint64, shared *atomic.Uint64, limit uint64) {
		if now := shared.Load(); now < *known || now > limit {
			w.damaged = true
		} else {
			*known = now
		}
	}
	load(&w.slotsRead, &w.header.slotsRead, w.position)
	load(&w.repaid, &w.header.repaid, w.spent)
	for circle := range circles {
		load(&w.dataRead[circle], &w.header.dataRead[circle], w.cursors[circle].total)
	}
}

// affords reports whether the reader's window has room for a message of the given cost.
func (w *writer) affords(cost, window int) bool {
	if w.spent-w.repaid+uint64(cost) > uint64(window) {
		w.refresh()
	}
	return w.spent-w.repaid+uint64(cost) <= uint64(window)
}

func (w *writer) hasSlot() bool { return w.position-w.slotsRead < uint64(len(w.slots)) }

func (w *writer) hasData(circle int, end cursor) bool {
	return end.total-w.dataRead[circle] <= uint64(len(w.data[circle]))
}

// reserve returns the slot and the room for a payload, or nil if the ring is
// full. The caller fills them and calls publish.
func (w *writer) reserve(size int) (*slot, []byte) {
	if !w.hasSlot() {
		if w.refresh(); !w.hasSlot() {
			return nil, nil
		}
	}
	s := w.slot(w.position)
	if size <= inlineSize {
		return s, s.inline[:size]
	}
	payload, circle, end := w.place(&w.cursors, size)
	if !w.hasData(circle, end) {
		if w.refresh(); !w.hasData(circle, end) {
			return nil, nil
		}
	}
	w.cursors[circle] = end
	return s, payload
}

func (w *writer) publish(s *slot, k kind, to, size int) { w.publishWith(s, k, to, size, 0) }

func (w *writer) publishWith(s *slot, k kind, to, size int, flags uint64) {
	s.word.Store(uint64(w.lap(w.position)+1)<<48 | uint64(k)<<44 | flags | uint64(size)<<24 | uint64(to))
	w.position++
}

// prefetch asks for the lines that the next payload takes if it has the given size.
// That leaves out the one that the reader is polling.
func (w *writer) prefetch(size int) {
	if size > inlineSize {
		payload, _, _ := w.place(&w.cursors, size)
		raw.PrefetchAllToWrite(payload)
	} else if size > firstLinePayload {
		raw.PrefetchToWrite(unsafe.Pointer(&w.slot(w.position).inline[firstLinePayload]))
	}
}

// A reader is the receiving end of a ring.
type reader struct {
	// state is twice the number of frames consumed, plus 1 while a goroutine holds
	// the read lock. That lock is only ever tried. It guards the fields after ring.
	state atomic.Uint64
	ring
	cursors [circles]cursor
	repaid  uint64 // the cost of the eager messages that were never stored

	// These are the header's.
	slotsTold, repaidTold uint64
	dataTold              [circles]uint64
}

// waiting reports whether the slot at position has changed since the last lap.
func (r *reader) waiting(position uint64) bool {
	return frameWord(r.slot(position).word.Load()).lap() != r.lap(position)
}

// payload returns the payload of a frame whose size has been checked, and where
// the cursor of its circle goes once the frame is consumed.
func (r *reader) payload(s *slot, size int) (payload []byte, circle int, next cursor) {
	if size <= inlineSize {
		return s.inline[:size], shortData, r.cursors[shortData]
	}
	return r.place(&r.cursors, size)
}

// report tells the writer of the reader's progress, once that is a quarter of the slots, of
// the window, or of the circle just read. No frame needs more than half a circle,
// so a writer that has run out is always told. It returns whether that one waits.
func (r *reader) report(position, repaid uint64, window, circle int) (wake bool) {
	if position-r.slotsTold < uint64(len(r.slots)/4) && repaid-r.repaidTold <= uint64(window/4) &&
		r.cursors[circle].total-r.dataTold[circle] < uint64(len(r.data[circle])/4) {
		return false
	}
	r.slotsTold, r.repaidTold, r.dataTold[circle] = position, repaid, r.cursors[circle].total
	r.header.repaid.Store(repaid)
	r.header.dataRead[circle].Store(r.dataTold[circle])
	r.header.slotsRead.Store(position)
	return r.header.wantsRoom.Load()
}
