package vet

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Shared reports rank code that writes a package-level or captured variable.
var Shared = &analysis.Analyzer{
	Name: "mpishared",
	Doc: `report ranks that write a package-level or captured variable

Ranks in one process share such variables, and ranks in different processes do
not, so the program's result depends on where its ranks run. If the code cannot
change, mpjrun -instances all gives each rank a process.`,
	Run:       runShared,
	FactTypes: []analysis.Fact{new(conduct)},
}

// maxExported bounds the variables that a fact names.
const maxExported = 4

// A conduct is what other packages need to know of a function. Parameters are
// numbered from 1, and a method's receiver is 0.
type conduct struct {
	Writes  []string // package-level variables
	Through []int    // parameters that it writes through
	Runs    []int    // parameters that it runs as the body of a job
}

func (*conduct) AFact() {}

// A write is a place in this package that changes a variable.
type write struct {
	pos      token.Pos
	variable *types.Var // nil if only a fact names it
	name     string
	by       string // the function called at pos, if that makes the change
}

// A function is a declaration or a literal of this package.
type function struct {
	node    ast.Node
	body    *ast.BlockStmt
	params  []*types.Var   // by number; nil where there is none
	writes  map[write]bool // of variables declared outside it
	through map[int]write
	runs    map[int]bool
	round   int // the last in which it was walked
}

// A program is one package under analysis.
type program struct {
	*reporter
	functions map[ast.Node]*function
	declared  map[*types.Func]*function
	values    map[*types.Var][]ast.Expr // all that is assigned to each variable
	origins   map[*types.Var]ast.Expr   // what a variable is declared as, or as an element of
	counters  map[*types.Var]bool       // the keys of range loops that count from 0
	keys      map[*types.Var]*types.Var // by the value of the same range loop
	round     int
	grew      bool
}

func runShared(pass *analysis.Pass) (any, error) {
	if inAPI(pass.Pkg) || isStandard(pass) {
		return nil, nil // known.go has what matters of them
	}
	p := &program{
		reporter: newReporter(pass), functions: map[ast.Node]*function{},
		declared: map[*types.Func]*function{}, values: map[*types.Var][]ast.Expr{},
		origins: map[*types.Var]ast.Expr{}, counters: map[*types.Var]bool{}, keys: map[*types.Var]*types.Var{},
	}
	var calls []*ast.CallExpr
	var order []*function
	for _, file := range pass.Files {
		for n := range ast.Preorder(file) {
			if f := p.index(n); f != nil {
				order = append(order, f)
			} else if call, ok := n.(*ast.CallExpr); ok {
				calls = append(calls, call)
			}
		}
	}
	// What is known of each function only grows, so recursion settles after a few rounds.
	var bodies []body
	for p.grew = true; p.grew; {
		p.round, p.grew, bodies = p.round+1, false, nil
		for _, f := range order {
			p.summarize(f)
		}
		for _, call := range calls {
			bodies = append(bodies, p.bodiesOf(call)...)
		}
	}
	p.reportBodies(bodies)
	p.export()
	return nil, nil
}

func isStandard(pass *analysis.Pass) bool {
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	noModule := pass.Module == nil || pass.Module.Path == "" || pass.Module.Path == "std"
	return noModule && !strings.Contains(first, ".") && first != "command-line-arguments" && pass.Pkg.Name() != "main"
}

// index notes an assignment or a function, which it returns.
func (p *program) index(n ast.Node) *function {
	assign := func(target ast.Expr, values []ast.Expr, i int) {
		if v := p.variable(target); v != nil && len(values) > 0 {
			p.values[v] = append(p.values[v], values[min(i, len(values)-1)])
			if v.Pos() == target.Pos() {
				p.origins[v] = p.values[v][len(p.values[v])-1]
			}
		}
	}
	switch n := n.(type) {
	case *ast.AssignStmt:
		for i, target := range n.Lhs {
			assign(target, n.Rhs, i)
		}
	case *ast.ValueSpec:
		for i, name := range n.Names {
			assign(name, n.Values, i)
		}
	case *ast.RangeStmt:
		assign(n.Key, []ast.Expr{n.X}, 0)
		assign(n.Value, []ast.Expr{n.X}, 0)
		switch underlying(p.TypesInfo.TypeOf(n.X)).(type) {
		case *types.Slice, *types.Array, *types.Pointer, *types.Basic:
			p.counters[p.variable(n.Key)] = true
		case *types.Chan, *types.Signature: // what they yield is not part of them
			delete(p.origins, p.variable(n.Key))
			delete(p.origins, p.variable(n.Value))
		}
		if value := p.variable(n.Value); value != nil {
			p.keys[value] = p.variable(n.Key)
		}
	case *ast.FuncLit:
		return p.addFunction(n, n.Body, p.TypesInfo.TypeOf(n).(*types.Signature))
	case *ast.FuncDecl:
		if obj, ok := p.TypesInfo.Defs[n.Name].(*types.Func); ok && n.Body != nil {
			p.declared[obj] = p.addFunction(n, n.Body, obj.Signature())
			return p.declared[obj]
		}
	}
	return nil
}

func (p *program) addFunction(n ast.Node, body *ast.BlockStmt, sig *types.Signature) *function {
	p.functions[n] = &function{
		node: n, body: body, params: slices.AppendSeq([]*types.Var{sig.Recv()}, sig.Params().Variables()),
		writes: map[write]bool{}, through: map[int]write{}, runs: map[int]bool{},
	}
	return p.functions[n]
}

// object returns what e names, if it is a name, however qualified or instantiated.
func (p *program) object(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return p.TypesInfo.ObjectOf(e)
	case *ast.SelectorExpr:
		return p.TypesInfo.ObjectOf(e.Sel)
	case *ast.IndexExpr:
		if f, ok := p.object(e.X).(*types.Func); ok {
			return f
		}
	case *ast.IndexListExpr:
		return p.object(e.X)
	}
	return nil
}

// variable returns the variable that e names, or nil. A field is none.
func (p *program) variable(e ast.Expr) *types.Var {
	if v, ok := p.object(e).(*types.Var); ok && !v.IsField() && v.Name() != "_" {
		return v
	}
	return nil
}

// resolve returns what the function value e is: one of this package, or else what is known of it.
func (p *program) resolve(e ast.Expr) (*function, conduct) {
	if v := p.variable(e); v != nil && len(p.values[v]) == 1 {
		e = p.values[v][0]
	}
	obj, ok := p.object(e).(*types.Func)
	if !ok {
		return p.functions[ast.Unparen(e)], conduct{}
	}
	obj = obj.Origin()
	c := known(obj)
	if obj.Pkg() != p.Pkg {
		p.ImportObjectFact(obj, &c)
	}
	return p.declared[obj], c
}

// argument returns a call's argument for a parameter, or nil.
func (p *program) argument(call *ast.CallExpr, param int) ast.Expr {
	if s, ok := ast.Unparen(call.Fun).(*ast.SelectorExpr); ok && p.TypesInfo.Selections[s] != nil {
		switch kind := p.TypesInfo.Selections[s].Kind(); {
		case kind == types.MethodExpr:
			param++
		case kind == types.MethodVal && param == 0:
			return s.X
		}
	}
	if param == 0 || param > len(call.Args) {
		return nil
	}
	if sig, ok := p.TypesInfo.TypeOf(call.Fun).(*types.Signature); ok && sig.Variadic() && param >= sig.Params().Len() && !call.Ellipsis.IsValid() {
		return nil // the call makes the slice
	}
	return call.Args[param-1]
}

// A body is a function value that runs once for each rank.
type body = ast.Expr

// bodiesOf returns the bodies that call runs, and notes the functions that pass theirs on to it.
func (p *program) bodiesOf(call *ast.CallExpr) (bodies []body) {
	f, c := p.resolve(call.Fun)
	if f != nil {
		c.Runs = slices.Collect(maps.Keys(f.runs))
	}
	if len(c.Runs) == 0 || p.oneRank(call) {
		return nil
	}
	for _, param := range c.Runs {
		arg := p.argument(call, param)
		if arg == nil {
			continue
		}
		bodies = append(bodies, p.expand(arg)...)
		for n := range ast.Preorder(arg) {
			if id, ok := n.(*ast.Ident); ok {
				p.noteRun(p.variable(id), call)
			}
		}
	}
	return bodies
}

// noteRun records that v, if it is a function that a function around call was given, is rank code.
func (p *program) noteRun(v *types.Var, call *ast.CallExpr) {
	if v == nil || v.Kind() != types.ParamVar {
		return
	}
	if _, ok := v.Type().Underlying().(*types.Signature); !ok {
		return
	}
	for _, f := range p.functions {
		if i := slices.Index(f.params, v); i >= 0 && f.contains(call.Pos()) && !f.runs[i] {
			f.runs[i], p.grew = true, true
		}
	}
}

// oneRank reports whether call is the library's, and plainly starts one rank.
func (p *program) oneRank(call *ast.CallExpr) bool {
	if f := callee(p.TypesInfo, call); f == nil || known(f).Runs == nil || len(call.Args) < 2 {
		return false
	}
	np := call.Args[1]
	if config, ok := np.(*ast.CompositeLit); ok {
		for _, e := range config.Elts {
			if field, ok := e.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == "NP" {
				np = field.Value
			}
		}
	}
	value := p.TypesInfo.Types[np].Value
	return value != nil && constant.Compare(value, token.EQL, constant.MakeInt64(1))
}

// expand turns a call that makes a body into the bodies that it may return.
func (p *program) expand(e ast.Expr) []body {
	if v := p.variable(e); v != nil && len(p.values[v]) == 1 {
		e = p.values[v][0]
	}
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return []body{e}
	}
	var bodies []body
	if maker, _ := p.resolve(call.Fun); maker != nil {
		ast.Inspect(maker.body, func(n ast.Node) bool {
			if r, ok := n.(*ast.ReturnStmt); ok && len(r.Results) > 0 {
				bodies = append(bodies, r.Results[0])
			}
			_, nested := n.(*ast.FuncLit)
			return !nested
		})
	}
	return bodies
}

func (p *program) reportBodies(bodies []body) {
	var writes []write
	for _, b := range bodies {
		f, c := p.resolve(b)
		writes = append(writes, imported(b, c)...)
		if f == nil {
			continue
		}
		writes = slices.AppendSeq(writes, maps.Keys(f.writes))
		if w, ok := f.through[0]; ok { // every rank has the receiver of a method value
			writes = append(writes, w)
		}
	}
	slices.SortFunc(writes, func(a, b write) int { return strings.Compare(a.String(), b.String()) })
	for _, w := range writes {
		p.report(w.pos, "%s, which the ranks in a process share: declare it inside the rank's body, or run with -instances all", w)
	}
}

func (w write) String() string {
	kind := "captured"
	if w.isGlobal() {
		kind = "package-level"
	}
	if w.by != "" {
		return fmt.Sprintf("every rank's %s writes the %s variable %s", w.by, kind, w.name)
	}
	return fmt.Sprintf("every rank writes the %s variable %s", kind, w.name)
}

func (w write) isGlobal() bool { return w.variable == nil || w.variable.Kind() == types.PackageVar }

// imported returns the writes of another package's function, which e names.
func imported(e ast.Expr, c conduct) (writes []write) {
	for _, name := range c.Writes {
		writes = append(writes, write{pos: e.Pos(), name: name, by: types.ExprString(e)})
	}
	return writes
}

func (p *program) export() {
	for obj, f := range p.declared {
		c := conduct{Through: slices.Sorted(maps.Keys(f.through)), Runs: slices.Sorted(maps.Keys(f.runs))}
		for w := range f.writes {
			if w.variable != nil {
				w.name = w.variable.Pkg().Name() + "." + w.variable.Name()
			}
			c.Writes = append(c.Writes, w.name)
		}
		slices.Sort(c.Writes)
		c.Writes = slices.Compact(c.Writes)
		if c.Writes = c.Writes[:min(len(c.Writes), maxExported)]; len(c.Writes)+len(c.Through)+len(c.Runs) > 0 {
			p.ExportObjectFact(obj, &c)
		}
	}
}
