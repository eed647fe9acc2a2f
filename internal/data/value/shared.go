package value

import (
	"reflect"
	"unsafe"
)

// A pointer or a map is written in full once, and after that as its number. It gets
// the number when its encoding ends, so a number can never describe a cycle.

// An identity tells one pointer or map from another. A struct and its first field have one address.
type identity struct {
	address unsafe.Pointer
	typ     reflect.Type
}

// addressIn returns the one word of an addressable pointer or map.
func addressIn(v reflect.Value) *unsafe.Pointer {
	return (*unsafe.Pointer)(unsafe.Pointer(v.UnsafeAddr()))
}

// identities numbers those that have been written. Few values share anything, and a map of
// all would take most of the time. So a search goes on only for an address that is marked.
type identities struct {
	list    numbered
	numbers map[identity]int // of the first entries of list; a search adds the rest
	marks   marks
}

// Up to shortList identities are searched in order, and not marked.
const shortList = 16

func (s *identities) find(p *plan, address unsafe.Pointer) (number int, found bool) {
	id := identity{address, p.typ}
	if s.list.len() <= shortList {
		for i := range s.list.len() {
			if s.list.addresses.at(i) == address && s.list.identity(i) == id {
				return i, true
			}
		}
		return 0, false
	}
	if word, bit := s.marks.of(p, address); *word&bit == 0 {
		return 0, false
	}
	if s.numbers == nil {
		s.numbers = make(map[identity]int, s.list.len())
	}
	for i := len(s.numbers); i < s.list.len(); i++ {
		s.numbers[s.list.identity(i)] = i
	}
	number, found = s.numbers[id]
	return number, found
}

func (s *identities) add(p *plan, address unsafe.Pointer) {
	if s.list.len() == shortList {
		for i := range shortList {
			s.marks.set(s.list.at(i))
		}
	}
	if s.list.add(p, address); s.list.len() > shortList {
		s.marks.set(p, address)
	}
}

// shared writes a pointer or a map that is not nil.
func (e *encoder) shared(p *plan, v reflect.Value, depth int) {
	address := *addressIn(v)
	if number, found := e.written.find(p, address); found {
		e.length(1 + number)
		return
	}
	if e.length(0); p.step == asMap {
		e.entries(p, v, depth)
	} else {
		e.value(p.elem, v.Elem(), depth+1)
	}
	if depth > 0 { // nothing follows the root
		e.written.add(p, address)
	}
}

// shared fills in a pointer or a map. n is 0 if that follows, and else 1 plus its number.
func (d *decoder) shared(p *plan, v reflect.Value, n, depth int) {
	if n > 0 {
		damagedIf(n > d.made.len())
		id := d.made.identity(n - 1)
		damagedIf(!id.typ.AssignableTo(p.typ))
		*addressIn(v) = id.address
		return
	}
	var made reflect.Value
	if p.step == asMap {
		made = d.entries(p, d.length(), depth)
	} else {
		d.claim(1, p.elem.least)
		made = reflect.New(p.elem.typ)
		d.value(p.elem, made.Elem(), depth+1)
	}
	address := made.UnsafePointer()
	if *addressIn(v) = address; depth > 0 { // nothing follows the root
		d.made.add(p, address)
	}
}
