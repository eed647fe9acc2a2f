// Package vet holds the analyzers of mpjvet. They prefer missing a mistake to
// reporting correct code; the race detector finds what they cannot follow.
package vet

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"
)

const (
	module = "github.com/mpjgo/mpj/"
	// directive silences the reports on its line or, if it stands alone, on the next.
	directive = "//mpjvet:ignore"
)

// inAPI reports whether pkg is one of those that ranks communicate through.
func inAPI(pkg *types.Package) bool {
	return pkg != nil && (pkg.Path() == module+"mpi" || pkg.Path() == module+"shmem")
}

// callee returns the declared function or method that call names, or nil.
func callee(info *types.Info, call *ast.CallExpr) *types.Func {
	if f, ok := typeutil.Callee(info, call).(*types.Func); ok {
		return f.Origin()
	}
	return nil
}

type line struct {
	file   *token.File
	number int
}

// A reporter says each thing once, unless a directive forbids it.
type reporter struct {
	*analysis.Pass
	silenced map[line]bool
	said     map[string]bool
}

func newReporter(pass *analysis.Pass) *reporter {
	r := &reporter{pass, map[line]bool{}, map[string]bool{}}
	for _, file := range pass.Files {
		for _, group := range file.Comments {
			for _, c := range group.List {
				if strings.HasPrefix(c.Text, directive) {
					at := r.line(c.Pos())
					if !r.hasCode(file, at) {
						at.number++
					}
					r.silenced[at] = true
				}
			}
		}
	}
	return r
}

func (r *reporter) line(pos token.Pos) line {
	file := r.Fset.File(pos)
	return line{file, file.PositionFor(pos, false).Line}
}

func (r *reporter) hasCode(file *ast.File, at line) bool {
	for n := range ast.Preorder(file) {
		if id, ok := n.(*ast.Ident); ok && r.line(id.Pos()) == at {
			return true
		}
	}
	return false
}

func (r *reporter) report(pos token.Pos, format string, args ...any) {
	if key := fmt.Sprint(pos, format, args); !r.said[key] && !r.silenced[r.line(pos)] {
		r.said[key] = true
		r.Reportf(pos, format, args...)
	}
}
