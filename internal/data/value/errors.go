package value

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
)

var errorType = reflect.TypeFor[error]()

// sentinels are the errors that arrive as themselves. Stored
// values have their indices, so the list may only grow.
var sentinels = []error{
	io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed, fs.ErrInvalid, errors.ErrUnsupported,
}

// A textError stands for an error whose own type cannot travel. It answers errors.Is
// and errors.As for that error's tree: the error itself, and all that it wraps.
type textError struct {
	text    string
	matches int      // bit i is set if it is sentinels[i] to errors.Is
	marks   []uint64 // of the errors in the tree that errors.Is could not find in wrapped
	wrapped []error  // the errors in the tree whose types can travel
}

func (e *textError) Error() string   { return e.text }
func (e *textError) Unwrap() []error { return e.wrapped }

func (e *textError) Is(target error) bool {
	if i := slices.Index(sentinels, target); i >= 0 {
		return e.matches>>i&1 != 0
	}
	return slices.Contains(e.marks, markOf(target))
}

// markOf hashes an error's type and text, which stand in for its address in another process.
func markOf(err error) uint64 {
	hash := fnv.New64a()
	fmt.Fprintf(hash, "%T %[1]v", err)
	return hash.Sum64()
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

// treeOf appends err and all that it wraps, in the order in which errors.Is visits them.
func treeOf(tree []error, err error) []error {
	if err == nil {
		return tree
	}
	tree = append(tree, err)
	if wrapper, ok := err.(interface{ Unwrap() []error }); ok {
		for _, child := range wrapper.Unwrap() {
			tree = treeOf(tree, child)
		}
	}
	return treeOf(tree, errors.Unwrap(err))
}

// errorText writes 1 plus the index of a sentinel, or else 0 and the fields of a textError.
func (e *encoder) errorText(err error, depth int) {
	if i := slices.Index(sentinels, err); i >= 0 {
		e.data = append(e.data, byte(1+i))
		return
	}
	matches := 0
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			matches |= 1 << i
		}
	}
	e.data = binary.AppendUvarint(appendText(append(e.data, 0), err.Error()), uint64(matches))
	marks, wrapped := e.describeTree(err, depth)
	e.length(len(marks))
	for _, mark := range marks {
		e.data = binary.LittleEndian.AppendUint64(e.data, mark)
	}
	e.length(len(wrapped))
	for _, encoding := range wrapped {
		e.data = appendText(e.data, encoding)
	}
}

// describeTree returns the marks of err's tree, and the encodings of those of its errors that can travel.
// Each has its own, so that an error which one side cannot handle does not fail the whole value.
func (e *encoder) describeTree(err error, depth int) (marks []uint64, wrapped [][]byte) {
	for _, node := range treeOf(nil, err) {
		if relayed, ok := node.(*textError); ok { //nolint:errorlint // treeOf has unwrapped it
			marks = append(marks, relayed.marks...)
			continue
		}
		v, travels := reflect.ValueOf(node), false
		if !e.nested && !travelsAsText(v) {
			if encoding, err := encodeWrapped(node, depth); err == nil {
				wrapped, travels = append(wrapped, encoding), true
			}
		}
		if !travels || v.Kind() == reflect.Pointer {
			marks = append(marks, markOf(node))
		}
	}
	slices.Sort(marks)
	return slices.Compact(marks), wrapped
}

func encodeWrapped(wrapped error, depth int) (_ []byte, err error) {
	defer catch(&err)
	e := encoder{rootPlan: infoOf(errorType).plan, root: reflect.ValueOf(&wrapped).Elem(), nested: true}
	e.value(e.rootPlan, e.root, depth+1)
	return e.data, nil
}

func (d *decoder) errorText(depth int) error {
	if i := d.number() - 1; i >= 0 {
		damagedIf(i >= len(sentinels))
		return sentinels[i]
	}
	e := &textError{text: string(d.text()), matches: d.number()}
	if d.version < 3 {
		return e
	}
	for range d.length() {
		e.marks = append(e.marks, binary.LittleEndian.Uint64(d.take(8)))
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
