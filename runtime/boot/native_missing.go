//go:build !(cgo && (openmpi || mpich))

package boot

import (
	"context"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

const nativeBuilt = false

func joinNative() (*member, leaver, error) { return nil, nil, libmpi.ErrNotBuilt }

func runNative(context.Context, control.Setup, func(*Rank) error) error { return libmpi.ErrNotBuilt }
