package value

import (
	"errors"
	"fmt"
	"reflect"
)

const (
	// maxDepth keeps gob's recursion far from the limit on a goroutine's stack,
	// which is fatal. A struct and the pointer to it are a level each.
	maxDepth = 1 << 18
	// maxParts stops a small graph that gob would expand into an immense tree.
	maxParts = 1 << 30
)

var (
	errCycle = errors.New("the value has a cycle, which gob cannot carry; replace the pointers that lead back with indices")
	errDeep  = fmt.Errorf("the value nests more than %d levels deep; use a slice in place of a linked list", maxDepth)
	errLarge = fmt.Errorf("the value has more than %d parts, counting shared ones each time they are reached; replace shared pointers with indices", maxParts)
)

// checkGraph finds what the type of v cannot tell: cycles, excessive size, and
// unfit types inside interfaces.
func checkGraph(v reflect.Value) error {
	_, err := graphWalk{}.visit(v, 0)
	return err
}

// A graphWalk holds the shape under each reference. It is zero while the walk is still below it.
type graphWalk map[reference]shape

type reference struct {
	typ     reflect.Type
	address uintptr
	length  int
}

// A shape measures the tree that gob makes of a value.
type shape struct{ parts, height int }

func (w graphWalk) visit(v reflect.Value, depth int) (shape, error) {
	info := infoOf(v.Type())
	if info.err != nil || !info.open || isNil(v) {
		return shape{parts: 1}, info.err
	}
	if depth >= maxDepth {
		return shape{}, errDeep
	}
	ref := reference{typ: v.Type()}
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		ref.address = v.Pointer()
	case reflect.Slice:
		ref.address, ref.length = v.Pointer(), v.Len()
	default:
		return w.visitChildren(v, depth)
	}
	if s, seen := w[ref]; seen {
		if s.parts == 0 {
			return s, errCycle
		}
		return s, nil
	}
	w[ref] = shape{}
	s, err := w.visitChildren(v, depth)
	w[ref] = s
	return s, err
}

func (w graphWalk) visitChildren(v reflect.Value, depth int) (shape, error) {
	total := shape{parts: 1}
	for _, child := range children(v) {
		s, err := w.visit(child, depth+1)
		switch {
		case err != nil:
			return total, err
		case s.parts > maxParts-total.parts:
			return total, errLarge
		case depth+s.height >= maxDepth:
			return total, errDeep
		}
		total = shape{total.parts + s.parts, max(total.height, s.height+1)}
	}
	return total, nil
}

// children returns what gob encodes of v. It is a slice, not an iterator, to
// keep the frames of the recursion few and small.
func children(v reflect.Value) []reflect.Value {
	var all []reflect.Value
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		all = append(all, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if f := v.Field(i); f.CanInterface() {
				all = append(all, f)
			}
		}
	case reflect.Map:
		for key, elem := range v.Seq2() {
			all = append(all, key, elem)
		}
	default:
		all = make([]reflect.Value, v.Len())
		for i := range all {
			all[i] = v.Index(i)
		}
	}
	return all
}
