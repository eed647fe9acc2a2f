//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>
#include <signal.h>
#include <stdio.h>

#include "bridge.h"

// The library and its plug-ins install signal handlers as they load. Go needs
// its own for faults, preemption, profiling and os/signal, and needs any other
// to run on the alternate stack, since a goroutine's is too small.
static void keep_signals(const struct sigaction *before) {
	for (int s = 1; s < NSIG; s++) {
		struct sigaction now;
		if (sigaction(s, NULL, &now) != 0 || now.sa_handler == before[s].sa_handler)
			continue;
		if (before[s].sa_flags & SA_ONSTACK) {
			sigaction(s, &before[s], NULL);
		} else {
			now.sa_flags |= SA_ONSTACK;
			sigaction(s, &now, NULL);
		}
	}
}

int mpj_start(int *multiple, int *rank, int *size) {
	static struct sigaction before[NSIG];
	for (int s = 1; s < NSIG; s++)
		sigaction(s, NULL, &before[s]);
	int level, code = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
	keep_signals(before);
	if (code != MPI_SUCCESS)
		return code;
	*multiple = level == MPI_THREAD_MULTIPLE;
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_size(MPI_COMM_WORLD, size);
	return MPI_SUCCESS;
}

mpj_handle mpj_world(void) { return (mpj_handle)MPI_COMM_WORLD; }

// These calls raise their errors on one of two communicators, by the library's version.
// Both get their handlers back, since C libraries count on fatal ones.
int mpj_name(int call, const char *name) {
	MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
	MPI_Errhandler handlers[2];
	for (int i = 0; i < 2; i++) {
		MPI_Comm_get_errhandler(comms[i], &handlers[i]);
		MPI_Comm_set_errhandler(comms[i], MPI_ERRORS_RETURN);
	}
	char port[MPI_MAX_PORT_NAME] = "none";
	int code = call == MPJ_PUBLISH  ? MPI_Publish_name(name, MPI_INFO_NULL, port)
	           : call == MPJ_LOOKUP ? MPI_Lookup_name(name, MPI_INFO_NULL, port)
	                                : MPI_Unpublish_name(name, MPI_INFO_NULL, port);
	for (int i = 0; i < 2; i++) {
		MPI_Comm_set_errhandler(comms[i], handlers[i]);
		MPI_Errhandler_free(&handlers[i]);
	}
	return code;
}

int mpj_stop(void) {
	int stopped; // by a C library of the program's
	MPI_Finalized(&stopped);
	return stopped ? MPI_SUCCESS : MPI_Finalize();
}

void mpj_abort(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

void mpj_describe(int code, char *text, int room) {
	char full[MPI_MAX_ERROR_STRING] = "";
	int n;
	MPI_Error_string(code, full, &n);
	snprintf(text, room, "%s", full);
}

int mpj_mpich_version(void) {
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int n, major = 0;
	MPI_Get_library_version(text, &n);
	sscanf(text, "MPICH Version: %d", &major);
	return major;
}
