package sharing

import (
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A tracer walks back from a write, along the edges that brought its target there, to the variables that they began at.
type tracer struct {
	*analysis
	guards    *guards // if set, only plain writes are wanted
	anyCaller bool    // an argument may come from another call than the one whose result is followed, as it may in the analysis
	visited   map[[2]*cell]bool
	found     []Write
}

// A step is a cell on the way back, and the target that it passed on.
type step struct {
	cell, target *cell
	// returnsTo is the latest call whose result has been followed into the callee, and not left by an argument.
	returnsTo *pendingCall
}

type pendingCall struct {
	at    site
	outer *pendingCall
}

// A place is where a write is shown: the write itself, or the call that is given the variable.
type place struct {
	at site
	by *types.Func
}

// describe returns w once for each variable that leads to it plainly or, without guards, at least once.
func (a *analysis) describe(w write, g *guards) []Write {
	t := &tracer{analysis: a, guards: g, visited: map[[2]*cell]bool{}}
	where := place{w.at, w.by}
	if w.setting != "" {
		t.report(where, func(*ssa.Function) string { return w.setting })
	} else if w.pointer != nil {
		t.trace(step{cell: w.pointer, target: w.target}, where)
	}
	if t.found == nil && g == nil && w.pointer != nil {
		t.anyCaller, t.visited = true, map[[2]*cell]bool{}
		t.trace(step{cell: w.pointer, target: w.target}, where)
	}
	if t.found == nil && g == nil {
		name := "memory that was set up before the ranks began"
		for stateName, state := range a.outside.states {
			if state == w.target {
				name = stateName
			}
		}
		t.report(where, func(*ssa.Function) string { return name })
	}
	return t.found
}

func (t *tracer) trace(s step, where place) {
	if t.guards == nil && t.found != nil {
		return
	}
	if global := s.cell.global; global != nil {
		t.report(where, func(in *ssa.Function) string {
			return "the package-level variable " + qualified(global.Object(), global.Name(), in)
		})
		return
	}
	if t.visited[[2]*cell{s.cell, s.target}] {
		return
	}
	t.visited[[2]*cell{s.cell, s.target}] = true
	for _, e := range s.cell.sources {
		passed := e.from == s.target
		if e.kind != address {
			passed = e.from.pointsTo(s.target)
		}
		if passed && (e.at.frame == nil || e.at.inRank && (t.guards == nil || t.guards.passes(e))) {
			t.follow(e, s, where)
		}
	}
}

func (t *tracer) follow(e edge, s step, where place) {
	switch {
	case e.kind == capture && e.base.object.owner == allRanks && t.origins[packageOf(e.variable.Parent())] == own:
		name := e.variable.Name()
		if method, ok := e.variable.Parent().Object().(*types.Func); ok { // a method value captures its receiver
			name = method.Signature().Recv().Name()
		}
		t.report(where, func(*ssa.Function) string { return "the captured variable " + name })
		return
	case e.kind == result:
		s.returnsTo = &pendingCall{e.at, s.returnsTo}
	case e.kind == argument && s.returnsTo != nil:
		if s.returnsTo.at != e.at && !t.anyCaller {
			return
		}
		s.returnsTo = s.returnsTo.outer
	case e.kind == argument && e.at.fn.Syntax() != nil:
		where = place{e.at, calledAt(e.at)}
	}
	if e.kind == address || e.pointer != nil && (e.base.object.owner != oneRank || e.base.is(opaque)) {
		s.cell, s.target = e.pointer, e.base
	} else if s.cell = e.from; t.guards != nil && s.cell.is(memory) && !isLocal(s.cell, e.at) {
		return
	}
	t.trace(s, where)
}

// isLocal reports whether c is set in one place, by the function of at or one around it. Any
// other memory may have held the target in another call, or before it was set again.
func isLocal(c *cell, at site) bool {
	if len(c.sources) != 1 || at.frame == nil {
		return false
	}
	for fn := at.fn; fn != nil; fn = fn.Parent() {
		if fn == c.object.fn {
			return true
		}
	}
	return false
}

// report adds a write at the nearest place that the user is looking at.
func (t *tracer) report(where place, variable func(in *ssa.Function) string) {
	places, seen := []place{where}, map[*frame]bool{}
	for i := 0; i < len(places); i++ {
		p := places[i]
		if t.shows(p.at) || len(p.at.callers) == 0 {
			w := Write{Position: t.position(p.at), Variable: variable(p.at.fn)}
			if p.by != nil {
				w.By = strings.Replace(qualified(p.by, shortName(p.by), p.at.fn), "_Cfunc_", "C.", 1)
			}
			if t.found = append(t.found, w); t.guards == nil {
				return
			}
		} else if !seen[p.at.frame] {
			seen[p.at.frame] = true
			by, _ := p.at.fn.Object().(*types.Func)
			for _, c := range p.at.callers {
				if t.guards == nil || t.guards.plainCall(c, p.at.frame) {
					places = append(places, place{c.at, by})
				}
			}
		}
	}
}

func (t *tracer) shows(at site) bool {
	pkg := packageOf(at.fn)
	isCgo := strings.HasPrefix(at.fn.Name(), "_C") || strings.HasPrefix(at.fn.Name(), "_cgo")
	return at.fn.Syntax() != nil && !isCgo && (pkg == t.root.Pkg.Path() || t.isProgram && t.origins[pkg] == own)
}

// position returns that of an instruction or, if it has none, of the nearest one before it.
func (p *program) position(at site) token.Position {
	pos := at.fn.Pos()
	for _, instr := range at.instr.Block().Instrs {
		if instr.Pos().IsValid() {
			pos = instr.Pos()
		}
		if instr == at.instr {
			break
		}
	}
	return p.Fset.Position(pos)
}

// calledAt returns the function or method that a call names, if it names one.
func calledAt(at site) *types.Func {
	in, ok := at.instr.(ssa.CallInstruction)
	if !ok {
		return nil
	}
	if callee := in.Common().StaticCallee(); callee != nil {
		fn, _ := callee.Object().(*types.Func)
		return fn
	}
	return in.Common().Method
}

// qualified puts the package before name, unless that is the package of in.
func qualified(obj types.Object, name string, in *ssa.Function) string {
	if obj == nil || obj.Pkg() == nil || obj.Pkg().Path() == packageOf(in) {
		return name
	}
	return obj.Pkg().Name() + "." + name
}
