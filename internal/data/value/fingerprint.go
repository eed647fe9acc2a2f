package value

import (
	"fmt"
	"hash"
	"hash/fnv"
	"reflect"
)

// A fingerprinter hashes a type's definition. Stored values have the result, so
// what it hashes for an existing version of the encoding must never change.
type fingerprinter struct {
	hash    hash.Hash64
	seen    map[reflect.Type]int // numbered in the order of their first visits
	version int
}

// fingerprint returns the hash of a plan's type in a version of the encoding.
func fingerprint(p *plan, version int) uint64 {
	f := fingerprinter{fnv.New64a(), map[reflect.Type]int{}, version}
	f.visit(p)
	return f.hash.Sum64()
}

func (f *fingerprinter) visit(p *plan) {
	fmt.Fprintf(f.hash, "%v %v;", p.typ, p.typ.Kind())
	if number, seen := f.seen[p.typ]; seen {
		f.detail("type %d;", number) // types of different scopes or packages can have one name
		return
	}
	f.seen[p.typ] = len(f.seen)
	switch {
	case p.step == asMarshaled:
		f.detail("marshaler %d;", marshalerOf(p.typ))
	case p.step == asTime:
		f.detail("time;")
	case p.typ.Kind() == reflect.Struct:
		for _, field := range p.fields {
			fmt.Fprintf(f.hash, "%s:", p.typ.Field(field.index).Name)
			f.visit(field.plan)
		}
		f.detail("end %t;", p.step == asFiller)
	case p.typ.Kind() == reflect.Array:
		f.detail("length %d;", p.typ.Len())
		f.visit(p.elem)
	case p.step == asMap:
		f.visit(p.key)
		f.visit(p.elem)
	case p.elem != nil:
		f.visit(p.elem)
	}
}

// detail hashes what versions 1 and 2 leave out.
func (f *fingerprinter) detail(format string, args ...any) {
	if f.version >= 3 {
		fmt.Fprintf(f.hash, format, args...)
	}
}
