package fileio

import (
	"errors"
	"fmt"
	"io"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// longRun is the mean length from which each run gets a system call of its own.
const longRun = 32 << 10

func (t *transfer) hasLongRuns() bool {
	runs := t.place.Runs()
	return runs == 1 || t.memory.Len/runs >= longRun
}

// bufferSlots bounds the stripeBuffers that a process uses outside an exchange, however
// many ranks it has. A rank that holds a slot waits only for the file system.
var bufferSlots = make(chan struct{}, 16)

// moveAlone moves a transfer's bytes with no other rank's help.
func (f *File) moveAlone(t transfer) (err error) {
	if t.lo >= t.hi {
		return nil
	}
	var buf *stripeBuffer
	if !t.hasLongRuns() || t.memory.Layout != nil {
		bufferSlots <- struct{}{}
		defer func() { <-bufferSlots }()
		buf = newStripeBuffer()
		defer buf.release()
	}
	if t.hasLongRuns() {
		t.clip(t.lo, t.hi, func(s datatype.Segment) {
			for i := 0; i < s.Count && err == nil; i++ {
				err = f.moveRun(t.direction, t.memory.Slice(s.Packed+i*s.Step, s.Block), s.At+int64(i)*s.Stride, buf)
			}
		})
		return err
	}
	for index := t.nextStripe(0); index != noStripe && err == nil; index = t.nextStripe(index + 1) {
		buf.reset(index)
		if err = f.moveOwn(&t, buf); err == nil && t.direction == writing {
			err = f.flush(buf)
		}
	}
	return err
}

// moveRun moves one run of the file. Memory that has a layout goes through buf.
func (f *File) moveRun(d direction, memory xdev.Buffer, at int64, buf *stripeBuffer) error {
	if memory.Layout == nil {
		return f.move(d, memory.Data, at)
	}
	for done := 0; done < memory.Len; done += stripeSize {
		part := memory.Slice(done, min(stripeSize, memory.Len-done))
		packed := xdev.Contiguous(buf.data[:part.Len])
		if d == writing {
			xdev.Copy(packed, part)
		}
		if err := f.move(d, packed.Data, at+int64(done)); err != nil {
			return err
		}
		if d == reading {
			xdev.Copy(part, packed)
		}
	}
	return nil
}

// moveOwn moves the rank's own bytes into or out of a stripe.
func (f *File) moveOwn(t *transfer, buf *stripeBuffer) error {
	if t.direction == reading {
		lo, hi := buf.end(), buf.start
		t.clip(buf.start, buf.end(), func(s datatype.Segment) { lo, hi = min(lo, s.At), max(hi, s.End()) })
		if err := f.load(buf, lo, hi); err != nil {
			return err
		}
	}
	t.clip(buf.start, buf.end(), func(s datatype.Segment) { buf.copy(t.direction, t.memory, s) })
	return nil
}

// errShrunk is for a read of bytes that the file had when the call began.
var errShrunk = fmt.Errorf("%w: the file became shorter during the read", io.ErrUnexpectedEOF)

// move is one read or write of the file.
func (f *File) move(d direction, data []byte, at int64) (err error) {
	if d == writing {
		_, err = f.data.WriteAt(data, at)
	} else if _, err = f.data.ReadAt(data, at); errors.Is(err, io.EOF) {
		return errShrunk
	}
	return err
}
