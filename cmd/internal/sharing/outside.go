package sharing

import (
	"cmp"
	"go/types"
	"slices"
)

// outside holds the opaque objects that stand for the memory of code that is not read.
type outside struct {
	shared  *cell // anything that the setup has
	private *cell // what a rank gets that refers to nothing of the program's
	reader  *cell // the same, and as a function it only reads its arguments
	// Errors and contexts pass through calls that otherwise keep nothing. Each of
	// these holds all of its kind that such a call was given: in a rank, and in the setup.
	errors, contexts, setupErrors *cell
	states                        map[string]*cell // by effect.state
	reached                       map[reachKey]bool
	decoded                       map[decodeKey]bool
}

func newOutside(g *graph) outside {
	immutable := errorType
	return outside{
		shared: g.newOpaque(allRanks, nil), private: g.newOpaque(oneRank, nil), reader: g.newOpaque(oneRank, nil),
		errors: g.newOpaque(oneRank, immutable), contexts: g.newOpaque(oneRank, immutable), setupErrors: g.newOpaque(allRanks, immutable),
		states:  map[string]*cell{commandLine: g.newOpaque(allRanks, nil), defaultLogger: g.newOpaque(allRanks, immutable), neverFed: g.newOpaque(oneRank, nil)},
		reached: map[reachKey]bool{}, decoded: map[decodeKey]bool{},
	}
}

// anything returns what code that is not read may pass to the program, or leave in its memory.
func (o *outside) anything(inRank bool) *cell {
	if inRank {
		return o.private
	}
	return o.shared
}

func (o *outside) errorsOf(at site) *cell {
	if at.inRank {
		return o.errors
	}
	return o.setupErrors
}

// common returns the one object for all values of type t that such code gives out, or nil if there is none.
func (o *outside) common(at site, t types.Type) *cell {
	switch {
	case types.Identical(t, errorType):
		return o.errorsOf(at)
	case at.inRank && nameOf(t) == contextType:
		return o.contexts
	}
	return nil
}

// mayHold reports whether c may be given values to hold. Those that stand for the results of many calls may not.
func (o *outside) mayHold(c *cell) bool {
	return c != o.shared && c != o.private && c != o.reader && c != o.setupErrors
}

// callUnread adds what a function may do whose body is not read. Fn is nil if even its name is unknown.
func (a *analysis) callUnread(c call, fn *types.Func, known effect) {
	switch inRank := c.at.inRank; {
	case known.form == identity:
		a.assign(first(c.results), c.args[0], c.args[0].typ, edge{at: c.at})
	case known.form == union:
		a.load(c.at, c.results, c.args[0], whole)
	case known.form == mapClone:
		entry := &cell{typ: pointee(c.results.typ)}
		a.load(c.at, entry, c.args[0], whole)
		clone := c.at.newObject(memory, entry.typ)
		a.assign(clone, entry, entry.typ, edge{at: c.at})
		a.point(c.results, clone)
	case !inRank && (known.form == jobMain || known.form == jobRun && !a.isProgram && !startsOneRank(c)):
		a.startRanks(c)
	default:
		a.useState(c, fn, known)
		a.fillResults(c, known, a.useArguments(c, fn, known))
	}
}

// startRanks runs a call's last argument as the body of a job.
func (a *analysis) startRanks(c call) {
	start := &frame{frameKey: frameKey{fn: c.at.fn, inRank: true}, origin: c.at.origin}
	a.starts = append(a.starts, start)
	a.callBack(reach{at: site{start, c.at.instr}, access: read}, c.args[len(c.args)-1], a.outside.private, false)
	a.assign(c.results, a.outside.shared, c.results.typ, edge{})
}

// useState handles what a call changes or uses without being given it.
func (a *analysis) useState(c call, fn *types.Func, known effect) {
	if c.at.inRank && known.setting != "" && (known.form != zeroAsks || !isConstant(lastArgument(c), 0)) {
		a.writes = append(a.writes, write{at: c.at, kind: known.kind, setting: known.setting, by: fn})
	}
	if known.state == "" {
		return
	}
	state := a.outside.states[known.state]
	if state == nil {
		state = a.newOpaque(library, nil)
		a.outside.states[known.state] = state
	}
	if c.at.inRank {
		a.reach(reach{at: c.at, by: fn, access: known.access(whole), state: known.state}, state)
		if module := a.modules[fn.Pkg().Path()]; module != "" {
			a.unreadModules[module] = true
		}
	} else if !known.reads {
		for _, arg := range c.args {
			a.hold(state, arg)
		}
	}
}

// useArguments returns what the callee may store, return, or pass to a function that it was given.
func (a *analysis) useArguments(c call, fn *types.Func, known effect) (lent *cell) {
	switch {
	case known.lends || !c.at.inRank:
		lent = a.newOpaque(c.at.owner(), nil)
		for _, arg := range c.args {
			a.hold(lent, arg)
		}
	case known.reads:
		lent = a.outside.reader
	default: // it is a write if any argument leads to shared memory, so the rest need not be followed
		lent = a.outside.private
	}
	for i, arg := range c.args {
		r := reach{at: c.at, by: fn, access: known.access(i)}
		if isFunction(arg.typ) {
			a.callBack(r, arg, lent, slices.Contains(known.seldom, i))
			continue
		}
		if slices.Contains(known.writes, i) {
			a.unboxed(arg, func(pointer *cell) { a.write(c.at, pointer, known.kind, fn) })
		}
		if r.access == change && a.outside.mayHold(lent) {
			a.unboxed(arg, func(pointer *cell) { pointer.eachTarget(func(target *cell) { a.leave(lent, target) }) })
		}
		a.reach(r, arg)
	}
	return lent
}

// callBack calls a function that was given to code that is not read.
func (a *analysis) callBack(r reach, fn, lent *cell, unsure bool) {
	c := a.callWith(r.at, element(fn.typ).(*types.Signature), lent)
	c.unsure = unsure
	fn.eachTarget(func(target *cell) {
		if target.is(opaque) {
			r := r.through(fn, target)
			r.access = max(r.access, change)
			a.reach(r, target)
		} else if f := a.callClosure(c, fn, target); f != nil {
			returned := r
			if r.keepsResults {
				returned.access = change
			}
			if a.reach(returned, f.results); a.outside.mayHold(lent) {
				a.hold(lent, f.results)
			}
		}
	})
}

// callWith returns an unsure call whose arguments all refer to one opaque object.
func (a *analysis) callWith(at site, sig *types.Signature, arg *cell) call {
	c := call{at: at, unsure: true, results: &cell{typ: resultType(sig)}}
	for param := range sig.Params().Variables() {
		c.args = append(c.args, a.typed(cmp.Or(a.outside.common(at, param.Type()), arg), param.Type()))
	}
	return c
}

// typed returns a copy of src as a value of type t.
func (g *graph) typed(src *cell, t types.Type) *cell {
	c := &cell{typ: t}
	g.assign(c, src, t, edge{})
	return c
}

// unboxed calls f with arg or, if that is an interface, with each value in it.
func (a *analysis) unboxed(arg *cell, f func(value *cell)) {
	if !types.IsInterface(arg.typ) {
		f(arg)
		return
	}
	arg.eachTarget(func(b *cell) {
		value := &cell{typ: arg.typ}
		if !b.is(opaque) {
			value.typ = b.typ
		}
		a.assign(value, b, value.typ, edge{pointer: arg, base: b})
		f(value)
	})
}

// leave notes that code which is not read may store lent anywhere in target.
func (a *analysis) leave(lent, target *cell) {
	switch {
	case target.is(memory):
		a.assign(target, lent, target.typ, edge{})
	case target.is(opaque) && target.object.owner != library && a.outside.mayHold(target):
		a.hold(target, lent)
	}
}

func (a *analysis) fillResults(c call, known effect, lent *cell) {
	results := []*cell{c.results}
	if tuple, ok := c.results.typ.(*types.Tuple); ok {
		results = nil
		for i := range tuple.Len() {
			results = append(results, c.results.field(i, tuple.At(i).Type()))
		}
	}
	for _, dst := range results {
		if !a.hasPointers(dst.typ) {
			continue
		}
		src := a.outside.common(c.at, dst.typ)
		switch {
		case known.returns != "":
			src = a.outside.states[known.returns]
		case src == a.outside.contexts && known.lends:
			a.hold(src, lent)
		case src != nil:
		case !c.at.inRank: // it gets the result's type, which says whether it is immutable
			src = a.newOpaque(allRanks, dst.typ)
			if a.hold(src, lent); known.state != "" && !known.reads {
				a.hold(a.outside.states[known.state], src)
			}
		case lent == a.outside.reader:
			src = a.outside.private
		default:
			src = lent
		}
		a.assign(dst, src, dst.typ, edge{})
	}
}

func isFunction(t types.Type) bool {
	_, ok := element(t).(*types.Signature)
	return ok
}
