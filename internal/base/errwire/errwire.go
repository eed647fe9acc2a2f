package errwire

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// standard are the causes that every encoding can name.
var standard = []error{io.EOF, io.ErrUnexpectedEOF, fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed}

// Encode returns err's text, its system error number, and which of the standard
// causes and of up to 26 others it matches.
func Encode(err error, others []error) []byte {
	var matches uint32
	for i, cause := range slices.Concat(standard, others) {
		if errors.Is(err, cause) {
			matches |= 1 << i
		}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	data := binary.LittleEndian.AppendUint64(nil, uint64(errno)<<32|uint64(matches))
	return append(data, err.Error()...)
}

// Decode takes the result of an Encode that had the same other causes.
func Decode(data []byte, others []error) error {
	word := binary.LittleEndian.Uint64(data)
	e := &decoded{text: string(data[8:])}
	for i, cause := range slices.Concat(standard, others) {
		if word&(1<<i) != 0 {
			e.causes = append(e.causes, cause)
		}
	}
	if errno := syscall.Errno(word >> 32); errno != 0 {
		e.causes = append(e.causes, errno)
	}
	return e
}

type decoded struct {
	text   string
	causes []error
}

func (e *decoded) Error() string   { return e.text }
func (e *decoded) Unwrap() []error { return e.causes }
