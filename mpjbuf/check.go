package mpjbuf

import (
	"fmt"
	"math"
	"reflect"
	"sort"

	"github.com/mpjgo/mpj/internal/base/caller"
)

// Check reports whether count instances of l can be used on a slice that has
// element type elem and is bytes long. They must lie inside it (ErrCount), and
// each of their primitives must fall on a primitive of the same kind (ErrType).
// After the first call for an element type, it takes constant time.
func (l *Layout) Check(elem Type, bytes, count int) error {
	if err := checkArgs(l, count); err != nil {
		return err
	}
	if count == 0 || l.size == 0 {
		return nil
	}
	if count > l.instancesOn(elem) {
		return caller.Return(fmt.Errorf("%w: a layout of %v does not fall on matching elements or fields in a slice of %v; check its types, byte offsets and extent",
			ErrType, l.elem, elem))
	}
	data, ok := l.reach(count)
	if !ok {
		return caller.Return(errTooLarge)
	}
	if data.lo < 0 || data.hi > bytes {
		return caller.Return(fmt.Errorf("%w: with count %d the layout spans bytes %d to %d, but the slice has %d bytes",
			ErrCount, count, data.lo, data.hi, bytes))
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
	if e, ok := elementsByType.Load(elem); ok {
		// A slice of [3]float64 is as good as a slice of float64.
		if e := e.(*element); e.sig.solid != 0 {
			m.elem = e.sig.solid
		} else {
			m.goType = e.goType
		}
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
	goType reflect.Type // of elem, unless that is a primitive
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

func (m *matcher) layout(l *Layout, at int) bool {
	if l.goType != nil {
		return at == 0 && l.elem == m.elem || m.value(l.goType, at)
	}
	if m.seen[placement{l, at}] {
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

// value reports whether a t may lie at an offset. Its padding is copied too,
// so that must not fall on a field.
func (m *matcher) value(t reflect.Type, at int) bool {
	switch {
	case t.Size() == 0:
		return true
	case t.Kind() == reflect.Array:
		return m.leading(at, t.Len(), int(t.Elem().Size()), func(at int) bool { return m.value(t.Elem(), at) }) == t.Len()
	case t.Kind() == reflect.Struct:
		end := 0
		for f := range t.Fields() {
			if !m.padding(at+end, int(f.Offset)-end) || !m.value(f.Type, m.wrap(at+int(f.Offset))) {
				return false
			}
			end = int(f.Offset + f.Type.Size())
		}
		return m.padding(at+end, int(t.Size())-end)
	}
	p, within := m.primitiveAt(at)
	return p == primitiveOf(t) && within == 0
}

func (m *matcher) padding(at, size int) bool {
	return m.leading(at, size, 1, func(at int) bool {
		p, _ := m.primitiveAt(at)
		return p == 0
	}) == size
}

// primitiveAt returns the primitive of elem that holds the byte at
// an offset, or 0 for padding, and where in the primitive that byte is.
func (m *matcher) primitiveAt(at int) (p Type, within int) {
	if m.goType == nil {
		return m.elem, at
	}
	for t := m.goType; at < int(t.Size()); {
		switch t.Kind() {
		case reflect.Array:
			t = t.Elem()
			at %= int(t.Size())
		case reflect.Struct:
			f := t.Field(sort.Search(t.NumField(), func(i int) bool { return int(t.Field(i).Offset) > at }) - 1)
			t, at = f.Type, at-int(f.Offset)
		default:
			return primitiveOf(t), at
		}
	}
	return 0, 0
}
