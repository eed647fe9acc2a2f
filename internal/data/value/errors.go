package value

import (
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/errwire"
)

var errorType = reflect.TypeFor[error]()

// A textError stands for an error whose own type cannot travel.
type textError struct {
	errwire.Identity
	text    string
	wrapped []error // for errors.As: the errors within it whose types can travel
}

func (e *textError) Error() string   { return e.text }
func (e *textError) Unwrap() []error { return e.wrapped }

// travelsAsText reports whether v, which an interface holds, is an error whose own type cannot travel.
func travelsAsText(v reflect.Value) bool {
	t := v.Type()
	if !t.Implements(errorType) {
		return false
	}
	_, known := descriptions.Load(t)
	return !known && (infoOf(t).err != nil || !isRegistered(t))
}

// errorText writes 1 plus err's index in errwire.Causes, or else 0 and the fields of a textError.
func (e *encoder) errorText(err error, depth int) {
	if i := slices.Index(errwire.Causes, err); i >= 0 {
		e.data = append(e.data, byte(1+i))
		return
	}
	// Each wrapped error has its own encoding, so that one which either side cannot handle does not fail the whole value.
	var wrapped [][]byte
	id := errwire.Identify(err, func(node error) bool {
		v := reflect.ValueOf(node)
		if e.nested || travelsAsText(v) {
			return false
		}
		encoding, err := encodeWrapped(node, depth)
		if err == nil {
			wrapped = append(wrapped, encoding)
		}
		return err == nil && v.Kind() != reflect.Pointer // errors.Is would compare a pointer's address
	})
	e.data = binary.AppendUvarint(appendText(append(e.data, 0), err.Error()), uint64(id.Matches))
	e.length(len(id.Hashes))
	for _, hash := range id.Hashes {
		e.data = binary.LittleEndian.AppendUint64(e.data, hash)
	}
	e.length(len(wrapped))
	for _, encoding := range wrapped {
		e.data = appendText(e.data, encoding)
	}
}

func encodeWrapped(wrapped error, depth int) (_ []byte, err error) {
	defer catch(&err)
	e := encoder{rootPlan: infoOf(errorType).plan, root: reflect.ValueOf(&wrapped).Elem(), nested: true}
	e.value(e.rootPlan, e.root, depth+1)
	return e.data, nil
}

func (d *decoder) errorText(depth int) error {
	if i := d.number() - 1; i >= 0 {
		damagedIf(i >= len(errwire.Causes))
		return errwire.Causes[i]
	}
	e := &textError{text: string(d.text()), Identity: errwire.Identity{Matches: d.number()}}
	if d.version < 3 {
		return e
	}
	for range d.length() {
		e.Hashes = append(e.Hashes, binary.LittleEndian.Uint64(d.take(8)))
	}
	for range d.length() {
		damagedIf(d.nested)
		var wrapped error
		inner := decoder{reader: reader{data: d.text()}, version: d.version, nested: true}
		// One whose type this process has not registered is left out, as it is at a sender.
		if inner.decode(infoOf(errorType).plan, reflect.ValueOf(&wrapped).Elem(), depth+1) == nil && wrapped != nil {
			e.wrapped = append(e.wrapped, wrapped)
		}
	}
	return e
}
