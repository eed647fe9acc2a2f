package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

const (
	magic = "\x93NUMPY"
	// maxHeader holds records of some thousand fields. NumPy itself refuses 10,000 bytes by default.
	maxHeader = 1 << 16
	// maxRecord is the size of the largest record, as in NumPy.
	maxRecord = min(math.MaxInt32, maxBytes)
	// maxPrefix is the magic, the version and the header's length.
	maxPrefix = len(magic) + 2 + 4
)

// A header is what a file says before its data.
type header struct {
	dtype   dtype
	fortran bool
	shape   []int
	length  int // with the prefix: where the data starts
}

// tuple writes a shape as Python does.
func tuple(shape []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		text += ","
	}
	return "(" + text + ")"
}

// encodeHeader returns a header of version 1.
func encodeHeader(d dtype, shape []int) ([]byte, error) {
	const prefix = len(magic) + 2 + 2
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", d.descr(), tuple(shape))
	text += strings.Repeat(" ", 63-(prefix+len(text))%64) + "\n"
	if len(text) >= maxHeader {
		return nil, fmt.Errorf("%w: the fields take a header of %d bytes, and the most is %d; use arrays in place of many fields", mpi.ErrLimit, len(text), maxHeader)
	}
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...), nil
}

var errCutHeader = fmt.Errorf("%w: the file is cut short inside its header", io.ErrUnexpectedEOF)

// parseHeader takes the first maxPrefix+maxHeader bytes of a file, or all if it has fewer, and its size.
func parseHeader(start []byte, fileSize int64) (h header, err error) {
	switch {
	case bytes.HasPrefix(start, []byte("PK")):
		return h, errors.New("the file is a zip archive, such as an .npz; unzip it, and load the .npy files inside")
	case len(start) > 1 && start[0] == 0x80 && start[1] <= 5:
		return h, errors.New("the file is a Python pickle; save the array with numpy.save")
	case !bytes.HasPrefix([]byte(magic), start[:min(len(start), len(magic))]):
		return h, fmt.Errorf("the file is not in NumPy's format: it starts with %.16q", start)
	case len(start) < maxPrefix:
		return h, errCutHeader
	}
	major, minor, rest := start[6], start[7], start[8:]
	var length uint32
	switch {
	case major == 1 && minor == 0:
		length, rest = uint32(binary.LittleEndian.Uint16(rest)), rest[2:]
	case (major == 2 || major == 3) && minor == 0:
		length, rest = binary.LittleEndian.Uint32(rest), rest[4:]
	default:
		return h, fmt.Errorf("the file has version %d.%d of NumPy's format; versions 1.0 to 3.0 are known", major, minor)
	}
	if length > maxHeader {
		return h, fmt.Errorf("%w: the header claims %d bytes, and the most is %d", mpi.ErrLimit, length, maxHeader)
	}
	if int(length) > len(rest) {
		return h, errCutHeader
	}
	if h, err = parseDict(decodeText(rest[:length], major)); err != nil {
		return h, err
	}
	h.length = len(start) - len(rest) + int(length)
	size, err := byteSize(h.shape, h.dtype.size)
	if have := fileSize - int64(h.length); err == nil && have < int64(size) {
		err = fmt.Errorf("%w: the file is cut short: it holds %.500v of shape %s, which takes %d bytes, and has %d", io.ErrUnexpectedEOF, h.dtype, tuple(h.shape), size, have)
	}
	return h, err
}

// decodeText reads a header's text, which is Latin-1 before version 3.
func decodeText(text []byte, major byte) string {
	if major >= 3 {
		return string(text)
	}
	runes := make([]rune, len(text))
	for i, b := range text {
		runes[i] = rune(b)
	}
	return string(runes)
}

var errDamaged = errors.New("the file's header is damaged")

func parseDict(text string) (h header, err error) {
	dict, rest, ok := parseLiteral(text, 0)
	ok = ok && dict.kind == '{' && skipSpace(rest) == ""
	entries := map[string]literal{}
	for i := 0; ok && i < len(dict.items); i += 2 {
		entries[dict.items[i].text] = dict.items[i+1]
	}
	order := entries["fortran_order"]
	h.fortran, err = order.text == "True", errDamaged
	if h.shape, ok = entries["shape"].shape(); ok && len(entries) == 3 && order.kind == 'w' && (h.fortran || order.text == "False") {
		h.dtype, err = parseDescr(entries["descr"])
	}
	if errors.Is(err, errDamaged) {
		err = fmt.Errorf("%w: %.200q", err, strings.TrimSpace(text))
	}
	return h, err
}

// parseDescr is the inverse of [dtype.descr].
func parseDescr(descr literal) (dtype, error) {
	if descr.kind == '\'' {
		return parseCode(descr.text)
	} else if descr.kind != '[' {
		return dtype{}, errDamaged
	}
	d := dtype{kind: record}
	for _, entry := range descr.items {
		f, err := parseField(entry)
		if err != nil {
			return d, err
		}
		size, err := byteSize(f.shape, f.dtype.size)
		if f.offset, d.size = d.size, d.size+size; err != nil || d.size > maxRecord {
			return d, fmt.Errorf("%w: the file's records are above %d bytes, or a field has over %d dimensions", mpi.ErrLimit, maxRecord, maxDims)
		}
		if f.name != "" || f.dtype.kind != 'V' { // or else it is padding
			d.fields = append(d.fields, f)
		}
	}
	return d, nil
}

// parseField reads (name, descr) or (name, descr, shape). A name may be (title, name).
func parseField(entry literal) (f field, err error) {
	if entry.kind == '{' || len(entry.items) < 2 || len(entry.items) > 3 {
		return f, errDamaged
	}
	name := entry.items[0]
	if len(name.items) == 2 {
		name = name.items[1]
	}
	ok := true
	if len(entry.items) == 3 {
		f.shape, ok = entry.items[2].shape()
	}
	if f.name = name.text; !ok || name.kind != '\'' {
		return f, errDamaged
	}
	f.dtype, err = parseDescr(entry.items[1])
	return f, err
}
