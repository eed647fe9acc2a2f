//go:build cgo && (openmpi || mpich || mpiabi)

package mixed

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
)

// MPICH 5 chooses a blocking collective's algorithm by the rank's own thread level, so it hangs if the ranks
// of a host differ in that. No level suits both C's MPI_Init and mpi4py, and a rank cannot learn another's
// without a call that the other would notice. All that it can do is to name the remedy.

const (
	levelVariable = "MPIR_CVAR_DEFAULT_THREAD_LEVEL"
	stuckAfter    = 5 * time.Second
)

// A stuckHint tells the user of that, once, if no blocking collective has begun or ended for a while, and one is under way.
type stuckHint struct {
	enabled      bool
	begun, ended atomic.Uint64
}

func (h *stuckHint) start() {
	if h.enabled = libmpi.MPICHVersion() >= 5 && os.Getenv(levelVariable) == ""; h.enabled {
		go h.warnIfStuck()
	}
}

func (h *stuckHint) enter() {
	if h.enabled {
		h.begun.Add(1)
	}
}

func (h *stuckHint) leave() {
	if h.enabled {
		h.ended.Add(1)
	}
}

func (h *stuckHint) warnIfStuck() {
	for {
		begun, ended := h.begun.Load(), h.ended.Load()
		if time.Sleep(stuckAfter); begun > ended && h.begun.Load() == begun && h.ended.Load() == ended {
			fmt.Fprintf(os.Stderr, "mpi: a collective has waited for %v. If it never ends: MPICH 5 hangs when the ranks of a host differ in their thread level. "+
				"Set %s=MPI_THREAD_MULTIPLE for the launcher, and have programs that call MPI_Init_thread ask for that level.\n", stuckAfter, levelVariable)
			return
		}
	}
}
