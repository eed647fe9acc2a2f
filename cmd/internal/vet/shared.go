package vet

import (
	"context"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/packages"

	"github.com/mpjgo/mpj/cmd/internal/sharing"
)

// Shared reports rank code that writes a package-level or captured variable.
var Shared = &analysis.Analyzer{
	Name: "mpishared",
	Doc: `report ranks that write a package-level or captured variable

Ranks in one process share such variables. So mpjrun gives each rank of such a
program a process, which is slower, and mpi.Run and mpitest give wrong results.`,
	Run: runShared,
}

// runShared loads the package again, with the source of what it imports, which a pass does not have.
func runShared(pass *analysis.Pass) (any, error) {
	files := map[string]*token.File{} // by the user's name for them, which cgo changes
	for _, file := range pass.Files {
		files[pass.Fset.Position(file.Package).Filename] = pass.Fset.File(file.Package)
	}
	if !mayStartRanks(pass.Pkg) {
		return nil, nil
	}
	pkg, err := reload(pass, files)
	if pkg == nil {
		return nil, err
	}
	found, err := sharing.InPackage(pkg)
	for _, w := range found.Plain {
		if file := files[w.Position.Filename]; file != nil {
			pass.Reportf(posIn(file, w.Position), "%s, which the ranks in a process share: declare it inside the rank's body", w.Plainly())
		}
	}
	return nil, err
}

// mayStartRanks spares the work for a package that has no use for a communicator, and for this library.
func mayStartRanks(pkg *types.Package) bool {
	if pkg.Name() == "main" {
		return !strings.HasSuffix(pkg.Path(), ".test")
	}
	return !inAPI(pkg) && slices.ContainsFunc(pkg.Imports(), func(p *types.Package) bool {
		return inAPI(p) || p.Path() == sharing.Module+"mpi/mpitest"
	})
}

// reload returns the pass's package, which may be a variant with tests.
func reload(pass *analysis.Pass, files map[string]*token.File) (*packages.Package, error) {
	build := sharing.Build{Patterns: []string{"."}}
	var tests bool
	var names []string
	for name := range files {
		if strings.HasSuffix(name, ".go") && !strings.HasPrefix(filepath.Base(name), "_cgo_") {
			names, tests = append(names, name), tests || strings.HasSuffix(name, "_test.go")
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	if build.Dir = filepath.Dir(names[0]); strings.HasPrefix(pass.Pkg.Path(), "command-line-arguments") {
		build.Patterns = names
	}
	if tags := flag.Lookup("tags"); tags != nil && tags.Value.String() != "" { // go vet passes its own on
		build.Flags = []string{"-tags", tags.Value.String()}
	}
	list, err := build.List(context.Background(), tests)
	if err != nil {
		return nil, err
	}
	for _, pkg := range list {
		hasTests := slices.ContainsFunc(pkg.GoFiles, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
		if pkg.PkgPath == pass.Pkg.Path() && hasTests == tests {
			return pkg, nil
		}
	}
	return nil, fmt.Errorf("go list does not find %s in %s", pass.Pkg.Path(), build.Dir)
}

// posIn returns the first place in file whose position is at or after the one given.
func posIn(file *token.File, at token.Position) token.Pos {
	for line := 1; line <= file.LineCount(); line++ {
		if start := file.LineStart(line); file.Position(start).Filename == at.Filename && file.Position(start).Line == at.Line {
			return start + token.Pos(max(at.Column-1, 0))
		}
	}
	return file.Pos(0)
}
