package npy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/mpi"
)

// match returns the conversion of a file's field to a slice's, unless that could change a value.
// A whole element is a field without a name. path is the names of the fields so far, as in ".pos.x".
func match(from, to field, path string) (conversion, error) {
	if from.dtype.kind == 'S' && path != "" {
		from.dtype, from.shape = dtype{kind: 'u', size: 1}, append(slices.Clip(from.shape), from.dtype.size)
	}
	c := conversion{from: from, to: to, count: to.count()}
	var remedy string
	switch d := from.dtype; {
	case otherKinds[d.kind] != "":
		remedy = "save an array of numbers"
	case d.kind != record && d.part().size > 8:
		remedy = "Go has no such type, so convert it with NumPy's astype"
	case !slices.Equal(from.shape, to.shape):
		remedy = "use a Go array of the file's shape"
	case d.kind == record && to.dtype.kind == record:
		return c, c.matchFields(path)
	case d.kind == record:
		remedy = "load a structured array into structs with those fields"
	case !fits(d, to.dtype):
		remedy = "load it into the file's type, which npy.DType gives, or one that holds all its values"
	default:
		return c, nil
	}
	if path != "" {
		path = "in field " + path[1:] + ", "
	}
	return c, fmt.Errorf("%w: %sthe file holds %.500v, and the slice has %.500v; %s", mpi.ErrType, path, from, to, remedy)
}

// String names f's type for a message.
func (f field) String() string {
	if len(f.shape) == 0 {
		return f.dtype.String()
	}
	return fmt.Sprintf("%v of shape %s", f.dtype, tuple(f.shape))
}

// matchFields pairs the fields of two records: those of the same name, and then
// those whose names differ only in case and underscores.
func (c *conversion) matchFields(path string) error {
	from, to := slices.Clone(c.from.dtype.fields), c.to.dtype.fields
	for _, key := range []func(string) string{strings.Clone, loosely} {
		unpaired := map[string][]int{}
		for i, f := range from {
			unpaired[key(f.name)] = append(unpaired[key(f.name)], i)
		}
		var left []field
		for _, f := range to {
			found := unpaired[key(f.name)]
			if len(found) != 1 {
				left = append(left, f)
				continue
			}
			part, err := match(from[found[0]], f, path+"."+f.name)
			if err != nil {
				return err
			}
			c.parts, from[found[0]] = append(c.parts, part), field{}
			delete(unpaired, key(f.name))
		}
		from, to = slices.DeleteFunc(from, func(f field) bool { return f.count()*f.dtype.size == 0 }), left
	}
	var lack string
	switch {
	case len(to) > 0:
		lack = fmt.Sprintf("the file has no field %q", (path + "." + to[0].name)[1:])
	case len(from) > 0:
		lack = fmt.Sprintf("the struct has no field %q", (path + "." + from[0].name)[1:])
	default:
		return nil
	}
	return fmt.Errorf("%w: %s; give the struct the fields of %.500v, by name or with tags such as `npy:\"x\"`", mpi.ErrType, lack, c.from.dtype)
}

func loosely(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// fits reports whether every value of one type is also one of another. A bool is 0 or 1.
func fits(from, to dtype) bool {
	const widening = "buifc"
	return strings.IndexByte(widening, from.kind) <= strings.IndexByte(widening, to.kind) && from.digits() <= to.digits()
}

// digits returns the binary digits of a number's magnitude, or of a float's significand.
func (d dtype) digits() int {
	switch d.kind {
	case 'b':
		return 1
	case 'u':
		return 8 * d.size
	case 'i':
		return 8*d.size - 1
	}
	return map[int]int{2: 11, 4: 24, 8: 53}[d.part().size]
}
