package sharing

import (
	"go/types"
	"maps"
	"slices"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// An analysis is one run over a program.
type analysis struct {
	*program
	graph
	isProgram bool // only main runs, and only Main starts ranks

	frames          map[frameKey]*frame
	ordered         []*frame            // as they were found
	constants       map[ssa.Value]*cell // the addresses of globals, and functions as values
	boxed           *cell               // its targets are a box of each type that is put in an interface
	boxTypes        typeutil.Map
	implementations typeutil.Map // by interface: a cell whose targets are those boxes that implement it
	panics          *cell
	outside         outside

	effects       map[*types.Func]effect
	starts        []*frame // those from which bodies are called
	writes        []write
	unreadModules map[string]bool // other modules that ranks call, whose source has not been read
}

// A frame is a function as the setup or a rank runs it.
type frame struct {
	frameKey
	origin     origin // for a container's function, that of its caller
	isStandard bool
	values     map[ssa.Value]*cell
	results    *cell
	callers    []call
}

type frameKey struct {
	fn     *ssa.Function
	inRank bool
	// A container's functions, and small ones that return pointers, are analyzed anew for
	// each call from any other, so that what one caller puts in does not come out at another.
	entry ssa.Instruction
}

// A site is an instruction of a frame.
type site struct {
	*frame
	instr ssa.Instruction
}

// A write changes target, which pointer refers to. Both are nil if it changes a setting of the process.
type write struct {
	at              site
	kind            writeKind
	pointer, target *cell
	setting         string
	by              *types.Func // the function that is called, if its body is not read
}

// The kinds of write, from the clearest down.
type writeKind uint8

const (
	direct   writeKind = iota // an assignment, or a call that is known to make one
	indirect                  // one that may be meant, or may not happen: a send, an append, a setting
	receive                   // from a channel, which counts only if that may have items
	unknown                   // code that is not read can reach the target
)

func analyze(p *program, isProgram bool) *analysis {
	a := &analysis{
		program: p, graph: graph{pointers: map[types.Type]bool{}}, isProgram: isProgram,
		frames: map[frameKey]*frame{}, constants: map[ssa.Value]*cell{},
		boxed: new(cell), panics: &cell{typ: anyType}, effects: map[*types.Func]effect{}, unreadModules: map[string]bool{},
	}
	a.outside = newOutside(&a.graph)
	for _, fn := range a.roots() {
		f := a.frame(frameKey{fn: fn}, own)
		for _, param := range fn.Params {
			a.assign(a.value(f, param), a.outside.shared, param.Type(), edge{})
		}
	}
	for i := 0; i < len(a.ordered); i++ { // the list grows
		f := a.ordered[i]
		for _, block := range f.fn.Blocks {
			for _, instr := range block.Instrs {
				a.instruction(site{f, instr})
			}
		}
		a.propagate()
	}
	return a
}

// roots returns the functions with which the setup may begin.
func (a *analysis) roots() (roots []*ssa.Function) {
	for _, name := range slices.Sorted(maps.Keys(a.root.Members)) {
		if a.isProgram && name != "init" && name != "main" {
			continue
		}
		switch member := a.root.Members[name].(type) {
		case *ssa.Function:
			roots = append(roots, member)
		case *ssa.Type:
			if named, ok := member.Type().(*types.Named); ok {
				for method := range named.Methods() {
					roots = append(roots, a.FuncValue(method))
				}
			}
		}
	}
	return slices.DeleteFunc(roots, func(fn *ssa.Function) bool { return fn == nil || fn.Blocks == nil || fn.TypeParams().Len() > 0 })
}

func (a *analysis) frame(key frameKey, from origin) *frame {
	f := a.frames[key]
	if f == nil {
		f = &frame{frameKey: key, origin: from, values: map[ssa.Value]*cell{}, results: &cell{typ: resultType(key.fn.Signature)}}
		a.frames[key] = f
		a.ordered = append(a.ordered, f)
	}
	return f
}

// resultType returns the type of a call's value.
func resultType(sig *types.Signature) types.Type {
	if sig.Results().Len() == 1 {
		return sig.Results().At(0).Type()
	}
	return sig.Results()
}

func (f *frame) owner() owner {
	if f.inRank {
		return oneRank
	}
	return allRanks
}

func (f *frame) newObject(kind objectKind, typ types.Type) *cell {
	return &cell{typ: typ, object: &object{owner: f.owner(), kind: kind, fn: f.fn}}
}

func (a *analysis) value(f *frame, v ssa.Value) *cell {
	values := f.values
	switch v.(type) {
	case *ssa.Const:
		return &cell{typ: v.Type()}
	case *ssa.Global, *ssa.Function:
		values = a.constants
	}
	c := values[v]
	if c == nil {
		c = &cell{typ: v.Type()}
		values[v] = c
		switch v := v.(type) {
		case *ssa.Global:
			c.global = v
			a.point(c, a.variable(v))
		case *ssa.Function:
			a.point(c, &cell{typ: v.Type(), object: &object{kind: closure, fn: v}})
		}
	}
	return c
}

// variable makes the object of a package-level variable.
func (a *analysis) variable(g *ssa.Global) *cell {
	switch {
	case a.origins[g.Pkg.Pkg.Path()] == own:
		c := &cell{typ: pointee(g.Type()), object: &object{owner: allRanks}}
		if bytes := types.NewSlice(types.Typ[types.Byte]); types.Identical(c.typ.Underlying(), bytes) { // go:embed fills it with no code
			a.point(c, &cell{typ: bytes.Elem(), object: &object{owner: allRanks}})
		}
		return c
	case g.String() == commandLine:
		return a.outside.states[commandLine]
	}
	return a.newOpaque(library, nil)
}

// write notes that at changes what pointer refers to.
func (a *analysis) write(at site, pointer *cell, kind writeKind, by *types.Func) {
	pointer.eachTarget(func(target *cell) {
		w := write{at: at, kind: kind, pointer: pointer, target: target, by: by}
		if o := target.object.owner; at.inRank && (o == allRanks || o == library && at.origin == own) {
			a.writes = append(a.writes, w)
		}
		if target.is(opaque) && kind != receive {
			a.reachHeld(reach{at: at, by: by, access: overwrite}.through(pointer, target), target)
		}
	})
}
