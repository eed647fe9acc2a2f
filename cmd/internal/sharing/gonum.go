package sharing

import (
	"go/types"
	"slices"
	"strings"
)

const gonum = "gonum.org/v1/gonum/"

// gonumPackages are known by their conventions, since their source ends in assembly, which cannot be read.
var gonumPackages = []string{gonum + "floats", gonum + "mat", gonum + "stat"}

// matrixMethods are those that gonum calls on a matrix which it only reads.
const matrixMethods = "At AtVec Dims SymmetricDim T"

// gonumConduct relies on this: a result goes to the receiver or to dst, and operands are left alone.
func gonumConduct(fn *types.Func) effect {
	isMethod := fn.Signature().Recv() != nil
	c := effect{reads: true, overridesBody: true}
	switch {
	case isMethod && matches("T TVec Slice SliceVec SliceSym RowView ColView DiagView Raw*", fn.Name()):
		c.lends = true
		return c
	case isMethod && matches(matrixMethods+" Len Caps IsEmpty Norm Trace MarshalBinary", fn.Name()):
		return c
	}
	for i, param := range parameters(fn) {
		isOperand := matches("Matrix Vector Symmetric Triangular", strings.TrimPrefix(nameOf(param.Type()), gonum+"mat."))
		if _, isSlice := param.Type().Underlying().(*types.Slice); isSlice && !matches("New* Reverse Sort* Argsort*", fn.Name()) {
			isOperand = slices.Contains([]string{"s", "s1", "s2", "t", "x", "y", "p", "q", "src", "weights"}, param.Name())
		}
		switch {
		case param.Name() == "dst", isMethod && i == 0 && strings.HasPrefix(fn.Name(), "Set"):
			c.writes, c.changes = append(c.writes, i), append(c.changes, i)
		case !isOperand || isMethod && i == 0:
			c.changes = append(c.changes, i)
		}
	}
	return c
}
