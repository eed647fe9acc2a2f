//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

/*
#include <stdio.h>

// The C++ ABI defines this, and the C library provides it. With NULL it runs
// every handler that exit would run.
void __cxa_finalize(void *);
*/
import "C"

// FlushStreams writes what C code has left in stdio's buffers. It waits for
// any thread that is using a stream.
func FlushStreams() { C.fflush(nil) }

// RunExitHandlers does the work of C's exit that os.Exit omits: it runs the
// atexit handlers and the libraries' destructors, and flushes stdio. MPICH 5 says
// goodbye to its launcher in such a handler, and Fortran writes its buffers.
// No C code may run meanwhile or afterwards.
//
// Calling exit itself would lose Go's coverage data and the race detector's status.
func RunExitHandlers() {
	C.__cxa_finalize(nil)
	FlushStreams()
}
