package xdev

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
)

// A ring carries frames from one Writer to one Reader, in the heap or in shared memory. It
// has a header, a circle of slots, and two circles of data. Every frame takes a slot, and
// one whose payload does not fit there takes the next bytes of a circle too, or a buffer of a [Pool].
//
// The reader polls the next slot, and the writer publishes a frame by storing that slot's
// first word, so a small message moves one cache line. A lock guards each end, and neither
// needs an atomic instruction. Nothing that is read from the ring is trusted.
type ring struct {
	slots    *[ringSlots]Slot
	header   *ringHeader
	circles  [circles]circle
	pool     *Pool
	maxShort int // the largest payload in shortData
	maxFrame int // and in longData
	longest  int // the largest of all
}

const (
	ringSlots  = 128
	lineSize   = 64
	inlineSize = 88
	// MaxFrame is the largest payload in the circles of any ring. The reader copies one out while the writer copies the next in.
	MaxFrame = 8 << 10
	// maxPacked is the longest message with a layout that a wait expects in a ring.
	maxPacked = 2 << 10
	// MinRing is the least memory for a ring.
	MinRing = 30 << 10
)

// Payloads go round all of their circle. Short ones have a small circle of their
// own, so that a rank which sends them to many peers stays within its cache.
const (
	shortData = iota
	longData
	circles

	minShortData, shortDataPerRank = 8 << 10, 256 << 10
)

// A ringHeader's groups are 128 bytes apart, as processors fetch lines in pairs.
type ringHeader struct {
	// The reader stores these now and then, and the writer loads them when it seems to have run out.
	slotsRead, repaid atomic.Uint64
	dataRead          [circles]atomic.Uint64
	_                 [96]byte

	watched   atomic.Uint32 // 1 while the reader polls the ring; see Watchlist
	wantsRoom atomic.Bool   // the writer has a backlog, so the reader is to wake it
	_         [120]byte
}

// A Slot is a frame's two cache lines, of which the shortest payloads need only the first. It has one layout on every architecture.
type Slot struct {
	word          atomic.Uint64 // a Word
	context, elem uint64
	tag           int64
	source        int32
	stamp         uint32
	inline        [inlineSize]byte
}

func (s *Slot) setEnvelope(env *Envelope) {
	s.context, s.elem, s.tag, s.source, s.stamp = env.Context, uint64(env.Type), int64(env.Tag), env.Source, env.Stamp
}

// Envelope sets env to the frame's.
func (s *Slot) Envelope(env *Envelope) {
	env.Context, env.Type, env.Tag, env.Source, env.Stamp = s.context, datatype.Type(s.elem), int(s.tag), s.source, s.stamp
}

// A Word is, from the top: 16 bits of lap, 24 of destination rank, 4 of kind, and 20 of payload
// size. Laps count from 1, so that a new ring is empty.
type Word uint64

// Plain is the kind of a whole message that one Endpoint has written for another, with no
// destination. The kinds from 1 to 12 are the device's.
const Plain = 0

func (w Word) lap() uint16 { return uint16(w >> 48) }

// To returns the destination.
func (w Word) To() int { return int(w >> 24 & (MaxRanks - 1)) }

// Kind returns the kind.
func (w Word) Kind() uint8 { return uint8(w >> kindShift & 15) }

// Size returns the size of the payload.
func (w Word) Size() int { return int(w & (1<<20 - 1)) }

// lapWord returns the word of an empty Plain frame at a position.
func lapWord(position uint64) uint64 { return (position/ringSlots + 1) << 48 }

// ErrDamaged says that a ring holds what its other end cannot have written.
var ErrDamaged = errors.New("the memory shared with it is damaged")

// A RingSetup is what both ends of a ring agree on.
type RingSetup struct {
	// Memory starts at a cache line, is zeroed, and has at least MinRing bytes.
	Memory []byte
	// Peers is how many such rings a rank may use.
	Peers int
	// EagerLimit is the job's.
	EagerLimit int
	// Budget, in the heap, pays for the messages that have to be stored. In shared
	// memory it is nil, and the reader has set Allowance aside for them.
	Budget    *Budget
	Allowance int
	// Pool is the writer's, or nil.
	Pool *Pool
}

func (s *RingSetup) ring() ring {
	rest := s.Memory[unsafe.Sizeof(ringHeader{}):]
	data := rest[ringSlots*unsafe.Sizeof(Slot{}):]
	short := min(len(data)/3, max(minShortData, shortDataPerRank/s.Peers)) &^ (lineSize - 1)
	r := ring{
		header: &raw.Slice[ringHeader](s.Memory)[0], slots: (*[ringSlots]Slot)(raw.Slice[Slot](rest)), pool: s.Pool,
		circles: [...]circle{shortData: {data: data[:short], below: short}, longData: {data: data[short:], below: len(data) - short}},
	}
	quarter := func(data []byte) int { return len(data) / 4 &^ (lineSize - 1) }
	r.maxShort, r.maxFrame = min(MaxFrame/2, quarter(data[:short])), min(MaxFrame, quarter(data[short:]))
	if r.longest = r.maxFrame; s.Pool != nil {
		r.longest = MaxPooled
	}
	return r
}

// MaxFrame returns the largest payload for which this ring has room of its own.
func (r *ring) MaxFrame() int { return r.maxFrame }

// A circle is one end's place in a circle of data. Both ends move theirs by the same rule.
type circle struct {
	data  []byte
	below int    // the bytes in front of the last payload
	total uint64 // those passed so far
	read  uint64 // at the writer: the reader's total, when last loaded
}

func (r *ring) circle(size int) *circle {
	if size > r.maxShort {
		return &r.circles[longData]
	}
	return &r.circles[shortData]
}

func wholeLines(size int) int { return (size + lineSize - 1) &^ (lineSize - 1) }

// take returns the place of the next payload. One that would wrap starts the circle again. Each lies
// below the one before, so that what the reader's processor fetches past its end is not the writer's next.
func (c *circle) take(size int) []byte {
	room := wholeLines(size)
	if c.below < room {
		c.total, c.below = c.total+uint64(c.below), len(c.data)
	}
	c.total, c.below = c.total+uint64(room), c.below-room
	return c.data[c.below:][:size]
}

// hasRoom reports whether the reader has left the place of the next payload.
func (c *circle) hasRoom(size int) bool {
	room := wholeLines(size)
	if c.below < room {
		room += c.below
	}
	return c.total+uint64(room)-c.read <= uint64(len(c.data))
}
