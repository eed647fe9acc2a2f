package npy

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/mpjgo/mpj/mpi"
)

// dtypeOf returns the dtype that lies in memory as a Go type does.
func dtypeOf(t reflect.Type) (dtype, error) {
	d := dtype{size: int(t.Size())}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[mpi.BFloat16]():
		return d, fmt.Errorf("%w: NumPy has no type for mpi.BFloat16; use a slice of float32, and convert with Float32 or mpi.NewBFloat16", mpi.ErrType)
	case t == reflect.TypeFor[mpi.Float16]() || zero.CanFloat():
		d.kind = 'f'
	case t.Kind() == reflect.Bool:
		d.kind = 'b'
	case zero.CanInt():
		d.kind = 'i'
	case zero.CanUint():
		d.kind = 'u'
	case zero.CanComplex():
		d.kind = 'c'
	case t.Kind() == reflect.Struct:
		return recordOf(t)
	case t.Kind() == reflect.Array:
		return d, fmt.Errorf("%w: the elements are %v; view them with mpi.Flat, and add their length to the shape", mpi.ErrType, t)
	default:
		return d, fmt.Errorf("%w: a file cannot hold %v; use booleans, numbers, or structs of those", mpi.ErrType, t)
	}
	return d, nil
}

// recordOf returns the dtype of a struct. Blank fields are padding.
func recordOf(t reflect.Type) (d dtype, err error) {
	d = dtype{kind: record, size: int(t.Size())}
	taken := map[string]bool{}
	for member := range t.Fields() {
		if member.Type.Size() == 0 {
			continue
		}
		f, elem := field{name: cmp.Or(member.Tag.Get("npy"), member.Name), offset: int(member.Offset)}, member.Type
		for ; elem.Kind() == reflect.Array; elem = elem.Elem() {
			f.shape = append(f.shape, elem.Len())
		}
		if f.dtype, err = dtypeOf(elem); err != nil {
			return d, fmt.Errorf("field %s of %v: %w", member.Name, t, err)
		}
		if member.Name == "_" {
			continue
		}
		if taken[f.name] {
			return d, fmt.Errorf("%w: two fields of %v have the name %q; change a tag", mpi.ErrType, t, f.name)
		}
		d.fields, taken[f.name] = append(d.fields, f), true
	}
	if len(d.fields) == 0 {
		return d, fmt.Errorf("%w: %v has no field with a name and data", mpi.ErrType, t)
	}
	return d, nil
}
