package mpi

import (
	"fmt"
	"sync"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/value"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// SendValue sends a deep copy of v, which may hold strings, slices, maps, pointers
// and interfaces. A named type inside an interface needs gob.Register in every
// process; without that, an error travels as its text. A value that would not arrive
// as it is, such as one with an unexported field or a cycle, is [ErrType], and nothing is sent.
func SendValue[T any](c *Comm, v T, dest, tag int) error {
	room := encodingRoom.Get().(*[]byte)
	defer encodingRoom.Put(room)
	var err error
	*room, err = value.Append((*room)[:0], v)
	t := sendingValue(c, &core.Transfer{}, "SendValue to", *room, err, dest, tag)
	if t.Given {
		*room = make([]byte, 0, len(*room))
	}
	_, err = c.do(t)
	return err
}

// encodingRoom keeps the memory of finished sends, since new memory costs more than filling it.
var encodingRoom = sync.Pool{New: func() any { return new([]byte) }}

// IsendValue starts a SendValue. v may change as soon as it returns.
func IsendValue[T any](c *Comm, v T, dest, tag int) *Request {
	data, err := value.Encode(v)
	return c.initiate(sendingValue(c, &core.Transfer{}, "IsendValue to", data, err, dest, tag))
}

// RecvValue receives a value of any size that was sent as a T. A message of
// another type is consumed, and is [ErrType]. The status counts 1 for a value.
func RecvValue[T any](c *Comm, source, tag int) (T, Status, error) {
	var data []value.Byte
	t := receivingValue[T]("RecvValue from", &data, source, tag)
	status, err := c.do(t)
	return receivedValue[T](c, t.Call, data, status, err)
}

// A Future is a value that is being received.
type Future[T any] struct {
	request *Request
	call    core.Call
	data    []value.Byte

	decode sync.Once // sets the fields below
	value  T
	status Status
	err    error
}

// IrecvValue starts a RecvValue.
func IrecvValue[T any](c *Comm, source, tag int) *Future[T] {
	f := new(Future[T])
	t := receivingValue[T]("IrecvValue from", &f.data, source, tag)
	f.call = t.Call
	f.request = c.initiate(t)
	return f
}

// Wait returns the value once it has arrived. It may be called again, from any
// goroutine, and gives the same.
func (f *Future[T]) Wait() (T, Status, error) {
	status, err := f.request.Wait()
	f.decode.Do(func() {
		f.value, f.status, f.err = receivedValue[T]((*Comm)(f.request.core().Comm()), f.call, f.data, status, err)
		f.data = nil
	})
	return f.value, f.status, f.request.core().Comm().Return(f.err)
}

// Request returns the receive of the encoded value, for Test, Done, Cancel,
// [WaitAny] and the like. Only [Future.Wait] reports a value of another type.
func (f *Future[T]) Request() *Request { return f.request }

// sendingValue fills in t as the send of an encoding, or of the error that came in its place.
// It gives up a long encoding that has little spare capacity, if that saves a copy.
func sendingValue(c *Comm, t *core.Transfer, name string, data []byte, err error, dest, tag int) *core.Transfer {
	describe(t, name, core.Standard, raw.Slice[value.Byte](data), dest, tag, nil).Err = valueError(err)
	t.Given = len(data) > xdev.MaxFrame && cap(data)/2 <= len(data) && c.core().HandsOverTo(dest)
	return t
}

func receivingValue[T any](name string, data *[]value.Byte, source, tag int) *core.Transfer {
	t := growing(name, data, source, tag)
	t.Err = valueError(value.Check[T]())
	return t
}

func valueError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrType, err)
}

// receivedValue decodes what a receive got, if it ended without err.
func receivedValue[T any](c *Comm, k core.Call, data []value.Byte, status Status, err error) (T, Status, error) {
	var v T
	status.Count = 0
	if err != nil || k.Peer == ProcNull {
		return v, status, err
	}
	if v, err = value.Adopt[T](raw.Bytes(data)); err == nil {
		status.Count = 1
	}
	return v, status, c.failCall(k, valueError(err))
}
