package vet

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
)

// Ignored reports the errors and requests of packages mpi and shmem that a program drops.
var Ignored = &analysis.Analyzer{
	Name: "mpiignored",
	Doc: `report errors and requests of MPI calls that are ignored

A rank that goes on after a failed call works on data that never came. A request
that nobody waits for hides its error, and the moment when its buffer is free.`,
	Run: func(pass *analysis.Pass) (any, error) {
		r := newReporter(pass)
		for _, file := range pass.Files {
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
	},
}

// checkResults looks at an expression whose results go to targets, or nowhere.
// To assign every result to _ is to drop an error on purpose.
func (r *reporter) checkResults(e ast.Expr, targets []ast.Expr) {
	call, ok := ast.Unparen(e).(*ast.CallExpr)
	if !ok {
		return
	}
	f := callee(r.TypesInfo, call)
	if f == nil || !inAPI(f.Pkg()) {
		return
	}
	deliberate := targets != nil && !slices.ContainsFunc(targets, func(e ast.Expr) bool { return !isBlank(e) })
	results := f.Signature().Results()
	for i := range results.Len() {
		switch t := results.At(i).Type(); {
		case targets != nil && !isBlank(targets[i]):
		case isRequest(t) && (f.Signature().Recv() == nil || !isRequest(f.Signature().Recv().Type())):
			r.report(call.Pos(), "the request of %s is ignored: keep it, and Wait for it", f.Name())
		case t == types.Universe.Lookup("error").Type() && !deliberate:
			r.report(call.Pos(), "the error of %s is ignored: return it from the rank's body", f.Name())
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
