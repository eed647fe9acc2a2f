//go:build !(cgo && (openmpi || mpich || mpiabi))

package coll

import "github.com/mpjgo/mpj/internal/transport/libmpi"

type (
	nativeComms struct{}
	nativeCall  struct{} //nolint:unused // every call has one, which only native_call.go uses
)

func (planner) planInLibrary(*call) bool { return false }

// Native returns an error that says how to build the program.
func (c *Comm) Native() (int, error) { return 0, libmpi.ErrNotBuilt }

// FreeNative has nothing to free.
func (c *Comm) FreeNative() error {
	c.native = nativeComms{}
	return nil
}
