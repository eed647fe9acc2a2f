package fileio

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// A memoryFile is a Storage of a fixed size.
type memoryFile []byte

func (m memoryFile) ReadAt(p []byte, at int64) (int, error)  { return copy(p, m[at:]), nil }
func (m memoryFile) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }

// moveInPieces does both sides' parts of an exchange.
func moveInPieces(t *testing.T, f *File, a Access, d direction) {
	tr, err := f.plan(a, d)
	buf := newStripeBuffer()
	defer buf.release()
	var p piece
	for stripe := tr.nextStripe(0); stripe != noStripe && err == nil; stripe = tr.nextStripe(stripe + 1) {
		data := p.describe(&tr, stripe, stripe+7).Data
		sum := summaryOf(p.description)
		if sum.next != stripe+7 || int(sum.size) != len(data) {
			t.Errorf("a piece of %d bytes in stripe %d has the summary %+v", len(data), stripe, sum)
		}
		if buf.reset(stripe); d == writing {
			p.copyStaged(&tr)
			buf.copyPiece(d, p.description, data)
			err = f.flush(buf)
		} else {
			err = f.load(buf, sum.lo, sum.hi)
			buf.copyPiece(d, p.description, data)
			p.copyStaged(&tr)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestPiecesMoveTheirBytesAndNoOthers(t *testing.T) {
	const size = 4 * stripeSize
	one, _ := datatype.Of[byte]()
	for name, c := range map[string]struct{ offset, count, block, stride int }{
		"one run over three stripes":  {stripeSize - 1, 1, stripeSize + 2, 0},
		"blocks that a boundary cuts": {stripeSize - 103, 40, 7, 10},
		"a stripe that is skipped":    {5, 2, 64, 2 * stripeSize},
		"backwards, and so staged":    {stripeSize + 500, 20, 65, -70},
	} {
		layout, err := datatype.Vector(c.count, c.block, c.stride, one)
		if err != nil {
			t.Fatal(err)
		}
		data, back := make([]byte, c.count*c.block), make([]byte, c.count*c.block)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		file, want := bytes.Repeat([]byte{'.'}, size), bytes.Repeat([]byte{'.'}, size)
		for i := range c.count {
			copy(want[c.offset+i*c.stride:], data[i*c.block:][:c.block])
		}
		f := &File{flag: os.O_RDWR, data: memoryFile(file)}
		moveInPieces(t, f, Access{Offset: int64(c.offset), Memory: xdev.Contiguous(data), Layout: layout}, writing)
		moveInPieces(t, f, Access{Offset: int64(c.offset), Memory: xdev.Contiguous(back), Layout: layout}, reading)
		if !bytes.Equal(file, want) || !bytes.Equal(back, data) {
			t.Errorf("%s: the write is right: %t; the read is: %t", name, bytes.Equal(file, want), bytes.Equal(back, data))
		}
	}
}
