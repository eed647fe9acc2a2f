package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"reflect"
)

const (
	// maxDepth keeps the recursion far from the limit on a goroutine's stack,
	// which is fatal. A struct and the pointer to it are a level each.
	maxDepth = 1 << 18
	// maxBytes stops a small graph that would expand into an immense tree.
	maxBytes = min(1<<36, math.MaxInt/2)

	// A cycle goes on for ever, so only references this deep need be checked for one.
	cycleDepth = 256
	// The size under a reference is remembered if it took this many steps to find, or is this many bytes.
	worthKeeping = 256
)

var (
	errCycle = errors.New("the value has a cycle; replace the pointers that lead back with indices")
	errDeep  = fmt.Errorf("the value nests more than %d levels deep; use a slice in place of a linked list", maxDepth)
	errLarge = fmt.Errorf("the value takes more than %d GiB, counting shared slices each time they are reached; share pointers to them instead", (maxBytes+1)>>30)
)

// A measurer finds the room for an encoding before it is allocated, and refuses a value
// that has a cycle or is too large. It counts nothing for what marshalers and errors will add.
type measurer struct {
	sizes map[reference]int // -1 while the walk is still below the reference
	steps int
}

type reference struct {
	plan    *plan
	address uintptr
	length  int
}

// measure returns the room for the encoding of v.
func measure(p *plan, v reflect.Value) int {
	m := measurer{sizes: map[reference]int{}}
	return m.size(p, v, 0)
}

func sum(a, b int) int {
	if a+b > maxBytes {
		refuseIf(errLarge)
	}
	return a + b
}

// lengthSize returns the bytes that encoder.length takes for n.
func lengthSize(n int) int { return (bits.Len(uint(n)+1) + 6) / 7 }

func (m *measurer) size(p *plan, v reflect.Value, depth int) (total int) {
	if m.steps++; p.fixed || p.opaque() {
		return p.least
	}
	switch p.step {
	case asString:
		return lengthSize(v.Len()) + v.Len()
	case asArray:
		return m.elements(p.elem, v, depth)
	case asStruct:
		for _, f := range p.fields {
			total = sum(total, m.size(f.plan, v.Field(f.index), depth+1))
		}
		return total
	}
	switch {
	case v.IsNil():
		return 1
	case depth >= maxDepth:
		refuseIf(errDeep)
	case p.step == asPointer && p.elem.fixed && p.elem.least < worthKeeping:
		return 1 + p.elem.least // it leads no further, and is too small to remember
	case p.step != asInterface:
		return m.reference(p, v, depth)
	}
	v = v.Elem()
	if info := infoOf(v.Type()); info.err == nil && !travelsAsText(v) {
		total = m.size(info.plan, v, depth+1)
	}
	return 1 + total
}

func (m *measurer) reference(p *plan, v reflect.Value, depth int) int {
	ref := reference{plan: p, address: v.Pointer()}
	if p.step == asSlice {
		ref.length = v.Len()
	}
	if size, known := m.sizes[ref]; known {
		if size < 0 {
			refuseIf(errCycle)
		}
		if p.step != asSlice {
			return binary.MaxVarintLen32 // its number
		}
		return size
	}
	if depth >= cycleDepth {
		m.sizes[ref] = -1
	}
	steps, size := m.steps, 1
	switch p.step {
	case asPointer:
		size += m.size(p.elem, v.Elem(), depth+1)
	case asSlice:
		size = lengthSize(v.Len()) + p.elem.padding(1, v.Len()) + m.elements(p.elem, v, depth)
	default:
		size += lengthSize(v.Len()) + m.entries(p, v, depth)
	}
	if m.steps-steps >= worthKeeping || size >= worthKeeping && p.step != asSlice || depth >= cycleDepth {
		m.sizes[ref], m.steps = size, steps
	}
	return sum(0, size)
}

func (m *measurer) elements(elem *plan, v reflect.Value, depth int) (total int) {
	if elem.fixed || elem.least == 0 {
		return v.Len() * elem.least
	}
	for i := range v.Len() {
		total = sum(total, m.size(elem, v.Index(i), depth+1))
	}
	return total
}

func (m *measurer) entries(p *plan, v reflect.Value, depth int) (total int) {
	if p.key.fixed && p.elem.fixed {
		return v.Len() * (p.key.least + p.elem.least)
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for entries := v.MapRange(); entries.Next(); {
		key.SetIterKey(entries)
		elem.SetIterValue(entries)
		total = sum(sum(total, m.size(p.key, key, depth+1)), m.size(p.elem, elem, depth+1))
	}
	return total
}
