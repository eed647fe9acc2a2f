//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

// #include "bridge.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A World is the processes that the library's launcher started.
type World struct {
	// Comm has the ranks of MPI_COMM_WORLD.
	Comm
	Rank, Size int
	// Tested says that the process is inside [Test].
	Tested bool
	// OnOneHost says that all the processes share a machine. The runtime sets it before a job starts.
	OnOneHost bool

	registry
	collectives
	stop    chan struct{}
	stopped chan error
}

// Init initializes the library on its first call, which waits for every process, whatever its program.
func Init() error {
	_, err := initialize()
	return err
}

var initialize = sync.OnceValues(func() (*World, error) {
	w := &World{stop: make(chan struct{}), stopped: make(chan error)}
	started := make(chan error)
	go w.mainThread(started)
	return w, <-started
})

// Start is Init, and then waits until every process has called Start.
func Start() (*World, error) { return start() }

var start = sync.OnceValues(func() (*World, error) {
	w, err := initialize()
	if err == nil {
		err = w.copyWorld()
	}
	if err != nil {
		return nil, err
	}
	running.Store(w)
	return w, nil
})

// mainThread initializes and finalizes the library: MPI wants Init and Finalize on the same thread.
func (w *World) mainThread(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var multiple, rank, size C.int
	err := check("MPI_Init_thread", C.mpj_start(&multiple, &rank, &size))
	if err == nil && multiple == 0 {
		err = errors.New("the MPI library does not offer MPI_THREAD_MULTIPLE: use a build of it that does")
	}
	w.Rank, w.Size = int(rank), int(size)
	lookUpNames()
	started <- err
	<-w.stop
	w.stopped <- check("MPI_Finalize", C.mpj_stop())
}

// Stop finalizes the library. Every process calls it once, after its last other call.
func (w *World) Stop() error {
	close(w.stop)
	defer finalized.Store(true)
	return <-w.stopped
}

// Started returns the world if Start has succeeded, and otherwise nil.
func Started() *World { return running.Load() }

// IsStarted reports whether this process has initialized a library.
func IsStarted() bool { return Started() != nil }

// IsStopped reports whether this process has finalized a library.
func IsStopped() bool { return finalized.Load() }

var (
	running   atomic.Pointer[World]
	finalized atomic.Bool
)

// MPICHVersion returns the library's major version, or 0 if it is not MPICH.
func MPICHVersion() int { return int(C.mpj_mpich_version()) }

// Abort has the launcher end every process, and exit with status.
func Abort(status int) { C.mpj_abort(C.int(status)) }

func check(call string, code C.int) error {
	if code == 0 {
		return nil
	}
	return describe(call, code)
}

func describe(call string, code C.int) error {
	var text [1024]C.char
	C.mpj_describe(code, &text[0], C.int(len(text)))
	return fmt.Errorf("%s: %s", call, strings.Join(strings.Fields(C.GoString(&text[0])), " "))
}

// address is typed so that cgo need not search the memory around b for pointers.
func address(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }
