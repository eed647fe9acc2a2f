//go:build !(cgo && (openmpi || mpich || mpiabi))

package nativedev

import (
	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/xdev"
)

// Open returns an error that says how to build the device.
func Open(*xdev.Process) (xdev.Device, error) { return nil, libmpi.ErrNotBuilt }
