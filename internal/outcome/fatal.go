package outcome

import (
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
)

// Return returns err, which may be nil. Under mpi.ErrorsAreFatal, an error ends the job instead,
// with the file and line of the program's call. Every exported call of pool, npy and
// checkpoint passes its error through it last, on the caller's goroutine, holding no lock:
//
//	func Save(c *mpi.Comm, path string) error { return outcome.Return(c, save(c, path)) }
//
// A call that has no communicator gives nil for c.
//
// The calls that these packages make themselves, to mpi or to each other, are never fatal
// and need no mark: the stack shows who made a call. Those in a program's callback are fatal.
// So are those of a package to its own exported functions: call the unexported one instead.
func Return(c *mpi.Comm, err error) error { return (*core.Comm)(c).Return(err) }
