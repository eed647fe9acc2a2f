package datatype

import (
	"fmt"
	"math"
)

// Check reports whether count instances of l can be used on a slice that has
// element type elem and is bytes long. They must lie inside it (ErrCount), and
// each of their primitives must fall on a primitive of the same kind (ErrType).
// After the first call for an element type, it takes constant time.
func Check(l *Layout, elem Type, bytes, count int) error {
	if err := checkArgs(l, count); err != nil {
		return err
	}
	if count == 0 || l.size == 0 {
		return nil
	}
	if count > l.instancesOn(elem) {
		return fmt.Errorf("%w: a layout of %v does not fall on matching elements or fields in a slice of %v; check its types, byte offsets and extent",
			ErrType, l.elem, elem)
	}
	data, ok := l.reach(count)
	if !ok {
		return errTooLarge
	}
	if data.lo < 0 || data.hi > bytes {
		return fmt.Errorf("%w: with count %d the layout spans bytes %d to %d, but the slice has %d bytes",
			ErrCount, count, data.lo, data.hi, bytes)
	}
	return nil
}

// reach returns the true bounds of count > 0 instances, and whether they and their size are in range.
func (l *Layout) reach(count int) (span, bool) {
	if count == 1 {
		return l.data, true
	}
	data, ok1 := piece{count: count, stride: l.Extent()}.cover(l.data)
	_, ok2 := product(count, l.size)
	return data, ok1 && ok2
}

// A fit records how many instances of a layout suit a slice of elem.
type fit struct {
	elem      Type
	instances int
	next      *fit
}

func (l *Layout) instancesOn(elem Type) int {
	known := l.fits.Load()
	for f := known; f != nil; f = f.next {
		if f.elem == elem {
			return f.instances
		}
	}
	m := matcher{elem: elem, seen: map[placement]bool{}}
	if e := OfType(elem); e != nil && e.sig.solid != 0 {
		m.elem = e.sig.solid // a slice of [3]float64 is as good as a slice of float64
	} else {
		m.fields = e
	}
	if m.elem.Size() == 0 {
		return 0
	}
	instances := m.leading(0, math.MaxInt, l.Extent(), func(at int) bool { return m.layout(l, at) })
	// If another goroutine got in first, a later call repeats the work.
	l.fits.CompareAndSwap(known, &fit{elem, instances, known})
	return instances
}

// A matcher lays layouts over an endless slice of elem. Only offsets modulo the
// size of elem matter, so its work does not grow with the counts in a layout.
type matcher struct {
	elem   Type
	fields *Layout // of elem, unless that is a primitive
	seen   map[placement]bool
}

type placement struct {
	layout *Layout
	at     int
}

func (m *matcher) wrap(offset int) int {
	size := m.elem.Size()
	return (offset%size + size) % size
}

// leading returns how many of count offsets, stride apart, pass before one fails.
func (m *matcher) leading(first, count, stride int, pass func(at int) bool) int {
	first = m.wrap(first)
	for i, at := 0, first; i < count; i++ {
		if !pass(at) {
			return i
		}
		if at = m.wrap(at + stride); at == first {
			break
		}
	}
	return count
}

// layout reports whether l may lie at an offset. Padding is copied too, so it must fall on padding.
func (m *matcher) layout(l *Layout, at int) bool {
	if l.pieces.len() == 0 {
		p, within := m.primitiveAt(at)
		return p == l.elem && within == 0
	}
	if l.contents.Combiner == CombinerNamed && l.elem == m.elem && at == 0 || m.seen[placement{l, at}] {
		return true
	}
	for i := range l.pieces.len() {
		if p := l.pieces.at(i); p.layout.size > 0 && m.leading(at+p.offset, p.count, p.stride, func(at int) bool { return m.layout(p.layout, at) }) < p.count {
			return false
		}
	}
	m.seen[placement{l, at}] = true
	return true
}

// primitiveAt returns the primitive or padding of elem that holds the byte at an offset, and where in it that byte is.
func (m *matcher) primitiveAt(at int) (p Type, within int) {
	l := m.fields
	if l == nil {
		return m.elem, at
	}
	for l.pieces.len() > 0 {
		field := l.pieces.at(lastAtMost(l.pieces.offsets, at))
		l, at = field.layout, (at-field.offset)%field.layout.size
	}
	return l.elem, at
}
