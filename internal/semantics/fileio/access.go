package fileio

import (
	"cmp"
	"fmt"
	"io"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// An Access is one rank's arguments to a read or a write.
type Access struct {
	Offset int64
	Memory xdev.Buffer
	// Layout places the bytes of Memory in the file, from Offset on. Without it, they follow each other.
	Layout *datatype.Layout
	Err    error // what package mpi found wrong with the arguments
}

type direction bool

const (
	reading direction = false
	writing direction = true
)

// maxOffset leaves room to add any layout's reach, and to round up to a stripe.
const maxOffset = 1 << 62

// A transfer is the bytes that a rank moves between its memory and the file.
type transfer struct {
	direction
	memory xdev.Buffer
	place  *datatype.FileMap // nil if there are none
	lo, hi int64             // nothing outside these offsets is moved
}

// plan checks an access. If that fails, the transfer is empty.
func (f *File) plan(a Access, d direction) (transfer, error) {
	t := transfer{direction: d, memory: a.Memory}
	if err := cmp.Or(a.Err, f.allows(d)); err != nil {
		return t, err
	}
	if a.Offset < 0 || a.Offset > maxOffset {
		return t, fmt.Errorf("%w: the offset is %d; it must be from 0 to 2^62", core.ErrArg, a.Offset)
	}
	if a.Memory.Len == 0 {
		return t, nil
	}
	place := datatype.RunMap(a.Memory.Len)
	if a.Layout != nil {
		place = datatype.FileMapOf(a.Layout)
	}
	place = place.Shift(a.Offset, 0)
	lo, hi := place.Bounds()
	if lo < 0 {
		return t, fmt.Errorf("%w: at offset %d, the datatype of FileAs starts %d bytes before the file", core.ErrArg, a.Offset, -lo)
	}
	t.place, t.lo, t.hi = place, lo, hi
	return t, nil
}

// endAt cuts a read off at the file's size. It returns how many packed bytes come
// before the first that the file lacks.
func (t *transfer) endAt(size int64) int {
	n := t.memory.Len
	t.clip(size, t.hi, func(s datatype.Segment) { n = min(n, s.Packed, s.Packed+(s.Count-1)*s.Step) })
	t.hi = min(t.hi, size)
	return n
}

// clip visits t's bytes from lo up to hi in the file.
func (t *transfer) clip(lo, hi int64, visit func(datatype.Segment)) {
	if t.place != nil {
		t.place.Clip(max(lo, t.lo), min(hi, t.hi), visit)
	}
}

// nextStripe returns the first stripe from the given one on that has bytes of t, or noStripe.
func (t *transfer) nextStripe(from int64) int64 {
	if lo := max(from*stripeSize, t.lo); lo < t.hi {
		if at := t.place.Next(lo, (from+1)*stripeSize); at < t.hi {
			return at / stripeSize
		}
	}
	return noStripe
}

// ReadAt reads alone. It returns the bytes read, and a bare io.EOF if those are too few.
func (f *File) ReadAt(a Access) (int, error) {
	if err := f.usable(); err != nil {
		return 0, f.fail("ReadAt", err)
	}
	t, err := f.plan(a, reading)
	size, sizeErr := f.localSize()
	n := t.endAt(size)
	if err = cmp.Or(err, sizeErr); err == nil {
		err = f.coherently(reading, func() error { return f.moveAlone(t) })
	}
	switch {
	case err != nil:
		return 0, f.fail("ReadAt", f.withPath(err))
	case n < a.Memory.Len:
		return n, io.EOF
	}
	return n, nil
}

// WriteAt writes alone.
func (f *File) WriteAt(a Access) error {
	if err := f.usable(); err != nil {
		return f.fail("WriteAt", err)
	}
	t, err := f.plan(a, writing)
	if err == nil {
		unlock := f.lockPages(t)
		err = f.coherently(writing, func() error { return f.moveAlone(t) })
		unlock()
	}
	return f.fail("WriteAt", f.withPath(err))
}

// ReadAtAll reads collectively, and returns the bytes read. If the file is too short
// for any rank, all get an error that matches io.EOF, and the bytes that it has.
func (f *File) ReadAtAll(a Access) (n int, err error) {
	err = f.collective("ReadAtAll", func() error {
		t, err := f.plan(a, reading)
		size, sizeErr := f.localSize()
		alone, shared := f.divide(t)
		end, exchanged := t.hi, shared.hi
		if err := f.allOrNone("ReadAtAll", cmp.Or(err, sizeErr), &size, &exchanged); err != nil {
			return err
		}
		alone.hi, shared.hi = min(alone.hi, size), min(shared.hi, size)
		var short error
		if end > size {
			short = fmt.Errorf("%w: the read reaches to byte %d, and the file has %d", io.EOF, end, size)
		}
		if err := f.moveTogether("ReadAtAll", alone, shared, exchanged > 0, &end); err != nil {
			return err
		}
		if n = t.endAt(size); end > size {
			return f.allOrNone("ReadAtAll", short)
		}
		return nil
	})
	return n, err
}

// WriteAtAll writes collectively.
func (f *File) WriteAtAll(a Access) error {
	return f.collective("WriteAtAll", func() error { return f.writeAll("WriteAtAll", a) })
}

// WriteOrdered appends each rank's bytes to the file, in rank order.
func (f *File) WriteOrdered(a Access) error {
	return f.collective("WriteOrdered", func() error {
		size, err := f.localSize()
		if err := f.allOrNone("WriteOrdered", cmp.Or(a.Err, err), &size); err != nil {
			return err
		}
		before, err := f.comm.SumBefore(int64(a.Memory.Len))
		if err != nil {
			return err
		}
		a.Offset = size + before
		return f.writeAll("WriteOrdered", a)
	})
}

func (f *File) writeAll(call string, a Access) error {
	t, err := f.plan(a, writing)
	alone, shared := f.divide(t)
	exchanged := shared.hi
	if err := f.allOrNone(call, err, &exchanged); err != nil {
		return err
	}
	return f.moveTogether(call, alone, shared, exchanged > 0)
}

// pageSize is a multiple of every system's.
const pageSize = 64 << 10

// divide cuts a collective transfer into what the rank moves alone, and what goes
// through the aggregators. Short runs go through them, since other ranks' bytes lie
// between those. So do writes to pages that a rank on another host may also write.
func (f *File) divide(t transfer) (alone, shared transfer) {
	nothing := transfer{direction: t.direction}
	switch {
	case t.place == nil:
		return nothing, nothing
	case t.hasLongRuns() && (f.hosts.oneHost || t.direction == reading):
		return t, nothing
	}
	alone, shared = t, t
	alone.lo, alone.hi = (t.lo+pageSize-1)/pageSize*pageSize, t.hi/pageSize*pageSize
	if t.place.Runs() > 1 || alone.lo >= alone.hi {
		return nothing, t
	}
	var edges []*datatype.FileMap
	for _, e := range [][2]int64{{t.lo, alone.lo}, {alone.hi, t.hi}} {
		if e[0] < e[1] {
			edges = append(edges, datatype.RunMap(int(e[1]-e[0])).Shift(e[0], int(e[0]-t.lo)))
		}
	}
	if edges == nil {
		return t, nothing
	}
	shared.place = datatype.JoinMaps(edges)
	return alone, shared
}

// moveTogether moves both parts of a collective transfer, and agrees on the result.
func (f *File) moveTogether(call string, alone, shared transfer, exchange bool, greatest ...*int64) error {
	var broken error // the exchange has failed, and no agreement can follow
	failed := f.coherently(alone.direction, func() error {
		if exchange {
			x := twoPhase{f: f, transfer: shared}
			if broken = x.run(); broken != nil || x.failed != nil {
				return cmp.Or(broken, x.failed)
			}
		}
		return f.moveAlone(alone)
	})
	if broken != nil {
		return f.withPath(broken)
	}
	return f.allOrNone(call, failed, greatest...)
}
