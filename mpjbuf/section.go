package mpjbuf

import (
	"fmt"

	"github.com/mpjgo/mpj/internal/base/caller"
	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/value"
)

// A Type is the signature of an element type. Two types have the same signature when their
// sizes, and the kinds and offsets of their primitives, are the same. Its methods are Size, Kind and String.
type Type = datatype.Type

// TypeOf returns the signature of T, to compare with what [Buffer.Next] returns.
// It fails with ErrType if T holds pointers, has size zero, or is 4 GiB or larger.
func TypeOf[T any]() (Type, error) {
	t, err := datatype.TypeOf[T]()
	return t, caller.Return(err)
}

// Write appends a section that holds src.
func Write[T any](b *Buffer, src []T) error {
	elem, err := TypeOf[T]()
	if err != nil {
		return err
	}
	return b.write(elem, raw.Bytes(src), nil, len(src)*elem.Size())
}

// Read copies the next section to the start of dst and returns its count. It
// fails with ErrType if the section has another type, with ErrCount if dst is
// too short, and with io.EOF after the last section.
func Read[T any](b *Buffer, dst []T) (int, error) {
	elem, err := TypeOf[T]()
	if err != nil {
		return 0, err
	}
	return b.read(elem, raw.Bytes(dst), nil, len(dst)*elem.Size())
}

// WriteLayout appends a section that holds count instances of l, an mpi.Datatype, from src.
func WriteLayout[T any](b *Buffer, src []T, l *datatype.Layout, count int) error {
	if err := checkSlice(src, l, count); err != nil {
		return err
	}
	return b.write(l.Elem(), raw.Bytes(src), l, count*l.Size())
}

// ReadLayout is [Read] into count instances of l in dst, which must not overlap.
// It returns the number of elements of type l.Elem().
func ReadLayout[T any](b *Buffer, dst []T, l *datatype.Layout, count int) (int, error) {
	if err := checkSlice(dst, l, count); err != nil {
		return 0, err
	}
	if l.Overlaps(count) {
		return 0, caller.Return(fmt.Errorf("%w: the destination names an element twice; only a source may", ErrCount))
	}
	return b.read(l.Elem(), raw.Bytes(dst), l, count*l.Size())
}

// Gather appends a section that holds src[i] for each i in indices.
func Gather[T any](b *Buffer, src []T, indices []int) error {
	l, err := datatype.IndexedBlock(1, indices, layoutOf[T]())
	if err != nil {
		return caller.Return(err)
	}
	return WriteLayout(b, src, l, 1)
}

// Scatter is [Read] into dst[i] for each i in indices, which must be distinct.
func Scatter[T any](b *Buffer, dst []T, indices []int) (int, error) {
	l, err := datatype.IndexedBlock(1, indices, layoutOf[T]())
	if err != nil {
		return 0, caller.Return(err)
	}
	return ReadLayout(b, dst, l, 1)
}

// GatherStrided appends a section that holds count blocks of blockLen elements,
// which start stride elements apart in src.
func GatherStrided[T any](b *Buffer, src []T, count, blockLen, stride int) error {
	l, err := datatype.Vector(count, blockLen, stride, layoutOf[T]())
	if err != nil {
		return caller.Return(err)
	}
	return WriteLayout(b, src, l, 1)
}

// ScatterStrided is [Read] into count blocks of blockLen elements, which start
// stride elements apart in dst.
func ScatterStrided[T any](b *Buffer, dst []T, count, blockLen, stride int) (int, error) {
	l, err := datatype.Vector(count, blockLen, stride, layoutOf[T]())
	if err != nil {
		return 0, caller.Return(err)
	}
	return ReadLayout(b, dst, l, 1)
}

func layoutOf[T any]() *datatype.Layout {
	l, _ := datatype.Of[T]() // l carries the error
	return l
}

func checkSlice[T any](s []T, l *datatype.Layout, count int) error {
	elem, err := TypeOf[T]()
	if err != nil {
		return err
	}
	return caller.Return(datatype.Check(l, elem, len(s)*elem.Size(), count))
}

func (b *Buffer) write(elem Type, src []byte, l *datatype.Layout, size int) error {
	return b.call(func() error {
		room, err := b.extend(sectionSize(size))
		if err == nil {
			datatype.Copy(putSection(room, elem, size), nil, 0, src, l, 0, size)
		}
		return err
	}, writing)
}

func (b *Buffer) read(elem Type, dst []byte, l *datatype.Layout, room int) (count int, err error) {
	err = b.call(func() error {
		s, err := b.peek(b.sections)
		switch {
		case err != nil:
			return err
		case s.elem != elem:
			return fmt.Errorf("%w: the next section holds %v, not %v", ErrType, s.elem, elem)
		case len(s.data) > room:
			return fmt.Errorf("%w: the next section has %d %v, the destination holds %d", ErrCount, s.count(), elem, room/elem.Size())
		}
		datatype.Copy(dst, l, 0, s.data, nil, 0, len(s.data))
		b.sections.lo += sectionSize(len(s.data))
		count = s.count()
		return nil
	}, committed)
	return count, err
}

// WriteValue appends v to the dynamic part of b. It may hold strings, slices, maps,
// pointers and interfaces. A value that could not be read back as it is, is ErrType.
func WriteValue[T any](b *Buffer, v T) error {
	data, err := value.Encode(v)
	if err != nil {
		return caller.Return(fmt.Errorf("%w: %w", ErrType, err))
	}
	return b.call(func() error {
		start := len(b.values)
		b.values = append(b.values, make([]byte, sectionSize(len(data)))...)
		copy(putSection(b.values[start:], datatype.ValueType, len(data)), data)
		return nil
	}, writing)
}

// ReadValue returns the next value of the dynamic part. It fails with ErrType
// if that was not written as a T, and with io.EOF after the last value.
func ReadValue[T any](b *Buffer) (v T, err error) {
	err = b.call(func() error {
		s, err := b.peek(b.dynamic)
		if err != nil {
			return err
		}
		if v, err = value.Decode[T](s.data); err != nil {
			return fmt.Errorf("%w: %w", ErrType, err)
		}
		b.dynamic.lo += sectionSize(len(s.data))
		return nil
	}, committed)
	return v, err
}
