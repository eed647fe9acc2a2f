package sharing

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// guards tells plain code from code that may write on purpose: under a lock, in
// one rank alone, in a rank's own part of a slice, or with a directive.
type guards struct {
	*analysis
	plainFrames map[*frame]bool
	callees     map[site][]*frame
	callers     map[*ssa.Function][]call // in ranks
	blocks      map[*ssa.BasicBlock]bool // whether only some ranks enter
	spreads     map[ssa.Value]spread
}

func newGuards(a *analysis) *guards {
	g := &guards{
		analysis: a, plainFrames: map[*frame]bool{}, callees: map[site][]*frame{},
		callers: map[*ssa.Function][]call{}, blocks: map[*ssa.BasicBlock]bool{}, spreads: map[ssa.Value]spread{},
	}
	calls := map[*frame][]*frame{}
	for _, f := range a.ordered {
		for _, c := range f.callers {
			if f.inRank {
				g.callers[f.fn] = append(g.callers[f.fn], c)
				if !slices.Contains(g.callees[c.at], f) {
					g.callees[c.at] = append(g.callees[c.at], f)
					calls[c.at.frame] = append(calls[c.at.frame], f)
				}
			}
		}
	}
	queue := slices.Clone(a.starts)
	for _, f := range queue {
		g.plainFrames[f] = true
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, f := range calls[queue[0]] {
			if !g.plainFrames[f] && slices.ContainsFunc(f.callers, func(c call) bool { return g.plainCall(c, f) }) {
				g.plainFrames[f] = true
				queue = append(queue, f)
			}
		}
	}
	return g
}

// plain reports whether every rank runs an instruction, with no lock.
func (g *guards) plain(at site) bool { return g.plainFrames[at.frame] && !g.guarded(at) }

// plainCall reports whether every rank makes c, and runs callee by it.
func (g *guards) plainCall(c call, callee *frame) bool {
	if c.unsure || !g.plain(c.at) {
		return false
	}
	if len(g.callees[c.at]) == 1 || slices.Contains(g.starts, c.at.frame) {
		return true
	}
	// Which of several functions a helper runs depends on its caller. A literal is judged by where it stands.
	made := callee.fn.Referrers()
	return made != nil && len(*made) > 0 && !g.guarded(site{&frame{frameKey: frameKey{fn: callee.fn.Parent()}}, (*made)[0]})
}

// passes reports whether every rank follows e to the same place.
func (g *guards) passes(e edge) bool {
	if slices.Contains(g.starts, e.at.frame) {
		return true
	}
	var index ssa.Value
	switch in := e.at.instr.(type) {
	case *ssa.IndexAddr:
		index = in.Index
	case *ssa.Index:
		index = in.Index
	case *ssa.Lookup:
		index = in.Index
	case *ssa.Slice:
		index = in.Low
	case *ssa.Phi: // it is not in the branch that its value comes from
		if slices.ContainsFunc(e.at.values[in].targets, func(t *cell) bool { return t.object.owner == oneRank }) {
			return false // the program may choose the shared one only to read it
		}
		for i, v := range in.Edges {
			if from := in.Block().Preds[i]; e.at.values[v] == e.from || g.constants[v] == e.from {
				if g.selected(from) || g.selects(from, in.Block()) {
					return false
				}
			}
		}
	}
	return g.plain(e.at) && (index == nil || e.at.isStandard || g.spread(index) == same)
}

func (g *guards) guarded(at site) bool {
	if at.isStandard {
		return false
	}
	return g.directives.Silence(g.position(at)) || !slices.Contains(g.starts, at.frame) && (g.selected(at.instr.Block()) || locked(at.instr))
}

// locked reports whether a call of Lock surely comes before instr, and no Unlock to match it.
func locked(instr ssa.Instruction) bool {
	unlocks := 0
	before := instr.Block().Instrs[:slices.Index(instr.Block().Instrs, instr)]
	for block := instr.Block(); ; before = block.Instrs {
		for _, earlier := range slices.Backward(before) {
			_, isCall := earlier.(*ssa.Call) // not deferred
			switch fn := calledAt(site{instr: earlier}); {
			case !isCall || fn == nil:
			case fn.Name() == "Unlock":
				unlocks++
			case fn.Name() == "Lock":
				if unlocks--; unlocks < 0 {
					return true
				}
			}
		}
		if block = block.Idom(); block == nil {
			return false
		}
	}
}

// selected reports whether a block lies behind a condition that may single out some ranks.
func (g *guards) selected(block *ssa.BasicBlock) bool {
	selected, known := g.blocks[block]
	if !known && block.Idom() != nil {
		selected = g.selected(block.Idom()) || !slices.ContainsFunc(block.Preds, func(from *ssa.BasicBlock) bool { return !g.selects(from, block) })
		g.blocks[block] = selected
	}
	return selected
}

// selects reports whether only some ranks may take the branch from one block to another.
func (g *guards) selects(from, to *ssa.BasicBlock) bool {
	branch, ok := from.Instrs[len(from.Instrs)-1].(*ssa.If)
	if !ok || matches("for.body range*.body", from.Succs[0].Comment) {
		return false // ranks may take different numbers of turns, and all take some
	}
	spread := g.spread(branch.Cond)
	test, isComparison := branch.Cond.(*ssa.BinOp)
	switch {
	case !isComparison:
		return spread != same
	case isInteger(test.X.Type()):
		equal := test.Op == token.EQL && to == from.Succs[0] || test.Op == token.NEQ && to == from.Succs[1]
		return spread == byRank || spread == unsure && equal
	}
	return spread != same && (test.Op == token.EQL || test.Op == token.NEQ) && !types.Identical(test.X.Type(), errorType)
}

func isInteger(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsInteger != 0
}
