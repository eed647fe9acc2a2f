//go:build cgo && (openmpi || mpich || mpiabi)

package boot

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// nativeExitDelay is how long a failed job waits for its processes to stop in
	// order. If one has died, the launcher ends the rest sooner and names it.
	nativeExitDelay = 3 * time.Second
	// outputDelay lets the launcher pass on the last lines before an abort, which drops them.
	outputDelay = 100 * time.Millisecond
	// slowFinalize is when a library that does not end is reported.
	slowFinalize = 10 * time.Second
)

// stopNative finalizes the library. It does not give up, since C libraries may be saving their files then.
func (p part) stopNative(world *libmpi.World) {
	if world.Rank == 0 {
		defer time.AfterFunc(slowFinalize, func() {
			printError(fmt.Sprintf("every rank has returned, but MPI_Finalize has not after %v: if no C library has work left, interrupt the job", slowFinalize))
		}).Stop()
	}
	if libmpi.NeedsBarrier && world.Size > 1 {
		p.barrier(world)
	}
	if err := world.Stop(); err != nil {
		printError(err.Error())
	}
}

// barrier waits until every process has made its last call to the library, by
// running an empty job over a new rendezvous. If that fails, MPI_Finalize will
// most likely still succeed, so it is no error.
func (p part) barrier(world *libmpi.World) {
	m, leave, err := p.meetNative(world)
	if err != nil {
		return
	}
	m.post(control.Message{Kind: control.Done, Process: p.index})
	<-m.over
	leave(m.failure)
}

// closeNative reports whether a failed job has left the library fit to be
// finalized, which it has if every rank everywhere has returned.
func (m *member) closeNative(world *libmpi.World, returned bool) bool {
	closed := make(chan bool, 1)
	go func() {
		votes, err := world.Allgather([]byte(strconv.FormatBool(returned)[:1]))
		all := err == nil && !slices.ContainsFunc(votes, func(vote []byte) bool { return vote[0] != 't' })
		closed <- all && m.process.Close() == nil
	}()
	select {
	case ok := <-closed:
		return ok
	case <-time.After(nativeExitDelay):
		return false
	}
}
