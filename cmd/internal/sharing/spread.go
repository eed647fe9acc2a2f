package sharing

import (
	"go/token"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// A spread says whether a value differs between ranks.
type spread uint8

const (
	same   spread = iota
	unsure        // it comes from memory, or from a call
	byRank
)

func (g *guards) spread(v ssa.Value) spread {
	s, known := g.spreads[v]
	if !known {
		g.spreads[v] = same // a loop's counter is as its start and its step are
		s = g.computeSpread(v)
		g.spreads[v] = s
	}
	return s
}

func (g *guards) computeSpread(v ssa.Value) (s spread) {
	switch v := v.(type) {
	case *ssa.Const, *ssa.Function, *ssa.Builtin, *ssa.Global:
		return same
	case *ssa.Parameter:
		return g.spreadOfParameter(v)
	case *ssa.Call:
		if fn := calledAt(site{instr: v}); fn != nil && namesRank(fn.Name()) {
			return byRank
		}
		if builtin, ok := v.Call.Value.(*ssa.Builtin); !ok {
			s = unsure
		} else if builtin.Name() == "len" {
			return same
		}
		for _, arg := range v.Call.Args {
			if isInteger(arg.Type()) {
				s = max(s, g.spread(arg))
			}
		}
		return s
	case *ssa.Field:
		return spreadOfName(fieldName(v.X.Type(), v.Field))
	case *ssa.UnOp:
		if v.Op == token.MUL {
			return g.spreadOfVariable(v.X)
		}
	case *ssa.Next, *ssa.TypeAssert:
		return same
	case *ssa.Phi:
		chosen := func(from *ssa.BasicBlock) bool { return g.selected(from) || g.selects(from, v.Block()) }
		if !strings.HasSuffix(v.Block().Comment, ".loop") && slices.ContainsFunc(v.Block().Preds, chosen) {
			s = unsure
		}
	case *ssa.BinOp, *ssa.Convert, *ssa.ChangeType, *ssa.Extract:
	default:
		return unsure
	}
	for _, operand := range v.(ssa.Instruction).Operands(nil) {
		s = max(s, g.spread(*operand))
	}
	return s
}

func (g *guards) spreadOfParameter(param *ssa.Parameter) (s spread) {
	i := slices.Index(param.Parent().Params, param)
	for _, c := range g.callers[param.Parent()] {
		if args := arguments(c); args != nil && calledAt(c.at) == param.Parent().Object() {
			s = max(s, g.spread(args[i]))
		} else {
			s = max(s, spreadOfName(param.Name()))
		}
	}
	return s
}

// spreadOfVariable returns the spread of what is stored at an address.
func (g *guards) spreadOfVariable(address ssa.Value) (s spread) {
	switch v := address.(type) {
	case *ssa.Global:
		if namesRank(v.Name()) {
			return byRank
		}
		return same
	case *ssa.FieldAddr:
		return spreadOfName(fieldName(v.X.Type(), v.Field))
	case *ssa.FreeVar:
		for _, use := range *v.Parent().Referrers() {
			if made, ok := use.(*ssa.MakeClosure); ok {
				return g.spreadOfVariable(made.Bindings[slices.Index(v.Parent().FreeVars, v)])
			}
		}
	case *ssa.Alloc:
		for _, use := range *v.Referrers() {
			if store, ok := use.(*ssa.Store); ok && store.Addr == v {
				s = max(s, g.spread(store.Val))
			} else if _, isLoad := use.(*ssa.UnOp); !isLoad {
				s = max(s, unsure)
			}
		}
		return s
	}
	return unsure
}

// spreadOfName judges a value that cannot be followed by what the program calls it.
func spreadOfName(name string) spread {
	if namesRank(name) {
		return byRank
	}
	return unsure
}

func namesRank(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "rank") || strings.Contains(name, "root")
}
