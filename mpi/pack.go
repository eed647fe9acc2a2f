package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpjbuf"
	"github.com/mpjgo/mpj/xdev"
)

// Packed is a byte of packed data. Any call can carry a []Packed, which matches
// only another []Packed.
type Packed = datatype.Packed

// Pack appends the elements of buf to data, and returns the result, as append
// does. On an error it returns data unchanged.
func Pack[T any](data []Packed, buf []T, opts ...Option) ([]Packed, error) {
	src, err := selected(buf, opts, sendLayout, reading)
	if err != nil {
		return data, failLocal("Pack", err)
	}
	longer := slices.Grow(data, src.Len)[:len(data)+src.Len]
	xdev.Copy(xdev.Contiguous(raw.Bytes(longer[len(data):])), src)
	return longer, nil
}

// Unpack fills buf from the front of data, and returns the rest. Packed data does
// not record its types; an [mpjbuf.Buffer] does.
func Unpack[T any](data []Packed, buf []T, opts ...Option) (rest []Packed, err error) {
	dst, err := selected(buf, opts, recvLayout, writing)
	if err == nil {
		err = checkLeft(dst.Len, len(data))
	}
	if err != nil {
		return data, failLocal("Unpack", err)
	}
	xdev.Copy(dst, xdev.Contiguous(raw.Bytes(data[:dst.Len])))
	return data[dst.Len:], nil
}

func checkLeft(need, left int) error {
	if need > left {
		return fmt.Errorf("%w: the buffer takes %d bytes, and %d are left", ErrCount, need, left)
	}
	return nil
}

// PackSize returns the number of bytes that [Pack] appends for these arguments.
func PackSize[T any](buf []T, opts ...Option) (int, error) {
	src, err := selected(buf, opts, sendLayout, reading)
	return src.Len, failLocal("PackSize", err)
}

// selected returns what the options select of buf.
func selected[T any](buf []T, opts []Option, allowed optionKind, u use) (xdev.Buffer, error) {
	o := operandOf(&operand{}, buf)
	if err := apply(opts, allowed, o, o); err != nil {
		return xdev.Buffer{}, err
	}
	return o.buffer(1, u)
}

// SendBuffer is [Send] for a committed buffer, which travels as [Packed] data
// without being copied first.
func SendBuffer(c *Comm, b *mpjbuf.Buffer, dest, tag int) error {
	k := core.Call{Name: "SendBuffer to", Peer: dest, Tag: tag}
	var sendErr error
	err := b.View(func(encoding []byte) error {
		_, sendErr = c.do(describe(&core.Transfer{}, k.Name, core.Standard, raw.Slice[Packed](encoding), dest, tag, nil))
		return nil
	})
	if err != nil {
		return c.failCall(k, err)
	}
	return sendErr
}

// RecvBuffer replaces the contents of b with a message of any length from
// [SendBuffer], and leaves b committed. If it fails, b is left empty.
func RecvBuffer(c *Comm, b *mpjbuf.Buffer, source, tag int) (Status, error) {
	k := core.Call{Name: "RecvBuffer from", Peer: source, Tag: tag}
	if err := b.Clear(); err != nil {
		return emptyStatus, c.failCall(k, err)
	}
	m, status, err := c.mprobe(k.Name, source, tag, true)
	if err != nil {
		return status, err
	}
	if source == ProcNull {
		return status, c.failCall(k, b.Commit())
	}
	var recvErr error
	receive := func(encoding []byte) error {
		status, recvErr = receiveMessage(m, k.Name, raw.Slice[Packed](encoding), nil).Wait()
		return recvErr
	}
	err = b.Load(status.Count, receive)
	if recvErr != nil {
		return status, recvErr
	}
	if !(*core.Message)(m).Received() {
		_ = receive(nil) // there was no room; this drops the message, so that its sender goes on
	}
	return status, c.failCall(k, err)
}
