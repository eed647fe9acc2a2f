package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// maxWrites bounds what is kept of one function, so that a large package takes linear time.
const maxWrites = 256

// A walker finds the writes of one function, the literals inside it included.
type walker struct {
	*program
	*function
	varying map[*types.Var]bool
}

func (f *function) contains(pos token.Pos) bool { return f.node.Pos() <= pos && pos < f.node.End() }

// summarize brings what is known of f up to date, once a round.
func (p *program) summarize(f *function) {
	if f.round != p.round {
		f.round = p.round
		(&walker{p, f, map[*types.Var]bool{}}).walk(f.body)
	}
}

func (w *walker) walk(root ast.Node) {
	if root == nil {
		return
	}
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.BlockStmt:
			w.statements(n.List)
			return false
		case *ast.CaseClause:
			w.statements(n.Body)
			return false
		case *ast.CommClause:
			w.walk(n.Comm)
			w.statements(n.Body)
			return false
		case *ast.IfStmt:
			if w.selects(n.Cond) {
				w.walk(n.Init)
				return false
			}
		case *ast.SwitchStmt:
			return !w.switchSelects(n)
		case *ast.AssignStmt:
			for _, target := range n.Lhs {
				w.store(target, false, "")
			}
		case *ast.IncDecStmt:
			w.store(n.X, false, "")
		case *ast.RangeStmt:
			w.store(n.Key, false, "")
			w.store(n.Value, false, "")
		case *ast.CallExpr:
			return w.call(n)
		case *ast.SelectorExpr:
			w.use(n)
			w.walk(n.X)
			return false
		case *ast.Ident:
			w.use(n)
		}
		return true
	})
}

// statements passes over those that hold a lock, and those that only some ranks reach.
func (w *walker) statements(list []ast.Stmt) {
	locked := false
	for _, s := range list {
		switch method := calledMethod(s); {
		case method == "Lock" || method == "Unlock":
			locked = method == "Lock"
		case !locked:
			w.walk(s)
		}
		if branch, ok := s.(*ast.IfStmt); ok && leaves(branch.Body) && w.selects(branch.Cond) && w.mentionsRank(branch.Cond) {
			return
		}
	}
}

func calledMethod(s ast.Stmt) string {
	if e, ok := s.(*ast.ExprStmt); ok {
		if call, ok := e.X.(*ast.CallExpr); ok {
			if method, ok := call.Fun.(*ast.SelectorExpr); ok {
				return method.Sel.Name
			}
		}
	}
	return ""
}

func leaves(block *ast.BlockStmt) bool {
	if len(block.List) == 0 {
		return false
	}
	switch block.List[len(block.List)-1].(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	}
	return false
}

// use takes on the writes of a function that e names. One that is passed on is taken to be called.
func (w *walker) use(e ast.Expr) {
	if t := w.TypesInfo.TypeOf(e); t == nil {
		return
	} else if _, ok := t.Underlying().(*types.Signature); !ok {
		return
	}
	f, c := w.resolve(e)
	for _, wr := range imported(e, c) {
		w.add(wr)
	}
	if f != nil && !w.contains(f.node.Pos()) {
		w.summarize(f)
		for wr := range f.writes {
			w.add(wr)
		}
	}
}

// call takes on what call writes through its arguments. It reports whether they run.
func (w *walker) call(call *ast.CallExpr) bool {
	if runsOnce(callee(w.TypesInfo, call)) {
		return false
	}
	f, c := w.resolve(call.Fun)
	if builtin, ok := w.object(call.Fun).(*types.Builtin); ok && slices.Contains([]string{"copy", "clear", "delete"}, builtin.Name()) {
		c.Through = []int{1}
	}
	if f != nil {
		w.summarize(f)
		for param := range f.through {
			c.Through = append(c.Through, param)
		}
	}
	for _, param := range c.Through {
		// A method's receiver may be a value, whose address the call takes.
		arg := w.argument(call, param)
		w.store(arg, arg != nil && isReference(w.TypesInfo.TypeOf(arg)), types.ExprString(call.Fun))
	}
	return true
}

// underlying is t's underlying type. For a type parameter such as S ~[]E, it is that of the one term.
func underlying(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	if _, ok := t.(*types.TypeParam); ok {
		if constraint := t.Underlying().(*types.Interface); constraint.NumEmbeddeds() == 1 {
			t = constraint.EmbeddedType(0)
		}
		if union, ok := t.(*types.Union); ok {
			if union.Len() != 1 {
				return nil
			}
			t = union.Term(0).Type()
		}
	}
	return t.Underlying()
}

func isReference(t types.Type) bool {
	switch underlying(t).(type) {
	case *types.Pointer, *types.Slice, *types.Map:
		return true
	}
	return false
}

// store notes a write of target or, if indirect, of what it refers to.
func (w *walker) store(target ast.Expr, indirect bool, by string) {
	for e := target; e != nil; {
		if v := w.variable(e); v != nil {
			if origin := w.aliased(v); origin != nil && indirect {
				e = origin
				continue
			}
			w.reach(write{target.Pos(), v, types.ExprString(e), by}, indirect)
			return
		}
		switch x := ast.Unparen(e).(type) {
		case *ast.SelectorExpr:
			e = x.X
		case *ast.StarExpr:
			e = x.X
		case *ast.UnaryExpr:
			if x.Op != token.AND {
				return
			}
			e, indirect = x.X, false
			continue
		case *ast.SliceExpr:
			if w.variesIn(x.X, x.Low) {
				return
			}
			e, indirect = x.X, false
		case *ast.IndexExpr:
			if _, isMap := underlying(w.TypesInfo.TypeOf(x.X)).(*types.Map); w.variesIn(x.X, x.Index) && (!isMap || indirect) {
				return
			}
			e = x.X
		default:
			return
		}
		indirect = indirect || isReference(w.TypesInfo.TypeOf(e))
	}
}

// aliased returns what v refers to or into, if it is a slice, pointer or map of this function that is set only once.
func (w *walker) aliased(v *types.Var) ast.Expr {
	if !w.contains(v.Pos()) || !isReference(v.Type()) || len(w.values[v]) != 1 {
		return nil
	}
	if key, ranged := w.keys[v]; ranged && (w.filtered(key) || w.filtered(v)) {
		return nil
	}
	return w.origins[v]
}

// rebound reports whether a parameter may no longer refer to the start of its argument.
func (w *walker) rebound(param *types.Var) bool {
	return slices.ContainsFunc(w.values[param], func(e ast.Expr) bool {
		s, ok := ast.Unparen(e).(*ast.SliceExpr)
		return !ok || w.variable(s.X) != param || w.variesIn(s.X, s.Low)
	})
}

// reach notes a write whose path begins at a variable.
func (w *walker) reach(wr write, indirect bool) {
	param := slices.Index(w.params, wr.variable)
	if param < 0 {
		w.add(wr)
		return
	}
	if _, known := w.through[param]; !known && indirect && !w.rebound(wr.variable) && !w.silenced[w.line(wr.pos)] {
		w.through[param], w.grew = wr, true
	}
}

func (w *walker) add(wr write) {
	if (wr.isGlobal() || !w.contains(wr.variable.Pos())) && !w.writes[wr] && len(w.writes) < maxWrites && !w.silenced[w.line(wr.pos)] {
		w.writes[wr], w.grew = true, true
	}
}
