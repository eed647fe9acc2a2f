package outcome

import (
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/internal/semantics/fileio"
	"github.com/mpjgo/mpj/mpi"
)

// OfCallback runs a function of the program at every rank, and shares the result. It is collective.
// A rank may return an error while others wait for it: see [fileio.RunScope].
// folder is the unique name of the folder that it writes in.
func OfCallback(c *mpi.Comm, folder string, callback func() error) error {
	return fileio.RunScope((*core.Comm)(c), folder, callback)
}

// Enter comes before the first step of a collective call that names a file. In the folder
// of an [OfCallback], it returns the error of a rank that will not make the call.
func Enter(c *mpi.Comm, name string) error { return fileio.Enter((*core.Comm)(c), name) }
