package coll

import (
	"reflect"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/data/kernel"
	"github.com/mpjgo/mpj/xdev"
)

// A mean is what an Avg has beside its Sum. If that is in a wider type, the call's buffers are those of the sums, and these are the user's.
type mean struct {
	kernel.Mean
	send, recv xdev.Buffer
}

var sumTypes = map[reflect.Kind]datatype.Type{reflect.Float32: datatype.Primitive(reflect.Float32, 4), reflect.Int64: datatype.Primitive(reflect.Int64, 8)}

// becomeSum turns the arguments of an Avg into those of its Sum.
func (k *call) becomeSum() {
	c, count := k.comm, k.comm.Group.Size()
	switch midpoint := kernel.Midpoint(k.Type.Kind()); {
	case c.Boundary == 0 && count == 2 && midpoint != nil:
		k.Op.Kernel, k.mean = midpoint, &mean{}
		return
	case c.Boundary == 0:
	case c.Rank < c.Boundary: // the other group's elements are averaged
		count -= c.Boundary
	default:
		count = c.Boundary
	}
	m := &mean{Mean: kernel.MeanOf(k.Type.Kind(), count)}
	if k.mean = m; m.Widen == nil {
		return
	}
	sums := func(n int) xdev.Buffer {
		return xdev.Contiguous(raw.Bytes(make([]uint64, (n*m.Growth+7)/8))[:n*m.Growth])
	}
	m.send, m.recv, k.Send = k.Send, k.Recv, sums(k.Send.Len)
	if k.InPlace = c.Boundary == 0 && k.Recv.Len > 0; k.InPlace {
		k.Recv = k.Send.Slice(0, k.Recv.Len*m.Growth)
	} else {
		k.Recv = sums(k.Recv.Len)
	}
	k.Type, k.Size, k.Op.Kernel = sumTypes[m.Kind], k.Size*m.Growth, kernel.Lookup(kernel.Sum, m.Kind)
	if k.Varying {
		k.blockArgs.Sends.Span, k.blockArgs.Sends.Type = k.Send, k.Type
		k.blockArgs.Sends.Unit *= m.Growth
	}
}

// widenElements is the first step of an Avg.
func widenElements(k *call, _ *step, _ int) {
	if m := k.mean; m.Widen != nil {
		elements := m.send.Data
		if m.send.Layout != nil {
			elements = make([]byte, m.send.Len)
			xdev.Copy(xdev.Contiguous(elements), m.send)
		}
		m.Widen(k.Send.Data, elements[:m.send.Len])
	}
}

// finishMeans follows the Sum, whose result is s.a.
func finishMeans(k *call, s *step, _ int) {
	switch m, sums := k.mean, k.bytes(&s.a); {
	case m.Finish == nil: // the kernel has taken the mean
	case m.Widen == nil:
		m.Finish(sums, sums)
	case m.recv.Layout == nil:
		m.Finish(m.recv.Data[:m.recv.Len], sums)
	default:
		means := make([]byte, m.recv.Len)
		m.Finish(means, sums)
		xdev.Copy(m.recv, xdev.Contiguous(means))
	}
}
