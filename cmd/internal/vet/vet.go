// Package vet holds the analyzers of mpjvet. They prefer missing a mistake to
// reporting correct code; the race detector finds what they cannot follow.
package vet

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/mpjgo/mpj/cmd/internal/sharing"
)

// inAPI reports whether pkg is one of those that ranks communicate through.
func inAPI(pkg *types.Package) bool {
	return pkg != nil && (pkg.Path() == sharing.Module+"mpi" || pkg.Path() == sharing.Module+"shmem")
}

// callee returns the declared function or method that call names, or nil.
func callee(info *types.Info, call *ast.CallExpr) *types.Func {
	if f, ok := typeutil.Callee(info, call).(*types.Func); ok {
		return f.Origin()
	}
	return nil
}
