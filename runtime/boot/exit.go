package boot

import (
	"os"

	"github.com/mpjgo/mpj/internal/transport/libmpi"
)

// exit ends the process. In a program that links an MPI library, it first lets the C code finish.
func exit(status int) {
	if status == 0 || libmpi.IsStopped() { // every rank has returned
		libmpi.RunExitHandlers()
	} else {
		flushC()
	}
	os.Exit(status)
}

// flushC saves the output of C code when a rank may still be running it. Exit
// handlers would free memory under that rank, and it may hold a stream's lock.
func flushC() {
	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		libmpi.FlushStreams()
	}()
	within(flushLimit, flushed)
}
