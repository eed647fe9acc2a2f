package sharing

import (
	"go/types"
	"strings"
)

// An access says what code that is not read may do to all that a value leads to.
type access uint8

const (
	read      access = iota // print or encode it, and call its functions
	change                  // that, and write it, unless its type is immutable
	overwrite               // write it whatever its type, as the program itself may
)

// A reach is such code's walk from a value.
type reach struct {
	at           site
	by           *types.Func
	access       access
	keepsResults bool // what the functions that it finds return is given to the rank later
	// pointer and target are where the walk first left the rank's own memory.
	pointer, target *cell
	state           string // or what a library keeps, if it began there
}

type reachKey struct {
	cell   *cell
	access access
	inRank bool
}

// through returns r as it goes on from pointer to target.
func (r reach) through(pointer, target *cell) reach {
	if r.pointer == nil && target.object.owner != oneRank {
		r.pointer, r.target = pointer, target
	}
	return r
}

func (a *analysis) reach(r reach, c *cell) {
	isShared := r.at.inRank && c.object != nil && c.object.owner == allRanks
	if r.access == change && isImmutable(c.typ) && (!isShared || !c.is(memory)) { // a variable can be set, whatever its type
		r.access = read
	} else if r.access == read && isStream(c.typ) && !c.is(opaque) {
		r.access = change
	}
	r.keepsResults = r.keepsResults || nameOf(c.typ) == Module+"mpi.Keyval"
	key := reachKey{c, r.access, r.at.inRank}
	if a.outside.reached[key] {
		return
	}
	a.outside.reached[key] = true
	a.relay(r, c)
	if r.access != read && isShared && (c.is(opaque) || c.is(memory) && !isEmpty(c.typ)) {
		a.writes = append(a.writes, write{at: r.at, kind: unknown, pointer: r.pointer, target: r.target, setting: r.state, by: r.by})
		return
	}
	if c.is(opaque) {
		a.reachHeld(r, c)
		return
	}
	a.callMethods(r, c)
	if parts, ok := fieldTypes(c.typ); ok {
		for i, part := range parts {
			a.reach(r, c.field(i, part))
		}
		return
	}
	if r.access != read && c.is(memory) {
		a.decode(r.at, c.typ)
		a.assign(c, a.outside.anything(r.at.inRank), c.typ, edge{})
	}
	if isFunction(c.typ) {
		a.callBack(r, c, a.outside.anything(r.at.inRank), true)
	} else if a.hasPointers(c.typ) {
		c.eachTarget(func(target *cell) {
			if r.access != read {
				target.object.hasSender = true
			}
			a.reach(r.through(c, target), target)
		})
	}
}

func (a *analysis) reachHeld(r reach, holder *cell) {
	holder.object.held.eachTarget(func(value *cell) { a.reach(r, value) })
}

// relay notes an error or a context that may come back as the result of another call.
func (a *analysis) relay(r reach, c *cell) {
	switch {
	case c == a.outside.setupErrors, c.is(box) && types.Implements(c.typ, errorInterface):
		a.hold(a.outside.errorsOf(r.at), c)
	case r.at.inRank && nameOf(c.typ) == contextType:
		a.hold(a.outside.contexts, c)
	}
}

// callMethods calls those methods of c's value that code which is not read may find.
func (a *analysis) callMethods(r reach, c *cell) {
	finds := func(method *types.Func) bool {
		return method.Exported() && (r.access != read || matches(readingMethods, method.Name()))
	}
	for t := c.typ; ; {
		if _, isPointer := t.Underlying().(*types.Pointer); isPointer || !c.is(memory) {
			a.callMethodSet(r, t, c, finds)
		} else if a.isRead(t) {
			a.callMethodSet(r, types.NewPointer(t), a.addressOf(c), finds)
		}
		array, ok := t.Underlying().(*types.Array)
		if !ok {
			return
		}
		t = array.Elem()
	}
}

func (a *analysis) callMethodSet(r reach, t types.Type, receiver *cell, wanted func(*types.Func) bool) {
	if !a.isRead(t) {
		return
	}
	for selection := range a.MethodSets.MethodSet(t).Methods() {
		if !wanted(selection.Obj().(*types.Func)) {
			continue
		}
		fn := a.MethodValue(selection)
		c := a.callWith(r.at, fn.Signature, a.outside.anything(r.at.inRank))
		c.args = append([]*cell{a.typed(receiver, t)}, c.args...)
		if f := a.callFunction(c, fn); f != nil {
			a.reach(r, f.results)
		}
	}
}

type decodeKey struct {
	typ    types.Type
	inRank bool
}

// decode calls the methods that a decoder would, while it makes a value of type t.
func (a *analysis) decode(at site, t types.Type) {
	key := decodeKey{t, at.inRank}
	if a.outside.decoded[key] {
		return
	}
	a.outside.decoded[key] = true
	a.callMethodSet(reach{at: at, access: read}, types.NewPointer(t), a.outside.anything(at.inRank), func(method *types.Func) bool {
		return strings.HasPrefix(method.Name(), "Unmarshal") || method.Name() == "GobDecode"
	})
	parts, _ := fieldTypes(t)
	switch t := t.Underlying().(type) {
	case *types.Map:
		parts = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		parts = []types.Type{t.Elem()}
	case *types.Interface: // it may be given any type that the program has registered
		a.boxed.eachTarget(func(b *cell) { a.decode(at, b.typ) })
	}
	for _, part := range parts {
		a.decode(at, part)
	}
}

func isEmpty(t types.Type) bool {
	parts, ok := fieldTypes(t)
	return ok && len(parts) == 0
}
