// Package errwire carries an error to another process, with its text and with what errors.Is finds in it.
// Its types are plain data, so they travel in an encoded value or as JSON.
package errwire

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
)

// Causes are the errors that others can match without wrapping them, as syscall.ENOENT does fs.ErrNotExist.
// Stored values hold their indices, so the list may only grow.
var Causes = []error{
	io.EOF, io.ErrUnexpectedEOF, context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed, fs.ErrInvalid, errors.ErrUnsupported,
}

// An Identity answers errors.Is for an error of another process.
type Identity struct {
	Matches int      `json:"matches,omitempty"` // bit i is set if the error matches Causes[i]
	Hashes  []uint64 `json:"hashes,omitempty"`  // of the error and all that it wraps
}

// Is is for errors.Is.
func (id Identity) Is(target error) bool {
	if i := slices.Index(Causes, target); i >= 0 {
		return id.Matches>>i&1 != 0
	}
	return slices.Contains(id.Hashes, hash(target))
}

// hash stands in for an error's address, which means nothing in another process.
func hash(err error) uint64 {
	h := fnv.New64a()
	fmt.Fprintf(h, "%T %[1]v", err)
	return h.Sum64()
}

// relayed is an error that has itself come from another process.
type relayed interface{ hashes() []uint64 }

func (id Identity) hashes() []uint64 { return id.Hashes }

// Identify returns err's identity. It shows err and all that it wraps to skip, in
// the order of errors.Is, and leaves out those that the caller sends in another way.
func Identify(err error, skip func(error) bool) (id Identity) {
	for i, cause := range Causes {
		if errors.Is(err, cause) {
			id.Matches |= 1 << i
		}
	}
	for _, node := range appendTree(nil, err) {
		if r, ok := node.(relayed); ok {
			id.Hashes = append(id.Hashes, r.hashes()...)
		} else if skip == nil || !skip(node) {
			id.Hashes = append(id.Hashes, hash(node))
		}
	}
	slices.Sort(id.Hashes)
	id.Hashes = slices.Compact(id.Hashes)
	return id
}

func appendTree(tree []error, err error) []error {
	if err == nil {
		return tree
	}
	tree = append(tree, err)
	if wrapper, ok := err.(interface{ Unwrap() []error }); ok {
		for _, child := range wrapper.Unwrap() {
			tree = appendTree(tree, child)
		}
	}
	return appendTree(tree, errors.Unwrap(err))
}

// An Error stands for an error of another process. A nil one stands for none.
type Error struct {
	Text []byte // as a string, JSON would alter what is not UTF-8
	Identity
}

// Of returns the Error for err, which may be nil.
func Of(err error) *Error {
	if err = Safe(err); err == nil {
		return nil
	}
	return &Error{[]byte(err.Error()), Identify(err, nil)}
}

func (e *Error) Error() string { return string(e.Text) }

// Err returns e as an error, which is nil if e is.
func (e *Error) Err() error {
	if e == nil {
		return nil
	}
	return e
}

// Safe returns err, or a plain error in its place if its methods panic, as those of a nil *T usually do.
func Safe(err error) (result error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if v := reflect.ValueOf(err); v.Kind() == reflect.Pointer && v.IsNil() {
			result = fmt.Errorf("the error is a nil %T; return a plain nil for success", err)
		} else {
			result = fmt.Errorf("%v (a method of this error panics: %v)", err, cause) //nolint:errorlint // it must not be unwrapped
		}
	}()
	Identify(err, func(node error) bool {
		_ = node.Error()
		return true
	})
	return err
}
