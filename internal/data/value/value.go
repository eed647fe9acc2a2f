// Package value encodes Go values for messages and buffers. A value is decoded as it
// was encoded, or else one of the two fails. format_doc.go describes the format.
//
// A type is checked (types.go) and compiled into a plan (plan.go) once. measure.go,
// encode.go and decode.go follow the plan. The types inside interfaces are named
// by interface.go. shared.go carries pointers and maps, with numbered.go and marks.go.
// time.go and errors.go carry times, and the errors whose own types cannot travel.
package value

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// A Byte is a byte of an encoded value. Its type keeps such messages apart from all others.
type Byte byte

// An encoding is a header, the name of the type, and a body. The header holds, in
// little-endian order, the type's fingerprint (8 bytes), the length of its name (4)
// and one of these forms (1).
const (
	formGob      = iota // version 1: the body is a gob stream
	formNil             // version 1, with no body
	formFailure         // the reason stands in place of the name
	formVersion2        // its fingerprint is inverted, so a reader of version 1 refuses it
	formVersion3

	formAt     = 12
	headerSize = 13
)

// currentVersion is the one that is written. Earlier ones are only read.
const currentVersion = 3

var errDamaged = errors.New("the data is not an encoded value, or is damaged")

// Encode returns the encoding of v.
func Encode[T any](v T) ([]byte, error) { return Append(nil, v) }

// Append appends the encoding of v to data. On an error it returns data unchanged.
func Append[T any](data []byte, v T) ([]byte, error) {
	root := reflect.ValueOf(&v).Elem()
	info := infoOf(root.Type())
	if info.err != nil {
		return data, info.err
	}
	encoded, err := encode(appendHeader(slices.Grow(data, 128), info.fingerprint, formVersion3, info.name), len(data), info, root)
	if err != nil {
		return data, err
	}
	return encoded, nil
}

func appendHeader(data []byte, fingerprint uint64, form byte, name string) []byte {
	data = binary.LittleEndian.AppendUint64(data, fingerprint)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(name)))
	return append(append(data, form), name...)
}

// AppendFailure appends what stands in for a value that could not be encoded. Decoding it reports err.
func AppendFailure(data []byte, err error) []byte {
	return appendHeader(data, 0, formFailure, err.Error())
}

// A Failure is the error of decoding what AppendFailure wrote. It is the text of the sender's error.
type Failure string

func (f Failure) Error() string { return "the sender could not encode its value: " + string(f) }

// Check returns the error of a type whose values can never be encoded.
func Check[T any]() error { return infoOf(reflect.TypeFor[T]()).err }

// Decode returns the value that was encoded as a T. It keeps no reference to data.
func Decode[T any](data []byte) (T, error) { return decodeAs[T](data, false) }

// Adopt is Decode for data on the heap that the caller gives up. The large slices of the value may lie in it.
func Adopt[T any](data []byte) (T, error) { return decodeAs[T](data, true) }

func decodeAs[T any](data []byte, adopt bool) (zero T, err error) {
	v := new(T)
	if err := decodeInto(reflect.ValueOf(v).Elem(), data, adopt); err != nil {
		return zero, err
	}
	return *v, nil
}

func decodeInto(v reflect.Value, data []byte, adopt bool) (err error) {
	if len(data) < headerSize || uint64(binary.LittleEndian.Uint32(data[8:])) > uint64(len(data)-headerSize) {
		return errDamaged
	}
	end := headerSize + int(binary.LittleEndian.Uint32(data[8:]))
	info, fingerprint, form, sent := infoOf(v.Type()), binary.LittleEndian.Uint64(data), data[formAt], data[headerSize:end]
	version := 1
	switch form {
	case formVersion2:
		version, fingerprint = 2, ^fingerprint
	case formVersion3:
		version = 3
	}
	switch {
	case info.err != nil:
		return info.err
	case form == formFailure:
		return Failure(sent)
	case form > formVersion3:
		return fmt.Errorf("the value has the unknown form %d; it is damaged, or a later version of MPJ Go wrote it", form)
	case string(sent) != info.name:
		return fmt.Errorf("the value has type %.200s, not %s; use one type on both sides", sent, info.name)
	case fingerprint != info.fingerprintIn(version):
		return errDefinition(v.Type())
	case version > 1:
		d := decoder{reader: reader{data, end}, version: version, adopt: adopt}
		err = d.decode(info.plan, v, 0)
	case form == formGob:
		err = decodeGob(data[end:], v.Addr().Interface())
	}
	if err != nil {
		return fmt.Errorf("decoding %s: %w", info.name, err)
	}
	return nil
}

func errDefinition(t reflect.Type) error {
	return fmt.Errorf("the value has another definition of %v; use one type on both sides", t)
}

func decodeGob(stream []byte, into any) (err error) {
	defer catch(&err)
	return gob.NewDecoder(bytes.NewReader(stream)).Decode(into)
}

// A refusal is the panic with which a walk over a value gives up. It never leaves the package.
type refusal struct{ error }

func refuseIf(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// catch, when deferred, turns a refusal or any other panic into an error. A
// marshaler may run on a goroutine where its author could not recover.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case refusal:
		*err = p.error
	default:
		*err = fmt.Errorf("panic: %v", p)
	}
}
