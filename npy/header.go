package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

const (
	magic = "\x93NUMPY"
	// maxHeader is far above any header of an array of numbers: NumPy itself refuses 10,000 bytes.
	maxHeader = 1 << 16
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

// encodeHeader returns a header of version 1, which holds any shape of up to maxDims.
func encodeHeader(d dtype, shape []int) []byte {
	const prefix = len(magic) + 2 + 2
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", d.descr(), tuple(shape))
	text += strings.Repeat(" ", 63-(prefix+len(text))%64) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...)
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
		return h, fmt.Errorf("%w: the header claims %d bytes, and that of an array of numbers has at most %d", mpi.ErrLimit, length, maxHeader)
	}
	if int(length) > len(rest) {
		return h, errCutHeader
	}
	if h, err = parseDict(string(rest[:length])); err != nil {
		return h, err
	}
	h.length = len(start) - len(rest) + int(length)
	size, err := byteSize(h.shape, h.dtype.size)
	if have := fileSize - int64(h.length); err == nil && have < int64(size) {
		err = fmt.Errorf("%w: the file is cut short: it holds %v of shape %s, which takes %d bytes, and has %d", io.ErrUnexpectedEOF, h.dtype, tuple(h.shape), size, have)
	}
	return h, err
}

// entry matches a key of the header's Python dict with its value: a string, a
// truth value, a tuple of integers, or the bracket that opens a list.
var entry = regexp.MustCompile(`^\s*['"](descr|fortran_order|shape)['"]\s*:\s*('[^']*'|"[^"]*"|True|False|\([\d\s,L]*\)|\[)\s*(,?)`)

func parseDict(text string) (h header, err error) {
	damaged := fmt.Errorf("the file's header is damaged: %.200q", strings.TrimSpace(text))
	rest, more := strings.CutPrefix(strings.TrimSpace(text), "{")
	seen := map[string]bool{}
	for m := entry.FindStringSubmatch(rest); m != nil && more; m = entry.FindStringSubmatch(rest) {
		switch key, value := m[1], m[2]; {
		case key == "descr" && value == "[":
			return h, fmt.Errorf("%w: the file holds a structured array, %.100s; save each field as an array of its own", mpi.ErrType, strings.TrimSpace(rest))
		case key == "descr" && (value[0] == '\'' || value[0] == '"'):
			h.dtype, err = parseDescr(value[1 : len(value)-1])
		case key == "fortran_order" && (value == "True" || value == "False"):
			h.fortran = value == "True"
		case key == "shape" && value[0] == '(':
			if h.shape = parseShape(value); h.shape == nil {
				err = damaged
			}
		default:
			err = damaged
		}
		if err != nil {
			return h, err
		}
		seen[m[1]], rest, more = true, rest[len(m[0]):], m[3] != ""
	}
	if len(seen) != 3 || strings.TrimSpace(rest) != "}" {
		return h, damaged
	}
	return h, nil
}

// parseShape returns nil for a bad tuple. Python 2 wrote an L after a long integer.
func parseShape(text string) []int {
	shape := []int{}
	if text = strings.TrimSpace(text[1 : len(text)-1]); text == "" {
		return shape
	}
	for field := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		n, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(field), "L"))
		if err != nil {
			return nil
		}
		shape = append(shape, n)
	}
	return shape
}
