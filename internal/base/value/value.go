// Package value encodes Go values with encoding/gob, and refuses those that gob
// would change in silence or never finish.
package value

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

// A Byte is a byte of an encoded value. Its type keeps such messages apart from all others.
type Byte byte

// An encoding is a header, the name of the type, and a gob stream unless the
// value is nil. The header holds, in little-endian order, the type's
// fingerprint (8 bytes), the length of its name (4) and one of these forms (1).
const (
	formGob = iota
	formNil
	formFailure // the reason stands in place of the name

	formAt     = 12
	headerSize = 13
)

var errDamaged = errors.New("the data is not an encoded value, or is damaged")

// Encode returns the encoding of v.
func Encode[T any](v T) (data []byte, err error) {
	rv := reflect.ValueOf(&v).Elem()
	info := infoOf(rv.Type())
	if info.err != nil {
		return nil, info.err
	}
	if err := checkGraph(rv); err != nil {
		return nil, fmt.Errorf("%v: %w", rv.Type(), err)
	}
	name := rv.Type().String()
	data = binary.LittleEndian.AppendUint64(make([]byte, 0, 256), info.fingerprint)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(name)))
	if isNil(rv) {
		return append(append(data, formNil), name...), nil
	}
	out := bytes.NewBuffer(append(append(data, formGob), name...))
	if rv.Kind() != reflect.Pointer {
		rv = rv.Addr() // so that gob sees an interface as one, and can call pointer methods
	}
	if err := guard(func() error { return gob.NewEncoder(out).EncodeValue(rv) }); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", name, err)
	}
	return out.Bytes(), nil
}

// Failure returns what stands in for a value that could not be encoded. Decoding it reports err.
func Failure(err error) []byte {
	reason := err.Error()
	data := binary.LittleEndian.AppendUint32(make([]byte, 8), uint32(len(reason)))
	return append(append(data, formFailure), reason...)
}

// Check returns the error of a type whose values can never be encoded.
func Check[T any]() error { return infoOf(reflect.TypeFor[T]()).err }

// Decode returns the value that Encode[T] encoded. It keeps no reference to data.
func Decode[T any](data []byte) (T, error) {
	var v, zero T
	if len(data) < headerSize || uint64(binary.LittleEndian.Uint32(data[8:])) > uint64(len(data)-headerSize) {
		return zero, errDamaged
	}
	end := headerSize + int(binary.LittleEndian.Uint32(data[8:]))
	t, sent := reflect.TypeFor[T](), data[headerSize:end]
	switch info := infoOf(t); {
	case info.err != nil:
		return zero, info.err
	case data[formAt] == formFailure:
		return zero, fmt.Errorf("the sender could not encode its value: %s", sent)
	case string(sent) != t.String():
		return zero, fmt.Errorf("the value has type %.200s, not %v; use one type on both sides", sent, t)
	case binary.LittleEndian.Uint64(data) != info.fingerprint:
		return zero, fmt.Errorf("the value has another definition of %v; use one type on both sides", t)
	case data[formAt] == formNil:
		return zero, nil
	}
	if err := guard(func() error { return gob.NewDecoder(bytes.NewReader(data[end:])).Decode(&v) }); err != nil {
		return zero, fmt.Errorf("decoding %v: %w", t, err)
	}
	return v, nil
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		return v.IsNil()
	}
	return false
}

// guard turns a panic into an error. Gob panics on some nil pointers, and a
// marshaler may run on a goroutine where its author could not recover.
func guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}
