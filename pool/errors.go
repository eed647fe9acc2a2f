package pool

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/mpjgo/mpj/internal/base/errwire"
)

// A remoteError is an error on its way to another rank. A nil one stands for no error.
type remoteError struct {
	Encoded []byte   // by errwire: its text, and the standard library's errors that it matches
	Texts   []string // its own, and those of all that it wraps
}

// otherCauses are the standard library's errors that a remoteError can match, beside those that errwire knows.
var otherCauses = []error{context.Canceled, context.DeadlineExceeded, os.ErrDeadlineExceeded, errors.ErrUnsupported}

// maxWrapped bounds the errors that are taken from one.
const maxWrapped = 32

func toRemote(err error) *remoteError {
	if err == nil {
		return nil
	}
	err = usable(err)
	return &remoteError{errwire.Encode(err, otherCauses), textsOf(err)}
}

// usable returns err, or a plain error in its place if its methods panic, as those of a nil *T usually do.
func usable(err error) (result error) {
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
	if err != nil {
		textsOf(err)
		errwire.Encode(err, otherCauses)
	}
	return err
}

func textsOf(err error) (texts []string) {
	for queue := []error{err}; len(queue) > 0 && len(texts) < maxWrapped; queue = queue[1:] {
		if queue[0] == nil {
			continue
		}
		texts = append(texts, queue[0].Error())
		switch wrapper := queue[0].(type) { //nolint:errorlint // this is the unwrapping
		case *remoteError:
			texts = append(texts, wrapper.Texts[1:]...)
		case interface{ Unwrap() error }:
			queue = append(queue, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, wrapper.Unwrap()...)
		}
	}
	return texts
}

func (e *remoteError) err() error {
	if e == nil {
		return nil
	}
	return e
}

func (e *remoteError) Error() string { return e.Texts[0] }

func (e *remoteError) Unwrap() error { return errwire.Decode(e.Encoded, otherCauses) }

// Is goes by the text, since an error's identity does not cross between processes.
func (e *remoteError) Is(target error) bool { return slices.Contains(e.Texts, target.Error()) }
