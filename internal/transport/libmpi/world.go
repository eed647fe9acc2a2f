//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "bridge.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"time"
	"unsafe"
)

// A launcher can start C programs in the same job as this one. Nothing that we do on MPI_COMM_WORLD
// may match their calls. MPI_Comm_dup would: it gives their first collective a wrong result.

// worldTag sets our MPI_Comm_create_group apart from a C program's.
const worldTag = 0x4d4a

// copyWorld makes w.Comm. It waits for ever if some process is no program of ours.
func (w *World) copyWorld() (err error) {
	// In Open MPI, even MPI_Comm_create_group matches a receive of MPI_ANY_TAG.
	if w.Size > 1 && os.Getenv("OMPI_COMM_WORLD_SIZE") != "" && w.hasNameService() {
		if err := w.callRoll(); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, nameService(C.MPJ_UNPUBLISH, w.Rank)) }()
	}
	ranks := make([]int, w.Size)
	for i := range ranks {
		ranks[i] = i
	}
	w.Comm, err = Comm(C.mpj_world()).Create(ranks, worldTag)
	return err
}

// hasNameService tries the launcher's service with a name that callRoll does not use.
func (w *World) hasNameService() bool {
	trial := w.Size + w.Rank
	return cmp.Or(nameService(C.MPJ_PUBLISH, trial), nameService(C.MPJ_LOOKUP, trial), nameService(C.MPJ_UNPUBLISH, trial)) == nil
}

// callRoll waits until every process has called it, and sends no message. The processes form a binary
// tree. Each publishes a name once its children have, and then waits for the root's name.
func (w *World) callRoll() error {
	for child := 2*w.Rank + 1; child <= 2*w.Rank+2 && child < w.Size; child++ {
		awaitName(child)
	}
	if err := nameService(C.MPJ_PUBLISH, w.Rank); err != nil {
		return err
	}
	awaitName(0)
	return nil
}

// awaitName backs off without the limit of [BackoffTime], since one launcher answers all the processes.
func awaitName(process int) {
	for began := time.Now(); nameService(C.MPJ_LOOKUP, process) != nil; {
		time.Sleep(TimerGrain + time.Since(began)/backoffDivisor)
	}
}

// nameService publishes, looks up or withdraws the name of a process. Several jobs may share the service.
func nameService(call C.int, process int) error {
	name := C.CString(fmt.Sprintf("mpj-%s-%d", os.Getenv("PMIX_NAMESPACE"), process))
	defer C.free(unsafe.Pointer(name))
	return check("the launcher's name service", C.mpj_name(call, name))
}
