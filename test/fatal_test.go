//go:build unix

package test

import (
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/ssa/ssautil"
)

// fatalPackages are those whose calls mpi.ErrorsAreFatal covers.
var fatalPackages = []string{"mpi", "shmem", "mpjbuf", "pool", "npy", "checkpoint"}

// neverFatal are the calls whose errors are not a rank's.
var neverFatal = []string{"mpi.Run", "mpi.Join", "(*mpi.RankError).Unwrap"}

// fatalHooks are the functions that end the job if the error that they are given is fatal.
var fatalHooks = []string{"(*internal/semantics/core.Comm).exitIfFatal", "internal/base/caller.exitIfFatal"}

// TestEveryErrorCanBeFatal follows each error that the API returns back to where it was made.
// On the way it must have been given to a hook.
func TestEveryErrorCanBeFatal(t *testing.T) {
	t.Parallel()
	patterns := []string{"./internal/semantics/core", "./internal/base/caller", "./internal/semantics/fileio", "./internal/semantics/rma"}
	for _, name := range fatalPackages {
		patterns = append(patterns, "./"+name)
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: root}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not load: ", err)
	}
	program, all := ssautil.Packages(loaded, 0)
	program.Build()
	calls := 0
	for _, p := range all {
		if !slices.Contains(fatalPackages, p.Pkg.Name()) {
			continue
		}
		for _, f := range exportedFunctions(p) {
			if slices.Contains(neverFatal, shortName(f)) {
				continue
			}
			for i := range f.Signature.Results().Len() {
				if f.Signature.Results().At(i).Type().String() != "error" {
					continue
				}
				calls++
				tracer := errorTracer{from: p, seen: map[ssa.Value]bool{}}
				tracer.result(f, i)
				for _, at := range tracer.missed {
					t.Errorf("%s returns the error of %s even under ErrorsAreFatal", shortName(f), program.Fset.Position(at))
				}
			}
		}
	}
	if calls < 200 {
		t.Errorf("only %d calls were found", calls)
	}
}

func shortName(f *ssa.Function) string {
	return strings.ReplaceAll(f.String(), "github.com/mpjgo/mpj/", "")
}

func exportedFunctions(p *ssa.Package) (functions []*ssa.Function) {
	for _, name := range p.Pkg.Scope().Names() {
		switch object := p.Pkg.Scope().Lookup(name); {
		case !object.Exported():
		case p.Func(name) != nil:
			functions = append(functions, p.Func(name))
		case p.Type(name) != nil:
			if named, ok := object.Type().(*types.Named); ok {
				for method := range named.Methods() {
					if method.Exported() {
						functions = append(functions, p.Prog.FuncValue(method))
					}
				}
			}
		}
	}
	return functions
}

// An errorTracer finds the sources of an error that no hook has seen.
type errorTracer struct {
	from   *ssa.Package // the one that the program calls
	seen   map[ssa.Value]bool
	missed []token.Pos
}

func (e *errorTracer) result(f *ssa.Function, index int) {
	for _, block := range f.Blocks {
		if r, ok := block.Instrs[len(block.Instrs)-1].(*ssa.Return); ok && block != f.Recover {
			e.value(r.Results[index], r.Pos())
		}
	}
}

// value traces an error, or a slice of them. at is the nearest place in the source.
func (e *errorTracer) value(v ssa.Value, at token.Pos) {
	if e.seen[v] || givenToHook(v) {
		return
	}
	if e.seen[v] = true; v.Pos().IsValid() {
		at = v.Pos()
	}
	switch v := v.(type) {
	case *ssa.Const, *ssa.Parameter: // call traces the argument of a parameter that was seen
	case *ssa.Phi:
		for i, edge := range v.Edges {
			if !isNilOnBranch(edge, v.Block().Preds[i], v.Block()) {
				e.value(edge, at)
			}
		}
	case *ssa.Call:
		e.call(v, 0)
	case *ssa.Extract:
		if call, ok := v.Tuple.(*ssa.Call); ok {
			e.call(call, v.Index)
		} else {
			e.missed = append(e.missed, at)
		}
	case *ssa.Slice:
		e.variadic(v, at)
	case *ssa.UnOp:
		e.load(v, at)
	default:
		e.missed = append(e.missed, at)
	}
}

func givenToHook(v ssa.Value) bool {
	return v.Referrers() != nil && slices.ContainsFunc(*v.Referrers(), func(use ssa.Instruction) bool {
		call, ok := use.(*ssa.Call)
		return ok && call.Call.StaticCallee() != nil && slices.Contains(fatalHooks, shortName(call.Call.StaticCallee()))
	})
}

// isNilOnBranch reports whether from leads to to only past an "if v != nil" that is false.
func isNilOnBranch(v ssa.Value, from, to *ssa.BasicBlock) bool {
	branch, ok := from.Instrs[len(from.Instrs)-1].(*ssa.If)
	if !ok || from.Succs[1] != to {
		return false
	}
	test, ok := branch.Cond.(*ssa.BinOp)
	return ok && test.Op == token.NEQ && test.X == v
}

func (e *errorTracer) call(call *ssa.Call, index int) {
	f, args := call.Call.StaticCallee(), call.Call.Args
	if f != nil && f.Origin() != nil {
		f = f.Origin()
	}
	switch {
	case call.Call.Value.Name() == "append":
		e.value(args[0], call.Pos())
		e.value(args[1], call.Pos())
	case f != nil && slices.Contains([]string{"errors.Join", "cmp.Or", "fmt.Errorf"}, f.String()):
		e.variadic(args[len(args)-1], call.Pos())
	case f == nil || f.Blocks == nil:
		e.missed = append(e.missed, call.Pos())
	case f.Pkg != e.from && f.Pkg != nil && slices.Contains(fatalPackages, f.Pkg.Pkg.Name()):
		e.missed = append(e.missed, call.Pos()) // one package's call to another is never fatal
	default:
		e.result(f, index)
		for i, parameter := range f.Params {
			if e.seen[parameter] {
				e.value(args[i], call.Pos())
			}
		}
	}
}

// variadic traces the errors among a call's last arguments. With none, the call makes a new error.
func (e *errorTracer) variadic(args ssa.Value, at token.Pos) {
	found := false
	if list, ok := args.(*ssa.Slice); ok {
		for _, use := range *list.X.Referrers() {
			if element, ok := use.(*ssa.IndexAddr); ok {
				for _, arg := range storedAt(element) {
					if boxed, ok := arg.(*ssa.ChangeInterface); ok {
						arg = boxed.X
					}
					if arg.Type().String() == "error" {
						found = true
						e.value(arg, at)
					}
				}
			}
		}
	} else if found = args.Type().String() == "[]error"; found {
		e.value(args, at)
	}
	if !found {
		e.missed = append(e.missed, at)
	}
}

func storedAt(address ssa.Value) (values []ssa.Value) {
	for _, use := range *address.Referrers() {
		if store, ok := use.(*ssa.Store); ok && store.Addr == address {
			values = append(values, store.Val)
		}
	}
	return values
}

// load traces what a variable holds: the last value stored on each path, and all that closures store.
func (e *errorTracer) load(load *ssa.UnOp, at token.Pos) {
	variable, local := load.X.(*ssa.Alloc)
	if !local {
		if load.X.String() != "io.EOF" { // the end of the data, from a call that has not failed
			e.missed = append(e.missed, at)
		}
		return
	}
	visited := map[*ssa.BasicBlock]bool{}
	var back func(block *ssa.BasicBlock, before []ssa.Instruction)
	back = func(block *ssa.BasicBlock, before []ssa.Instruction) {
		for _, instruction := range slices.Backward(before) {
			switch instruction := instruction.(type) {
			case *ssa.Store:
				if instruction.Addr == variable {
					e.value(instruction.Val, instruction.Pos())
					return
				}
			case *ssa.MakeClosure:
				if i := slices.Index(instruction.Bindings, load.X); i >= 0 {
					for _, stored := range storedAt(instruction.Fn.(*ssa.Function).FreeVars[i]) {
						e.value(stored, at)
					}
				}
			}
		}
		for _, earlier := range block.Preds {
			if !visited[earlier] {
				visited[earlier] = true
				back(earlier, earlier.Instrs)
			}
		}
	}
	block := load.Block()
	back(block, block.Instrs[:slices.Index(block.Instrs, ssa.Instruction(load))])
}
