package sharing

import (
	"cmp"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/types/typeutil"
)

// A call is one way in which a site runs a function.
type call struct {
	at      site
	args    []*cell // with the receiver first
	results *cell
	// unsure is set if code that is not read makes the call, and may well not, or only once.
	unsure bool
}

func (a *analysis) callInstruction(at site, in ssa.CallInstruction) {
	common := in.Common()
	c := call{at: at, results: &cell{typ: resultType(common.Signature())}}
	if v := in.Value(); v != nil {
		c.results = a.value(at.frame, v)
	}
	for _, arg := range common.Args {
		c.args = append(c.args, a.value(at.frame, arg))
	}
	if builtin, ok := common.Value.(*ssa.Builtin); ok {
		a.builtin(at, builtin.Name(), c.args, c.results)
	} else if common.IsInvoke() {
		a.invoke(c, a.value(at.frame, common.Value), common.Method)
	} else {
		a.callValue(c, a.value(at.frame, common.Value))
	}
}

// callValue calls each function that fn may be.
func (a *analysis) callValue(c call, fn *cell) {
	fn.eachTarget(func(target *cell) {
		if target.is(opaque) {
			a.reach(reach{at: c.at, access: change}.through(fn, target), target)
			a.callUnread(c, nil, effect{reads: target == a.outside.reader})
		} else {
			a.callClosure(c, fn, target)
		}
	})
}

func (a *analysis) callClosure(c call, fn, target *cell) *frame {
	f := a.callFunction(c, target.object.fn)
	if f == nil {
		return nil
	}
	for i, v := range f.fn.FreeVars {
		e := edge{at: c.at, kind: capture, pointer: fn, base: target, variable: v}
		a.assign(a.value(f, v), target.field(i, v.Type()), v.Type(), e)
	}
	return f
}

// invoke calls a method of each value that an interface may hold.
func (a *analysis) invoke(c call, x *cell, method *types.Func) {
	with := func(receiver *cell, unsure bool) call {
		return call{c.at, append([]*cell{receiver}, c.args...), c.results, c.unsure || unsure}
	}
	var receivers typeutil.Map // a cell by dynamic type
	opaques := &cell{typ: x.typ, uniform: true, sources: []edge{{at: c.at, from: x}}}
	x.eachTarget(func(target *cell) {
		if target.is(opaque) {
			if a.point(opaques, target); len(opaques.targets) == 1 {
				a.callUnread(with(opaques, false), method, a.effectOf(method))
				a.eachImplementation(x.typ, func(t types.Type) { // a value of the program's may have been through that code
					a.callFunction(with(a.typed(opaques, t), true), a.LookupMethod(t, method.Pkg(), method.Name()))
				})
			}
			return
		}
		receiver, _ := receivers.At(target.typ).(*cell)
		if receiver == nil {
			receiver = &cell{typ: target.typ}
			receivers.Set(target.typ, receiver)
			a.callFunction(with(receiver, false), a.LookupMethod(target.typ, method.Pkg(), method.Name()))
		}
		a.assign(receiver, target, target.typ, edge{at: c.at, pointer: x, base: target})
	})
}

// eachImplementation calls f with each type of the program's that it puts in some interface, and that has t's methods.
func (a *analysis) eachImplementation(t types.Type, f func(types.Type)) {
	list, _ := a.implementations.At(t).(*cell)
	if list == nil {
		list = new(cell)
		a.implementations.Set(t, list)
		a.boxed.eachTarget(func(b *cell) {
			if a.isRead(b.typ) && types.Implements(b.typ, t.Underlying().(*types.Interface)) {
				a.point(list, b)
			}
		})
	}
	list.eachTarget(func(b *cell) { f(b.typ) })
}

// callFunction returns the callee's frame, or nil if its body is not read.
func (a *analysis) callFunction(c call, fn *ssa.Function) *frame {
	path := packageOf(fn)
	from := a.origins[path]
	declared, _ := fn.Object().(*types.Func)
	isWrapper := fn.Blocks != nil && fn.Syntax() == nil
	switch {
	case fn.Synthetic == "package initializer":
		if from != own {
			return nil
		}
	case fn.Blocks == nil && from == own:
		a.callUnread(c, nil, effect{setting: "the variables of C or assembly code", kind: unknown})
		return nil
	case declared != nil && !isWrapper:
		if known := a.effectOf(declared); fn.Blocks == nil || known.overridesBody {
			for _, t := range fn.TypeArgs() {
				a.decode(c.at, t)
			}
			a.callUnread(c, declared, known)
			return nil
		}
	}
	key := frameKey{fn: fn, inRank: c.at.inRank}
	if from == standard || a.isAccessor(c, fn) {
		key.entry = cmp.Or(c.at.entry, c.at.instr)
	}
	f := a.frame(key, from)
	if from == standard {
		f.origin, f.isStandard = c.at.origin, true
	}
	f.callers = append(f.callers, c)
	for i, param := range fn.Params[:min(len(fn.Params), len(c.args))] {
		a.assign(a.value(f, param), c.args[i], param.Type(), edge{at: c.at, kind: argument})
	}
	a.assign(c.results, f.results, f.results.typ, edge{at: c.at, kind: result})
	return f
}

// isAccessor reports whether c names fn, and that is small and returns some pointer other than an error.
func (a *analysis) isAccessor(c call, fn *ssa.Function) bool {
	const mostInstructions = 60
	if in, ok := c.at.instr.(*ssa.Call); !ok || in.Call.StaticCallee() != fn {
		return false
	}
	size := 0
	for _, block := range fn.Blocks {
		size += len(block.Instrs)
	}
	results, _ := fieldTypes(fn.Signature.Results())
	return size <= mostInstructions && slices.ContainsFunc(results, func(t types.Type) bool { return a.hasPointers(t) && !types.Identical(t, errorType) })
}

// isRead reports whether t may have methods whose bodies are read.
func (a *analysis) isRead(t types.Type) bool {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return t.Obj().Pkg() != nil && a.hasSource[t.Obj().Pkg().Path()] && !types.IsInterface(t)
	case *types.Struct: // through embedded fields
		return true
	}
	return false
}
