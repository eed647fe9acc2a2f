//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"errors"
	"fmt"
	"math"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

var causes = map[libmpi.Class]error{
	libmpi.ErrTruncate: xdev.ErrTruncate, libmpi.ErrType: datatype.ErrType, libmpi.ErrTag: core.ErrTag,
	libmpi.ErrRank: core.ErrRank, libmpi.ErrCount: datatype.ErrCount, libmpi.ErrArg: core.ErrArg,
}

// errReturned is for the calls of a goroutine that has outlived its rank.
var errReturned = fmt.Errorf("%w: the rank has returned", xdev.ErrProcFailed)

// translate gives an error of the library's the cause that package mpi has for it, if any.
func translate(err error) error {
	if err == nil {
		return nil
	}
	if own, ok := errors.AsType[*libmpi.Error](err); ok && causes[own.Class] != nil {
		return fmt.Errorf("%w: %w", causes[own.Class], err)
	}
	return err
}

// fit fails unless the numbers fit a C int.
func fit(what string, numbers ...int) error {
	for _, n := range numbers {
		if n < math.MinInt32 || n > math.MaxInt32 {
			return fmt.Errorf("%w: under MainMixed, %s must fit 32 bits, and %d does not", xdev.ErrLimit, what, n)
		}
	}
	return nil
}
