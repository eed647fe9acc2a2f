package fileio

import (
	"encoding/binary"
	"slices"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A piece is a rank's bytes in a stripe of another rank. It travels as two
// messages: a description, to the aggregator, and then the bytes.
type piece struct {
	stripe      int64
	description []byte
	// staged has the bytes if they do not follow each other in the packed data.
	staged   []byte
	requests [2]*core.Request
}

// A summary starts a description. Varints follow: for each segment, its offset in
// the stripe, its block and its count, and its stride unless the count is 1.
type summary struct {
	next   int64 // the next stripe of this aggregator that the sender has bytes in, or noStripe
	lo, hi int64 // the piece's bounds in the file
	size   int64
}

const summarySize = 4 * 8

func (s summary) put(b []byte) {
	for i, word := range [...]int64{s.next, s.lo, s.hi, s.size} {
		binary.LittleEndian.PutUint64(b[8*i:], uint64(word))
	}
}

func summaryOf(description []byte) summary {
	word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(description[8*i:])) }
	return summary{word(0), word(1), word(2), word(3)}
}

// describe makes p the piece of t in a stripe, and returns the buffer for its bytes.
func (p *piece) describe(t *transfer, stripe, next int64) xdev.Buffer {
	start := stripe * stripeSize
	sum, first, inOrder := summary{next: next, lo: noStripe}, 0, true
	b := resized(p.description, summarySize)
	t.clip(start, start+stripeSize, func(s datatype.Segment) {
		if sum.size == 0 {
			first = s.Packed
		}
		inOrder = inOrder && s.Packed == first+int(sum.size) && (s.Count == 1 || s.Step == s.Block)
		sum.lo, sum.hi, sum.size = min(sum.lo, s.At), max(sum.hi, s.End()), sum.size+int64(s.Block*s.Count)
		if s.Stride == int64(s.Block) {
			s.Block, s.Count = s.Block*s.Count, 1
		}
		for _, n := range [...]int{int(s.At - start), s.Block, s.Count} {
			b = binary.AppendUvarint(b, uint64(n))
		}
		if s.Count > 1 {
			b = binary.AppendUvarint(b, uint64(s.Stride))
		}
	})
	sum.put(b)
	p.stripe, p.description, p.staged = stripe, b, p.staged[:0]
	if inOrder {
		return t.memory.Slice(first, int(sum.size))
	}
	p.staged = resized(p.staged, int(sum.size))
	return xdev.Contiguous(p.staged)
}

// copyStaged packs the staged bytes for a write, or unpacks them after a read.
func (p *piece) copyStaged(t *transfer) {
	if rest := p.staged; len(rest) > 0 {
		t.clip(p.stripe*stripeSize, (p.stripe+1)*stripeSize, func(s datatype.Segment) {
			copyBlocks(t.direction, t.memory, s, rest, s.Block)
			rest = rest[s.Block*s.Count:]
		})
	}
}

// copyPiece moves another rank's bytes into or out of buf, as its description says.
func (buf *stripeBuffer) copyPiece(d direction, description, data []byte) {
	rest := description[summarySize:]
	number := func() int {
		n, size := binary.Uvarint(rest)
		rest = rest[size:]
		return int(n)
	}
	for packed := 0; len(rest) > 0; {
		s := datatype.Segment{At: buf.start + int64(number()), Block: number(), Count: number(), Packed: packed}
		if s.Step = s.Block; s.Count > 1 {
			s.Stride = int64(number())
		}
		buf.copy(d, xdev.Contiguous(data), s)
		packed += s.Block * s.Count
	}
}

// resized returns n bytes, in b's memory if it has room.
func resized(b []byte, n int) []byte { return slices.Grow(b[:0], n)[:n] }
