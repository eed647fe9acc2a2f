package value

import (
	"reflect"
	"slices"
	"unsafe"
)

// A pointer or a map is written in full once, and after that as its number. It gets
// the number when its encoding ends, so a number can never describe a cycle.

// An identity tells one pointer or map from another. A struct and its first field have one address.
type identity struct {
	address unsafe.Pointer
	typ     reflect.Type
}

// identities numbers those that have been written. Few values share anything, and a map of
// all would take most of the time. So a search goes on only for an address that is marked.
type identities struct {
	list    []identity
	numbers map[identity]int // of the first entries of list; a search adds the rest

	marks map[uintptr]*regionMarks // by address / regionSize
	// Neighbours in a value are mostly neighbours in memory.
	lastRegion uintptr
	lastMarks  *regionMarks
}

// regionMarks have a bit for every 8 bytes of a region of memory.
type regionMarks [regionSize / 8 / 64]uint64

const (
	regionSize = 8 << 10
	// Up to shortList identities are searched in order, and not marked.
	shortList = 16
)

func (s *identities) mark(id identity) (word *uint64, bit uint64) {
	address := uintptr(id.address)
	if region := address / regionSize; region != s.lastRegion || s.lastMarks == nil {
		if s.marks == nil {
			s.marks = map[uintptr]*regionMarks{}
		}
		if s.lastRegion, s.lastMarks = region, s.marks[region]; s.lastMarks == nil {
			s.lastMarks = new(regionMarks)
			s.marks[region] = s.lastMarks
		}
	}
	return &s.lastMarks[address%regionSize/8/64], 1 << (address / 8 % 64)
}

func (s *identities) find(id identity) (number int, found bool) {
	if len(s.list) <= shortList {
		number = slices.Index(s.list, id)
		return number, number >= 0
	}
	if word, bit := s.mark(id); *word&bit == 0 {
		return 0, false
	}
	if s.numbers == nil {
		s.numbers = make(map[identity]int, len(s.list))
	}
	for i := len(s.numbers); i < len(s.list); i++ {
		s.numbers[s.list[i]] = i
	}
	number, found = s.numbers[id]
	return number, found
}

func (s *identities) add(id identity) {
	s.list = appendDoubling(s.list, id)
	if len(s.list) <= shortList {
		return
	}
	unmarked := s.list[len(s.list)-1:]
	if len(s.list) == shortList+1 {
		unmarked = s.list
	}
	for _, id := range unmarked {
		word, bit := s.mark(id)
		*word |= bit
	}
}

// appendDoubling copies a long list less often than append does.
func appendDoubling[T any](list []T, v T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, len(list)+2)
	}
	return append(list, v)
}

// shared writes a pointer or a map that is not nil.
func (e *encoder) shared(p *plan, v reflect.Value, depth int) {
	id := identity{v.UnsafePointer(), p.typ}
	if number, found := e.written.find(id); found {
		e.length(1 + number)
		return
	}
	if e.length(0); p.step == asMap {
		e.entries(p, v, depth)
	} else {
		e.value(p.elem, v.Elem(), depth+1)
	}
	if depth > 0 { // nothing follows the root
		e.written.add(id)
	}
}

// shared fills in a pointer or a map. n is 0 if that follows, and else 1 plus its number.
func (d *decoder) shared(p *plan, v reflect.Value, n, depth int) {
	if n > 0 {
		damagedIf(n > len(d.made) || !d.made[n-1].Type().AssignableTo(p.typ))
		v.Set(d.made[n-1])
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
	if v.Set(made); depth > 0 { // nothing follows the root
		d.made = appendDoubling(d.made, made)
	}
}
