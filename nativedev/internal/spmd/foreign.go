//go:build cgo && (openmpi || mpich || mpiabi)

package spmd

// This file is the C of the tests, which a test file cannot hold.

/*
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef MPI_ABI_VERSION
#define MPI_Comm_f2c MPI_Comm_fromint
#endif

static void say_goodbye(void) { printf("C's exit handler;"); }

static void linger(void) { sleep(2); }

static void print_unflushed(int rank) {
	printf("C on rank %d;", rank);
	atexit(say_goodbye);
	if (rank == 1 && getenv("SLOW_EXIT")) atexit(linger);
}

static int broken_scan;

static void break_scan(int broken) { broken_scan = broken; }

// MPI's profiling interface lets a program replace any call.
int MPI_Scan(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
	return broken_scan ? MPI_ERR_INTERN : PMPI_Scan(send, recv, count, type, op, comm);
}

static int meet(MPI_Comm comm, int key, void *value, void *extra) { return MPI_Barrier(comm); }

static int meet_when_freed(int handle) {
	int key, code = MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet, &key, NULL);
	return code != MPI_SUCCESS ? code : MPI_Comm_set_attr(MPI_Comm_f2c(handle), key, NULL);
}
*/
import "C"

import "fmt"

// printFromC leaves half a line in stdio's buffer, and an exit handler that prints another.
func printFromC(rank int) { C.print_unflushed(C.int(rank)) }

// breakScan makes this process's MPI_Scan fail at once, until mend is called.
func breakScan() (mend func()) {
	C.break_scan(1)
	return func() { C.break_scan(0) }
}

// meetWhenFreed makes freeing a communicator wait for all its ranks, as a C
// library's attribute may.
func meetWhenFreed(handle int) error {
	if code := C.meet_when_freed(C.int(handle)); code != C.MPI_SUCCESS {
		return fmt.Errorf("MPI error %d", code)
	}
	return nil
}
