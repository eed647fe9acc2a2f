package pmix

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// A dataType is a pmix_data_type_t.
type dataType uint16

const (
	typeBool       dataType = 1
	typeString     dataType = 3
	typeSize       dataType = 4
	typeInt32      dataType = 9
	typeUint32     dataType = 14
	typeUint64     dataType = 15
	typeStatus     dataType = 20
	typeProc       dataType = 22
	typeInfo       dataType = 24
	typeBuffer     dataType = 26
	typeByteObject dataType = 27
	typeKeyValue   dataType = 28
	typeScope      dataType = 32
	typeCommand    dataType = 34
	typeRank       dataType = 40
)

// An encoding is a layout of the values in a message.
type encoding struct {
	varints   bool // integers are varints, and not big-endian at a fixed width
	described bool // each item names its type, as a debugging build of the server asks
}

// bufferType returns the code by which the protocol says whether items are described.
func (e encoding) bufferType() byte {
	if e.described {
		return 2
	}
	return 1
}

// An encoder builds a message. Its methods return it, so that one item takes one line.
type encoder struct {
	encoding
	data []byte
}

// item begins one value of type t. The caller adds its fields.
func (e *encoder) item(t dataType) *encoder {
	if e.described {
		return e.dataType(typeInt32).int32(1).dataType(t)
	}
	return e.int32(1)
}

func (e *encoder) raw(b ...byte) *encoder {
	e.data = append(e.data, b...)
	return e
}

// unsigned adds an integer of width bytes. PMIx's varints differ from Go's only from 2⁶³ on, which we never send.
func (e *encoder) unsigned(n uint64, width int) *encoder {
	if e.varints {
		return e.raw(binary.AppendUvarint(nil, n)...)
	}
	return e.raw(binary.BigEndian.AppendUint64(nil, n)[8-width:]...)
}

func (e *encoder) int32(n int32) *encoder {
	if e.varints {
		return e.raw(binary.AppendVarint(nil, int64(n))...)
	}
	return e.uint32(uint32(n))
}

func (e *encoder) uint32(n uint32) *encoder { return e.unsigned(uint64(n), 4) }

func (e *encoder) dataType(t dataType) *encoder { return e.unsigned(uint64(t), 2) }

// size adds a size_t. At a fixed width, a type says how wide.
func (e *encoder) size(n int) *encoder {
	if !e.varints {
		e.dataType(typeUint64)
	}
	return e.unsigned(uint64(n), 8)
}

func (e *encoder) string(s string) *encoder {
	return e.int32(int32(len(s) + 1)).raw([]byte(s)...).raw(0)
}

func (e *encoder) bytes(b []byte) *encoder { return e.size(len(b)).raw(b...) }

// key begins a key with a value of type t. The caller adds the value.
func (e *encoder) key(key string, t dataType) *encoder {
	return e.item(typeKeyValue).string(key).dataType(t)
}

var (
	errDamaged = errors.New("the launcher's reply is damaged")
	errNoKey   = errors.New("the launcher's reply lacks the key")
)

// A decoder reads a reply. It keeps the first error, and returns zeros from then on.
type decoder struct {
	encoding
	data []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.data = nil; d.err == nil {
		d.err = err
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.data)) {
		d.fail(errDamaged)
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) unsigned(width uint64) (n uint64) {
	if !d.varints {
		for _, b := range d.take(width) {
			n = n<<8 | uint64(b)
		}
		return n
	}
	n, length := binary.Uvarint(d.data)
	if length <= 0 || n>>(8*width) != 0 {
		d.fail(errDamaged)
		return 0
	}
	d.data = d.data[length:]
	return n
}

// status reads the item that begins most replies.
func (d *decoder) status() int32 {
	head := (&encoder{encoding: d.encoding}).item(typeStatus).data
	if !bytes.Equal(d.take(uint64(len(head))), head) {
		d.fail(errDamaged)
	}
	n := uint32(d.unsigned(4))
	if d.varints {
		return int32(n>>1) ^ -int32(n&1)
	}
	return int32(n)
}

func (d *decoder) bytes() []byte {
	if !d.varints && dataType(d.unsigned(2)) != typeUint64 {
		d.fail(errDamaged)
	}
	return d.take(d.unsigned(8))
}

// seek moves to the value of a key, which must have type t.
//
// It searches for the key's encoding. Walking there would take the layout of every
// value on the way: values carry no length, and each release adds types. No string
// can hold a false match, since the encoding has a zero byte in it.
func (d *decoder) seek(key string, t dataType) *decoder {
	var found bool
	if _, d.data, found = bytes.Cut(d.data, (&encoder{encoding: d.encoding}).key(key, t).data); !found {
		d.fail(errNoKey)
	}
	return d
}
