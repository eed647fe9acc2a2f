package value

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
)

var errorType = reflect.TypeFor[error]()

// sentinels are the errors that errors.Is still finds after the journey. Stored
// values have their indices, so the list may only grow.
var sentinels = []error{
	io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed, fs.ErrInvalid, errors.ErrUnsupported,
}

// A textError stands for an error whose own type cannot travel.
type textError struct {
	text    string
	matches int // bit i is set if it is sentinels[i] to errors.Is
}

func (e *textError) Error() string { return e.text }

func (e *textError) Is(target error) bool {
	for i, sentinel := range sentinels {
		if target == sentinel {
			return e.matches>>i&1 != 0
		}
	}
	return false
}

// travelsAsText reports whether v, which an interface holds, is an error whose own type cannot travel.
func travelsAsText(v reflect.Value) bool {
	t := v.Type()
	if !t.Implements(errorType) {
		return false
	}
	_, known := descriptions.Load(t)
	return !known && (infoOf(t).err != nil || !isRegistered(t))
}

// appendError writes 1 plus the index of a sentinel, or else 0 and the fields of a textError.
func appendError(data []byte, err error) []byte {
	matches := 0
	for i, sentinel := range sentinels {
		if err == sentinel { //nolint:errorlint // only the sentinel itself arrives as itself
			return append(data, byte(1+i))
		}
		if errors.Is(err, sentinel) {
			matches |= 1 << i
		}
	}
	return binary.AppendUvarint(appendText(append(data, 0), err.Error()), uint64(matches))
}

func (r *reader) errorText() error {
	if i := r.number() - 1; i >= 0 {
		damagedIf(i >= len(sentinels))
		return sentinels[i]
	}
	return &textError{text: string(r.text()), matches: r.number()}
}
