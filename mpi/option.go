package mpi

import (
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/xdev"
)

// A Datatype says where the elements of a message lie in a slice. See [TypeVector] and its kin.
type Datatype = *datatype.Layout

// An Option says which elements of a slice a call uses. Without one it uses all.
// An option that a call has no use for is [ErrArg].
type Option struct {
	kind   optionKind
	layout Datatype
	count  int
	displs []int
}

type optionKind uint8

const (
	sendLayout optionKind = 1 << iota
	recvLayout
	sendDispls
	recvDispls
	targetLayout
	fileLayout
	layouts = sendLayout | recvLayout
)

// As uses count instances of t in each of the call's buffers. In a gather,
// scatter or alltoall, that is for each rank. In their v forms, the counts and
// displacements are in instances of t, and count is not used.
func As(t Datatype, count int) Option { return Option{kind: layouts, layout: t, count: count} }

// SendAs is As for the send buffer alone.
func SendAs(t Datatype, count int) Option { return Option{kind: sendLayout, layout: t, count: count} }

// RecvAs is As for the receive buffer alone.
func RecvAs(t Datatype, count int) Option { return Option{kind: recvLayout, layout: t, count: count} }

// SendDispls says where each rank's block starts in the send buffer of a v form.
// Without it, the blocks follow each other.
func SendDispls(displs []int) Option { return Option{kind: sendDispls, displs: displs} }

// RecvDispls is SendDispls for the receive buffer.
func RecvDispls(displs []int) Option { return Option{kind: recvDispls, displs: displs} }

// An operand is a slice argument, stripped of its Go type, with its options.
type operand struct {
	data   []byte
	typ    datatype.Type
	err    error // why its type cannot be sent
	layout Datatype
	count  int
	displs []int
}

func operandOf[T any](o *operand, s []T) *operand {
	if o.typ, o.err = datatype.TypeOf[T](); o.err == nil {
		o.data = raw.Bytes(s)
	}
	return o
}

// operandsOf is operandOf for both slices of a call.
func operandsOf[T any](s, r *operand, send, recv []T) (_, _ *operand) {
	if s.typ, s.err = datatype.TypeOf[T](); s.err == nil {
		s.data, r.data, r.typ = raw.Bytes(send), raw.Bytes(recv), s.typ
	} else {
		r.err = s.err
	}
	return s, r
}

// apply gives the options to the operands. One that the call does not have is nil.
func apply(opts []Option, allowed optionKind, send, recv *operand) error {
	for i := range opts {
		o := &opts[i]
		kind := o.kind & allowed
		switch {
		case kind == 0:
			return fmt.Errorf("%w: option %d does not apply to this call", ErrArg, i+1)
		case kind&layouts != 0 && o.layout == nil:
			return fmt.Errorf("%w: the datatype of option %d is nil", ErrType, i+1)
		case kind == sendDispls:
			send.displs = o.displs
		case kind == recvDispls:
			recv.displs = o.displs
		}
		if kind&sendLayout != 0 {
			send.layout, send.count = o.layout, o.count
		}
		if kind&recvLayout != 0 {
			recv.layout, recv.count = o.layout, o.count
		}
	}
	return nil
}

// A use says whether a call reads or writes a buffer.
type use bool

const (
	reading use = false
	writing use = true
)

// wireType returns the type that the operand's messages have.
func (o *operand) wireType() datatype.Type {
	if o.layout == nil {
		return o.typ
	}
	return o.layout.Elem()
}

// buffer returns what the operand selects for the given number of equal blocks.
func (o *operand) buffer(blocks int, u use) (xdev.Buffer, error) {
	if o.layout == nil || o.err != nil {
		return xdev.Contiguous(o.data), o.err
	}
	if o.count < 0 || blocks > 0 && o.count > math.MaxInt/blocks {
		return xdev.Buffer{}, fmt.Errorf("%w: %d instances of a datatype", ErrCount, o.count)
	}
	return o.instances(o.count*blocks, u)
}

// into sets the empty b to buffer(1, u) of an operand that has no error, with no copy on the usual path.
func (o *operand) into(b *xdev.Buffer, u use) error {
	if o.layout != nil {
		return o.layOut(b, u)
	}
	b.Data, b.Len = o.data, len(o.data)
	return nil
}

func (o *operand) layOut(b *xdev.Buffer, u use) (err error) {
	*b, err = o.buffer(1, u)
	return err
}

// instances returns the first n instances of the operand's datatype, or elements if it has none.
func (o *operand) instances(n int, u use) (xdev.Buffer, error) {
	if o.layout == nil {
		if have := len(o.data) / o.typ.Size(); n > have {
			return xdev.Buffer{}, fmt.Errorf("%w: the counts reach to element %d, and the slice has %d", ErrCount, n, have)
		}
		return xdev.Contiguous(o.data[:n*o.typ.Size()]), nil
	}
	if err := datatype.Check(o.layout, o.typ, len(o.data), n); err != nil {
		return xdev.Buffer{}, err
	}
	size := n * o.layout.Size()
	if size == 0 || o.layout.Dense() {
		return xdev.Contiguous(o.data[:size]), nil
	}
	if u == writing && o.layout.Overlaps(n) {
		return xdev.Buffer{}, fmt.Errorf("%w: the datatype names an element twice, so nothing can be received into it", ErrBuffer)
	}
	return xdev.Buffer{Data: o.data, Layout: o.layout, Len: size}, nil
}

// unit returns the bytes of data in what the operand's counts count.
func (o *operand) unit() int {
	if o.layout != nil {
		return o.layout.Size()
	}
	return o.typ.Size()
}
