package sharing

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
)

// Module is the prefix of this library's import paths.
const Module = "github.com/mpjgo/mpj/"

// A Build says how the go command is to find and compile packages.
type Build struct {
	Dir      string
	Env      []string // nil for this process's
	Flags    []string
	Patterns []string
}

const listMode = packages.NeedName | packages.NeedFiles | packages.NeedCompiledGoFiles | packages.NeedImports |
	packages.NeedDeps | packages.NeedModule | packages.NeedExportFile | packages.NeedTypesSizes

// List returns the packages that the patterns name, and through them all that they import.
func (b Build) List(ctx context.Context, tests bool) ([]*packages.Package, error) {
	return packages.Load(&packages.Config{
		Context: ctx, Dir: b.Dir, Env: b.Env, BuildFlags: append(slices.Clone(b.Flags), "-cover=false"), Tests: tests, Mode: listMode,
	}, b.Patterns...)
}

// An origin says whose code a package is.
type origin uint8

const (
	standard   origin = iota // the standard library, or this one: known.go describes both
	thirdParty               // trusted to guard its own variables
	own
)

func originOf(pkg, root *packages.Package) origin {
	m := pkg.Module
	inner, ours := strings.CutPrefix(pkg.PkgPath, Module)
	top, _, _ := strings.Cut(inner, "/")
	switch {
	case pkg == root:
		return own
	case ours && top != "examples" && top != "benchmarks" && !strings.Contains(inner, "testdata/"):
		return standard
	case m == nil && !strings.Contains(strings.Split(pkg.PkgPath, "/")[0], "."):
		return standard
	case m == nil, m.Main, m.Replace != nil && m.Replace.Version == "", root.Module != nil && m.Path == root.Module.Path:
		return own
	}
	return thirdParty
}

// OwnFiles returns the Go files of the user's own modules that root is built from.
func OwnFiles(root *packages.Package) (files []string) {
	for pkg := range packages.Postorder([]*packages.Package{root}) {
		if originOf(pkg, root) == own {
			files = append(files, pkg.GoFiles...)
		}
	}
	return files
}

// containers are the standard packages whose source is read, since they move the caller's pointers about.
var containers = []string{"cmp", "container/heap", "container/list", "container/ring", "maps", "slices", "sort"}

// withSettings are the standard packages by which another module is likely to change a setting of the process.
var withSettings = []string{"expvar", "flag", "log", "log/slog", "net/http", "os", "os/signal", "syscall"}

// A program is a package and its imports, some of them with their functions' bodies.
type program struct {
	*ssa.Program
	root              *ssa.Package
	origins           map[string]origin // by import path, as are the next two
	modules           map[string]string
	hasSource         map[string]bool
	mayChangeSettings map[string]bool // by module
	directives        Directives
	types             map[string]*types.Package
}

// load reads the source of the user's modules, of those named, and of packages that might start ranks.
func load(root *packages.Package, modules map[string]bool) (*program, error) {
	p := &program{
		Program: ssa.NewProgram(token.NewFileSet(), ssa.InstantiateGenerics|ssa.BuildSerially),
		origins: map[string]origin{}, modules: map[string]string{}, hasSource: map[string]bool{},
		mayChangeSettings: map[string]bool{}, directives: Directives{}, types: map[string]*types.Package{},
	}
	usesMPI, usesSettings := map[*packages.Package]bool{}, map[*packages.Package]bool{}
	for pkg := range packages.Postorder([]*packages.Package{root}) {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		usesMPI[pkg] = pkg.PkgPath == Module+"mpi"
		for _, imported := range pkg.Imports {
			usesMPI[pkg] = usesMPI[pkg] || usesMPI[imported]
			usesSettings[pkg] = usesSettings[pkg] || slices.Contains(withSettings, imported.PkgPath) ||
				usesSettings[imported] && p.origins[imported.PkgPath] == thirdParty
		}
		from := originOf(pkg, root)
		if p.origins[pkg.PkgPath] = from; from == thirdParty {
			p.modules[pkg.PkgPath] = pkg.Module.Path
			p.mayChangeSettings[pkg.Module.Path] = p.mayChangeSettings[pkg.Module.Path] || usesSettings[pkg]
		}
		if from == own || from == thirdParty && (usesMPI[pkg] || modules[pkg.Module.Path]) || slices.Contains(containers, pkg.PkgPath) {
			if err := p.readSource(pkg); err != nil {
				return nil, err
			}
		}
	}
	p.root = p.Package(p.types[root.PkgPath])
	p.Build()
	return p, nil
}

func (p *program) readSource(pkg *packages.Package) error {
	var files []*ast.File
	for _, name := range pkg.CompiledGoFiles {
		file, err := parser.ParseFile(p.Fset, name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		files = append(files, file)
		p.directives.Add(p.Fset, file)
	}
	config := types.Config{
		Importer: importer(func(path string) (*types.Package, error) { return p.typesOf(pkg.Imports[path]) }),
		Sizes:    pkg.TypesSizes,
	}
	if pkg.Module != nil && pkg.Module.GoVersion != "" {
		config.GoVersion = "go" + pkg.Module.GoVersion
	}
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Instances: map[*ast.Ident]types.Instance{},
		Selections: map[*ast.SelectorExpr]*types.Selection{}, FileVersions: map[*ast.File]string{},
	}
	checked, err := config.Check(pkg.PkgPath, p.Fset, files, info)
	if err != nil {
		return err
	}
	p.types[pkg.PkgPath], p.hasSource[pkg.PkgPath] = checked, true
	p.CreatePackage(checked, files, info, true)
	return nil
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// typesOf returns an imported package: from its source if that has been read, and else from the compiler's output.
func (p *program) typesOf(pkg *packages.Package) (_ *types.Package, err error) {
	if pkg == nil {
		return nil, os.ErrNotExist // the import was added after the packages were listed
	}
	imported := p.types[pkg.PkgPath]
	if p.Package(imported) != nil {
		return imported, nil
	}
	if pkg.PkgPath == "unsafe" {
		imported, p.types["unsafe"] = types.Unsafe, types.Unsafe
	} else if imported, err = p.readExport(pkg); err != nil {
		return nil, fmt.Errorf("%w: install this command with the Go that builds the program", err)
	}
	p.CreatePackage(imported, nil, nil, true)
	return imported, nil
}

func (p *program) readExport(pkg *packages.Package) (*types.Package, error) {
	f, err := os.Open(pkg.ExportFile)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := gcexportdata.NewReader(f) //nolint:staticcheck // before Go 1.28, the file is an archive
	if err != nil {
		return nil, err
	}
	return gcexportdata.Read(data, p.Fset, p.types, pkg.PkgPath)
}

// packageOf returns the import path of the package that declares fn, or what fn wraps or instantiates.
func packageOf(fn *ssa.Function) string {
	for fn.Parent() != nil {
		fn = fn.Parent()
	}
	switch {
	case fn.Pkg != nil:
		return fn.Pkg.Pkg.Path()
	case fn.Object() != nil && fn.Object().Pkg() != nil:
		return fn.Object().Pkg().Path()
	}
	return ""
}
