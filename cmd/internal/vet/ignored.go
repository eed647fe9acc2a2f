package vet

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/mpjgo/mpj/cmd/internal/sharing"
)

// Ignored reports the errors and requests of packages mpi and shmem that a program drops.
var Ignored = &analysis.Analyzer{
	Name: "mpiignored",
	Doc: `report errors and requests of MPI calls that are ignored

A rank that goes on after a failed call works on data that never came. A request
that nobody waits for hides its error, and the moment when its buffer is free.`,
	Run: runIgnored,
}

// A checker looks at the calls of one package.
type checker struct {
	*analysis.Pass
	directives sharing.Directives
	fatal      []ast.Node // the functions that run under ErrorsAreFatal
}

func runIgnored(pass *analysis.Pass) (any, error) {
	r := &checker{pass, sharing.Directives{}, fatalFunctions(pass)}
	for _, file := range pass.Files {
		r.directives.Add(pass.Fset, file)
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.ExprStmt:
				r.checkResults(n.X, nil)
			case *ast.GoStmt:
				r.checkResults(n.Call, nil)
			case *ast.AssignStmt:
				for i, value := range n.Rhs {
					if len(n.Rhs) == 1 {
						r.checkResults(value, n.Lhs)
					} else {
						r.checkResults(value, n.Lhs[i:i+1])
					}
				}
			}
		}
	}
	return nil, nil
}

// fatalFunctions returns the arguments of ErrorsAreFatal, and the definitions of all functions that those name.
func fatalFunctions(pass *analysis.Pass) (fatal []ast.Node) {
	definitions := map[types.Object]ast.Node{}
	define := func(name ast.Expr, value ast.Node) {
		id, isName := name.(*ast.Ident)
		if _, isLiteral := value.(*ast.FuncLit); isName && isLiteral {
			definitions[pass.TypesInfo.ObjectOf(id)] = value
		}
	}
	for _, file := range pass.Files {
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.FuncDecl:
				definitions[pass.TypesInfo.Defs[n.Name]] = n
			case *ast.AssignStmt:
				define(n.Lhs[0], n.Rhs[0])
			case *ast.ValueSpec:
				for i, value := range n.Values {
					define(n.Names[i], value)
				}
			case *ast.CallExpr:
				if f := callee(pass.TypesInfo, n); f != nil && inAPI(f.Pkg()) && f.Name() == "ErrorsAreFatal" {
					fatal = append(fatal, n.Args[0])
				}
			}
		}
	}
	for i := 0; i < len(fatal); i++ { // the list grows
		for n := range ast.Preorder(fatal[i]) {
			id, _ := n.(*ast.Ident)
			used := pass.TypesInfo.Uses[id]
			if f, ok := used.(*types.Func); ok {
				used = f.Origin()
			}
			if definition := definitions[used]; used != nil && definition != nil {
				fatal = append(fatal, definition)
				delete(definitions, used)
			}
		}
	}
	return fatal
}

// checkResults looks at an expression whose results go to targets, or nowhere.
// To assign every result to _ is to drop an error on purpose.
func (r *checker) checkResults(e ast.Expr, targets []ast.Expr) {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return
	}
	f := callee(r.TypesInfo, call)
	if f == nil || !inAPI(f.Pkg()) || r.directives.Silence(r.Fset.Position(call.Pos())) {
		return
	}
	deliberate := targets != nil && !slices.ContainsFunc(targets, func(e ast.Expr) bool { return !isBlank(e) })
	isFatal := slices.ContainsFunc(r.fatal, func(n ast.Node) bool { return n.Pos() <= call.Pos() && call.Pos() < n.End() })
	results := f.Signature().Results()
	for i := range results.Len() {
		switch t := results.At(i).Type(); {
		case targets != nil && !isBlank(targets[i]):
		case isRequest(t) && (f.Signature().Recv() == nil || !isRequest(f.Signature().Recv().Type())):
			r.Reportf(call.Pos(), "the request of %s is ignored: keep it, and Wait for it", f.Name())
		case t == types.Universe.Lookup("error").Type() && !deliberate && !isFatal:
			r.Reportf(call.Pos(), "the error of %s is ignored: return it from the rank's body", f.Name())
		}
	}
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

func isRequest(t types.Type) bool {
	if p, ok := t.(*types.Pointer); ok {
		named, ok := p.Elem().(*types.Named)
		return ok && inAPI(named.Obj().Pkg()) && (named.Obj().Name() == "Request" || named.Obj().Name() == "Future")
	}
	return false
}
