package sharing

import (
	"go/constant"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// apiPackages are those of this library whose parameters are named as apiEffect expects.
var apiPackages = []string{"checkpoint", "mpi", "mpi/mpitest", "mpjbuf", "npy", "pool", "shmem"}

// inputs are the names of the slices that they only read. Any other is taken to be written.
const inputs = "send src in mine s parts values tasks opts *Counts *Types types displs blockLens indices fields " +
	"periods coords remain sources degrees dests *[Ww]eights index edges ranks ranges *sizes starts distribs dargs skip args"

// apiEffect returns the effect of a function of this library.
func apiEffect(fn *types.Func) effect {
	pkg, name := strings.TrimPrefix(fn.Pkg().Path(), Module), shortName(fn)
	switch {
	case !slices.Contains(apiPackages, pkg):
		return effect{}
	case name == "Main":
		return effect{form: jobMain}
	case matches("Run RunConfig Join", name):
		return effect{form: jobRun, reads: true}
	case matches("ErrorsAreFatal Flat", name):
		return effect{form: identity}
	}
	c := effect{reads: true, lends: matches("BcastSlice Block.Bytes", name)}
	if name == "Each" {
		c.seldom = []int{1, 3} // tasks and done run at rank 0
	}
	if matches("Reduce Gather Gatherv Ireduce Igather Igatherv", name) {
		c.kind = indirect // only the root writes
	}
	for i, param := range parameters(fn) {
		_, isSlice := param.Type().Underlying().(*types.Slice)
		switch {
		case matches("recv dst inout result", param.Name()), param.Name() == "buf" && matches("*[Rr]ecv* *cast* Read* Unpack* Give", name):
			c.writes = append(c.writes, i)
		case param.Name() == "buf" && matches("*[Ss]end* Write* Pack*", name), matches(inputs, param.Name()):
		case param.Name() == "local" && name == "Save", param.Name() == "dims" && name != "DimsCreate":
		case isSlice, name == "SetAttr" && param.Name() == "value", strings.HasPrefix(nameOf(param.Type()), "*"+Module+"mpjbuf.B"):
			c.changes = append(c.changes, i)
		}
	}
	return c
}

// parameters returns those of fn as an effect numbers them.
func parameters(fn *types.Func) []*types.Var {
	params := slices.Collect(fn.Signature().Params().Variables())
	if receiver := fn.Signature().Recv(); receiver != nil {
		return slices.Insert(params, 0, receiver)
	}
	return params
}

// startsOneRank reports whether a call of Run or the like plainly starts a single rank.
func startsOneRank(c call) bool {
	args := arguments(c)
	if len(args) < 3 {
		return false
	}
	config, isLoad := args[1].(*ssa.UnOp)
	if !isLoad {
		return isConstant(args[1], 1)
	}
	literal, _ := config.X.(*ssa.Alloc)
	return literal != nil && slices.ContainsFunc(*literal.Referrers(), func(use ssa.Instruction) bool {
		field, ok := use.(*ssa.FieldAddr)
		return ok && fieldName(field.X.Type(), field.Field) == "NP" && !slices.ContainsFunc(*field.Referrers(), func(use ssa.Instruction) bool {
			store, ok := use.(*ssa.Store)
			return !ok || !isConstant(store.Val, 1)
		})
	})
}

// arguments returns those that the program itself gives to c, or nil if it is called back.
func arguments(c call) []ssa.Value {
	if in, ok := c.at.instr.(ssa.CallInstruction); ok && in.Common().StaticCallee() != nil && len(in.Common().Args) == len(c.args) {
		return in.Common().Args
	}
	return nil
}

func lastArgument(c call) ssa.Value {
	if args := arguments(c); len(args) > 0 {
		return args[len(args)-1]
	}
	return nil
}

func isConstant(v ssa.Value, n int64) bool {
	c, ok := v.(*ssa.Const)
	return ok && c.Value != nil && c.Value.Kind() == constant.Int && c.Int64() == n
}

// fieldName returns the name of a field of a struct, or of a pointer to one.
func fieldName(t types.Type, field int) string {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		t = p.Elem()
	}
	return t.Underlying().(*types.Struct).Field(field).Name()
}
