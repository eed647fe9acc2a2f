package sharing

import (
	"errors"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// An owner says who can reach an object.
type owner uint8

const (
	oneRank  owner = iota
	allRanks       // the setup made it
	library        // another module's variable, which that module's code may write
)

type objectKind uint8

const (
	memory  objectKind = iota // a variable, the elements of a slice or channel, or a map's entries
	box                       // the value in an interface, which never changes
	closure                   // a function; its fields are the addresses of what it captured
	opaque                    // all that is reachable from a result of code that is not read
)

// An object stands for everything that one place in the program allocates.
type object struct {
	owner     owner
	kind      objectKind
	fn        *ssa.Function // a closure's code, or the function that allocates the memory
	held      *cell         // of an opaque object: its targets are the values that it may refer to
	hasSender bool          // it is a channel that something may send on
}

func (o *object) mayHaveItems() bool { return o.hasSender || o.kind == opaque }

// A cell is an SSA value, an object, or a field of either. An array is one cell with all its elements.
// An opaque object is a single cell, which points to itself and is its own fields.
type cell struct {
	typ       types.Type
	object    *object     // nil for an SSA value
	global    *ssa.Global // whose address this value is
	fields    []*cell
	uniform   bool           // it is each of its own fields
	targets   []*cell        // what it may point to
	index     map[*cell]bool // the same, once there are many
	notified  int            // how many of the targets the callbacks have seen
	callbacks []func(target *cell)
	sources   []edge
}

// An edge says how a cell came by some of its targets. It is kept to name the variable of a write.
type edge struct {
	at            site
	kind          edgeKind
	from          *cell // whose targets were copied; for an address, the one target
	pointer, base *cell // the pointer, and that target of it, through which from was reached
	variable      *ssa.FreeVar
}

type edgeKind uint8

const (
	copied edgeKind = iota
	address
	argument
	result
	capture
)

func (c *cell) is(kind objectKind) bool { return c.object != nil && c.object.kind == kind }

func (c *cell) field(i int, typ types.Type) *cell {
	if c.uniform {
		return c
	}
	if i >= len(c.fields) {
		c.fields = append(c.fields, make([]*cell, i+1-len(c.fields))...)
	}
	if c.fields[i] == nil {
		c.fields[i] = &cell{typ: typ, object: c.object}
	}
	return c.fields[i]
}

func (c *cell) pointsTo(target *cell) bool {
	if c.index != nil {
		return c.index[target]
	}
	return slices.Contains(c.targets, target)
}

// A graph carries targets from cell to cell until nothing changes.
type graph struct {
	pending  []*cell // those with targets that their callbacks have not seen
	pointers map[types.Type]bool
	work     int // edges and targets so far
}

// maxWork bounds an analysis to some seconds and less than a gigabyte. An edge costs as much as edgeCost targets.
const (
	maxWork  = 20 << 20
	edgeCost = 16
)

var errTooLarge = errors.New("its pointers are too many to follow")

// spend panics with errTooLarge when the work is over its bound.
func (g *graph) spend(work int) {
	if g.work += work; g.work > maxWork {
		panic(errTooLarge)
	}
}

func (g *graph) point(c, target *cell) {
	const many = 16
	g.spend(1)
	if c.pointsTo(target) {
		return
	}
	if c.notified == len(c.targets) {
		g.pending = append(g.pending, c)
	}
	c.targets = append(c.targets, target)
	if c.index != nil {
		c.index[target] = true
	} else if len(c.targets) == many {
		c.index = map[*cell]bool{}
		for _, t := range c.targets {
			c.index[t] = true
		}
	}
}

// eachTarget calls f once for each target that c has or will have.
func (c *cell) eachTarget(f func(target *cell)) {
	c.callbacks = append(c.callbacks, f)
	for _, target := range c.targets[:c.notified] {
		f(target)
	}
}

func (g *graph) propagate() {
	for len(g.pending) > 0 {
		c := g.pending[0]
		g.pending = g.pending[1:]
		for c.notified < len(c.targets) {
			target := c.targets[c.notified]
			c.notified++
			for _, f := range c.callbacks {
				f(target)
			}
		}
	}
}

// assign copies a value of type t. Dst must not be opaque.
func (g *graph) assign(dst, src *cell, t types.Type, e edge) {
	if !g.hasPointers(t) {
		return
	}
	if parts, ok := fieldTypes(t); ok {
		for i, part := range parts {
			if g.hasPointers(part) {
				g.assign(dst.field(i, part), src.field(i, part), part, e)
			}
		}
		return
	}
	g.spend(edgeCost)
	e.from = src
	dst.sources = append(dst.sources, e)
	src.eachTarget(func(target *cell) { g.point(dst, target) })
}

func (g *graph) newOpaque(o owner, typ types.Type) *cell {
	c := &cell{typ: typ, uniform: true, object: &object{owner: o, kind: opaque, held: new(cell)}}
	g.point(c, c)
	return c
}

// hold notes that an opaque object may refer to whatever value does.
func (g *graph) hold(holder, value *cell) { g.point(holder.object.held, value) }

// addressOf returns a new pointer to c.
func (g *graph) addressOf(c *cell) *cell {
	p := &cell{typ: types.Typ[types.UnsafePointer]}
	g.point(p, c)
	return p
}

func (g *graph) hasPointers(t types.Type) bool {
	has, known := g.pointers[t]
	if !known {
		if parts, ok := fieldTypes(t); ok {
			has = slices.ContainsFunc(parts, g.hasPointers)
		} else {
			basic, isBasic := element(t).(*types.Basic)
			has = !isBasic || basic.Kind() == types.UnsafePointer
		}
		g.pointers[t] = has
	}
	return has
}

// element returns the underlying type of t or, if that is an array, of its innermost elements.
func element(t types.Type) types.Type {
	if array, ok := t.Underlying().(*types.Array); ok {
		return element(array.Elem())
	}
	return t.Underlying()
}

// fieldTypes returns the types of the fields of a struct, an array of structs or a tuple.
func fieldTypes(t types.Type) (parts []types.Type, ok bool) {
	switch t := element(t).(type) {
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	default:
		return nil, false
	}
	return parts, true
}

// pointee returns the type of the object that a pointer, slice, channel or map refers to.
// A map's is a tuple of key and element.
func pointee(t types.Type) types.Type {
	if m, ok := t.Underlying().(*types.Map); ok {
		return types.NewTuple(types.NewParam(0, nil, "", m.Key()), types.NewParam(0, nil, "", m.Elem()))
	}
	return t.Underlying().(interface{ Elem() types.Type }).Elem()
}
