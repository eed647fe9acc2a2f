package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// varies reports whether e may differ between ranks: it is computed from a
// parameter, as the communicator and so the rank are, or by a call.
func (w *walker) varies(e ast.Expr) bool {
	if e == nil {
		return false
	}
	for n := range ast.Preorder(e) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if callee(w.TypesInfo, n) != nil {
				return true
			}
		case *ast.Ident:
			if v := w.variable(n); v != nil && w.contains(v.Pos()) && w.variableVaries(v) {
				return true
			}
		}
	}
	return false
}

func (w *walker) variableVaries(v *types.Var) bool {
	varies, known := w.varying[v]
	if !known {
		w.varying[v] = false // for an assignment from itself
		if w.counters[v] && len(w.values[v]) == 1 {
			varies = w.filtered(v) // or else every rank starts at 0
		} else {
			varies = v.Kind() != types.LocalVar || slices.ContainsFunc(w.values[v], w.varies)
		}
		w.varying[v] = varies
	}
	return varies
}

// variesIn reports whether an index into container may differ between ranks that
// share the container. If they do, they agree on its length and its contents.
func (w *walker) variesIn(container, index ast.Expr) bool {
	inner := &walker{w.program, w.function, map[*types.Var]bool{}}
	for {
		if v := w.variable(container); v != nil {
			inner.varying[v] = false
			return inner.varies(index)
		}
		switch x := ast.Unparen(container).(type) {
		case *ast.SelectorExpr:
			container = x.X
		case *ast.StarExpr:
			container = x.X
		case *ast.IndexExpr:
			container = x.X
		default:
			return w.varies(index)
		}
	}
}

// filtered reports whether ranks may skip different turns of the loop that declares
// v: a condition in it uses v, and is on integers that vary or the result of a call.
func (w *walker) filtered(v *types.Var) bool {
	if v == nil {
		return false
	}
	for n := range ast.Preorder(w.body) {
		if branch, ok := n.(*ast.IfStmt); ok && v.Parent().Contains(n.Pos()) && w.filters(branch.Cond, v) {
			return true
		}
	}
	return false
}

func (w *walker) filters(cond ast.Expr, v *types.Var) bool {
	switch e := ast.Unparen(cond).(type) {
	case *ast.UnaryExpr:
		return w.filters(e.X, v)
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return w.filters(e.X, v) || w.filters(e.Y, v)
		}
		if !w.isInteger(e.X) {
			return false
		}
	}
	return w.uses(cond, v, 3) && w.varies(cond)
}

// uses reports whether e names v, or a variable that was set from it.
func (w *walker) uses(e ast.Expr, v *types.Var, depth int) bool {
	for n := range ast.Preorder(e) {
		if id, ok := n.(*ast.Ident); ok {
			u := w.variable(id)
			if u == v || w.keys[u] == v || depth > 0 && w.origins[u] != nil && w.uses(w.origins[u], v, depth-1) {
				return true
			}
		}
	}
	return false
}

// selects reports whether cond may pick out one rank: it compares integers that
// vary for equality, or is a boolean that does.
func (w *walker) selects(cond ast.Expr) bool {
	switch e := ast.Unparen(cond).(type) {
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			return w.selects(e.X) || w.selects(e.Y)
		}
		return (e.Op == token.EQL || e.Op == token.NEQ) && w.isInteger(e.X) && w.varies(e) || w.isInteger(e.X) && w.mentionsRank(e) && w.isConstant(e.Y)
	case *ast.UnaryExpr:
		return w.selects(e.X)
	}
	return w.varies(cond) && w.mentionsRank(cond)
}

func (w *walker) switchSelects(s *ast.SwitchStmt) bool {
	if s.Tag != nil {
		return w.isInteger(s.Tag) && w.mentionsRank(s.Tag)
	}
	return slices.ContainsFunc(s.Body.List, func(c ast.Stmt) bool { return slices.ContainsFunc(c.(*ast.CaseClause).List, w.selects) })
}

// mentionsRank reports whether e has a name such as Rank or isRoot, or a variable that was set from one.
func (w *walker) mentionsRank(e ast.Expr) bool { return w.mentions(e, 3) }

func (w *walker) mentions(e ast.Expr, depth int) bool {
	for n := range ast.Preorder(e) {
		id, ok := n.(*ast.Ident)
		if !ok {
			continue
		}
		if name := strings.ToLower(id.Name); strings.Contains(name, "rank") || strings.Contains(name, "root") {
			return true
		}
		if v := w.variable(id); v != nil && depth > 0 && len(w.values[v]) == 1 && w.mentions(w.values[v][0], depth-1) {
			return true
		}
	}
	return false
}

func (w *walker) isInteger(e ast.Expr) bool {
	basic, ok := w.TypesInfo.TypeOf(e).Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsInteger != 0
}

func (w *walker) isConstant(e ast.Expr) bool { return w.TypesInfo.Types[e].Value != nil }
