package value

import (
	"fmt"
	"reflect"

	"github.com/mpjgo/mpj/internal/base/raw"
)

// A Codec encodes many values of one type, for a reader that has checked the type once by a full
// encoding. Of the header it keeps only the form, as the rest would be most of a small value. Its output is never stored.
type Codec[T any] struct{ info *typeInfo }

// NewCodec returns the codec of T.
func NewCodec[T any]() Codec[T] { return Codec[T]{infoOf(reflect.TypeFor[T]())} }

// isMemory reports whether a value's encoding is its bytes after the form.
func (c Codec[T]) isMemory() bool { return c.info.err == nil && c.info.plan.step == asMemory }

// Append appends the encoding of v to data. If v has none, it appends the error for Decode to return.
func (c Codec[T]) Append(data []byte, v T) []byte {
	if c.isMemory() {
		return append(append(data, formVersion3), raw.Bytes([]T{v})...)
	}
	encoded, err := c.encode(data, v)
	if err != nil {
		return append(append(data, formFailure), err.Error()...)
	}
	return encoded
}

func (c Codec[T]) encode(data []byte, v T) ([]byte, error) {
	if c.info.err != nil {
		return nil, c.info.err
	}
	return encode(append(data, formVersion3), len(data), c.info, reflect.ValueOf(&v).Elem())
}

// Decode returns the value of which data is the whole encoding. It keeps no reference to data.
func (c Codec[T]) Decode(data []byte) (zero T, _ error) {
	switch {
	case c.info.err != nil:
		return zero, c.info.err
	case len(data) == 0:
		return zero, errDamaged
	case data[0] == formFailure:
		return zero, Failure(data[1:])
	case c.isMemory() && len(data) == 1+c.info.plan.least:
		var v [1]T
		copy(raw.Bytes(v[:]), data[1:])
		return v[0], nil
	}
	v := new(T)
	d := decoder{reader: reader{data, 1}, version: currentVersion}
	if err := d.decode(c.info.plan, reflect.ValueOf(v).Elem(), 0); err != nil {
		return zero, fmt.Errorf("decoding %s: %w", c.info.name, err)
	}
	return *v, nil
}
