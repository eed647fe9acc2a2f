package outcome

import (
	"github.com/mpjgo/mpj/internal/core"
	"github.com/mpjgo/mpj/internal/fileio"
	"github.com/mpjgo/mpj/mpi"
)

// OfCallback runs a function of the program at every rank, and shares the result. It is collective.
// A rank may return from it while others are in collective calls on files: those then fail with its error.
// folder is the unique name of the folder that it writes in.
func OfCallback(c *mpi.Comm, folder string, callback func() error) error {
	return fileio.RunScope((*core.Comm)(c), folder, callback, func() error {
		// Other ranks may be in a collective on c that this one has skipped. This call
		// is unlike any of theirs, so both fail as a mismatch, and nobody waits for ever.
		var unusual [7]uint16
		return mpi.Allreduce(c, unusual[:], unusual[:], mpi.BXor)
	})
}

// Enter comes before the first step of a collective call that names a file. Within
// [OfCallback], it returns the error of a rank that will not make the call.
func Enter(c *mpi.Comm, name string) error { return fileio.Enter((*core.Comm)(c), name) }
