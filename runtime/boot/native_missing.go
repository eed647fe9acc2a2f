//go:build !(cgo && (openmpi || mpich || mpiabi))

package boot

import (
	"context"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

const nativeBuilt = false

func joinNative() (*member, leaver, error) { return nil, nil, libmpi.ErrNotBuilt }

func runNative(context.Context, control.Setup, func(*Rank) error) error { return libmpi.ErrNotBuilt }

// MainMixed says how to build the program, and exits.
func MainMixed(func(*Rank) error) {
	printError("MainMixed: " + libmpi.ErrNotBuilt.Error())
	exit(1)
}
