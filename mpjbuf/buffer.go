package mpjbuf

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/mpjgo/mpj/internal/base/caller"
)

// A Buffer gathers typed sections and Go values into one message in direct
// memory. It is written, committed, and then read or sent. Sections come back
// in the order they were written, and so do values, independently of them.
//
// The zero Buffer is empty and ready for writing, and grows as needed. A call
// that fails leaves the contents and the read position as they were, unless it
// says otherwise. A Buffer is safe for concurrent use.
type Buffer struct {
	mu    sync.RWMutex // guards the fields below and the memory of block
	state bufferState
	block *Block // apart from the Buffer, so that a cleanup can free it

	// While writing, the block holds room for the header and the sections, and
	// values holds the dynamic part. Commit appends that to the block.
	size   int
	values []byte

	sections, dynamic span // what is still to be read of each part
}

// A span is the offsets from lo up to hi.
type span struct{ lo, hi int }

type bufferState int

const (
	writing bufferState = iota
	committed
	freed
)

var stateErrors = [...]error{
	writing:   fmt.Errorf("%w: the buffer is not committed; call Commit first", ErrState),
	committed: fmt.Errorf("%w: the buffer is committed; call Clear to write again", ErrState),
	freed:     fmt.Errorf("%w: the buffer was freed", ErrState),
}

var errNilBuffer = fmt.Errorf("%w: the buffer is nil; use new(mpjbuf.Buffer)", ErrState)

// call is locked for a call whose errors can be fatal.
func (b *Buffer) call(f func() error, states ...bufferState) error {
	return caller.Return(b.locked(f, states...))
}

// locked runs f under the lock if b is in one of the given states.
func (b *Buffer) locked(f func() error, states ...bufferState) error {
	if b == nil {
		return errNilBuffer
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range states {
		if b.state == s {
			return f()
		}
	}
	return stateErrors[b.state]
}

func (b *Buffer) bytes() []byte { return b.block.Bytes()[:b.size] }

// extend adds n bytes to the contents, after the header, and returns them.
func (b *Buffer) extend(n int) ([]byte, error) {
	if b.block == nil {
		b.block = new(Block)
		runtime.AddCleanup(b, (*Block).Free, b.block)
	}
	start := max(b.size, headerSize)
	if have := len(b.block.Bytes()); start+n > have {
		larger, err := Alloc(blockSize(max(start+n, 2*have)))
		if err != nil {
			return nil, err
		}
		copy(larger.Bytes(), b.bytes())
		b.block.Free()
		*b.block = larger
	}
	b.size = start + n
	return b.bytes()[start:], nil
}

// Commit ends writing and starts reading. On a committed buffer it starts
// reading from the beginning again.
func (b *Buffer) Commit() error {
	return b.call(func() error {
		if b.state == committed {
			b.startReading(b.sections.hi)
			return nil
		}
		room, err := b.extend(len(b.values))
		if err != nil {
			return err
		}
		copy(room, b.values)
		seal(b.bytes(), b.size-len(room))
		b.startReading(b.size - len(room))
		return nil
	}, writing, committed)
}

func (b *Buffer) startReading(dynamic int) {
	b.state, b.values = committed, nil
	b.sections, b.dynamic = span{headerSize, dynamic}, span{dynamic, b.size}
}

// Clear empties the buffer for writing, and keeps its memory.
func (b *Buffer) Clear() error {
	return b.call(func() error {
		b.reset()
		return nil
	}, writing, committed)
}

func (b *Buffer) reset() { b.state, b.size, b.values = writing, 0, nil }

// Free returns the memory to the pool. Later calls fail with ErrState, but
// another Free does nothing. The memory of a Buffer that is never freed returns
// when it is collected.
func (b *Buffer) Free() {
	_ = b.locked(func() error {
		if b.block != nil {
			b.block.Free()
		}
		b.state, b.values = freed, nil
		return nil
	}, writing, committed)
}

// Next returns the type and count of the section that will be read next, or
// io.EOF after the last.
func (b *Buffer) Next() (elem Type, count int, err error) {
	err = b.locked(func() error {
		s, err := b.peek(b.sections)
		if err == nil {
			elem, count = s.elem, s.count()
		}
		return err
	}, committed)
	if errors.Is(err, io.EOF) { // an answer, and no failure
		return 0, 0, io.EOF
	}
	return elem, count, caller.Return(err)
}

// peek returns the first section of a part. The parts were verified or written here.
func (b *Buffer) peek(part span) (section, error) {
	s, ok := parseSection(b.bytes()[part.lo:part.hi])
	if !ok {
		return s, io.EOF
	}
	return s, nil
}

// View lends the encoding of a committed buffer to use, without a copy. The
// function must not change or keep the slice, nor call methods of b. Views may
// run at the same time; all other calls wait for them.
func (b *Buffer) View(use func(encoding []byte) error) error { return caller.Return(b.view(use)) }

func (b *Buffer) view(use func(encoding []byte) error) error {
	if b == nil {
		return errNilBuffer
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.state != committed {
		return stateErrors[b.state]
	}
	return use(b.bytes())
}

// Load replaces the contents with an encoding of size bytes, which fill writes
// in place, and leaves the buffer committed. The function must not keep the
// slice, nor call methods of b. If it fails, or the encoding is corrupt, the
// buffer is left empty.
func (b *Buffer) Load(size int, fill func(encoding []byte) error) error {
	if size < 0 || size > maxBlock {
		return caller.Return(fmt.Errorf("%w: a buffer holds 0 to %d bytes, not %d", ErrCount, maxBlock, size))
	}
	return b.call(func() error {
		b.reset()
		if _, err := b.extend(max(size-headerSize, 0)); err != nil {
			return err
		}
		buf := b.bytes()[:size]
		b.size = 0 // until the encoding proves sound
		if err := fill(buf); err != nil {
			return err
		}
		dynamic, err := verify(buf)
		if err != nil {
			return err
		}
		b.size = size
		b.startReading(dynamic)
		return nil
	}, writing, committed)
}

// MarshalBinary returns a copy of the encoding of a committed buffer.
func (b *Buffer) MarshalBinary() (data []byte, err error) {
	err = b.View(func(encoding []byte) error {
		data = append(data, encoding...)
		return nil
	})
	return data, err
}

// UnmarshalBinary is [Buffer.Load] from a slice.
func (b *Buffer) UnmarshalBinary(data []byte) error {
	return b.Load(len(data), func(encoding []byte) error {
		copy(encoding, data)
		return nil
	})
}
