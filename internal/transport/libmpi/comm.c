//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "bridge.h"

int mpj_free(mpj_handle comm) {
	MPI_Comm c = (MPI_Comm)comm;
	return MPI_Comm_free(&c);
}

#ifdef MPI_ABI_VERSION
int mpj_fortran(mpj_handle comm) { return MPI_Comm_toint((MPI_Comm)comm); }
#else
int mpj_fortran(mpj_handle comm) { return MPI_Comm_c2f((MPI_Comm)comm); }
#endif

int mpj_ibarrier(mpj_handle comm, mpj_handle *request) {
	MPI_Request r = MPI_REQUEST_NULL;
	int code = MPI_Ibarrier((MPI_Comm)comm, &r);
	*request = (mpj_handle)r;
	return code;
}

int mpj_iallgather(mpj_handle comm, const char *send, char *recv, int n, mpj_handle *request) {
	MPI_Request r = MPI_REQUEST_NULL;
	int code = MPI_Iallgather(send, n, MPI_BYTE, recv, n, MPI_BYTE, (MPI_Comm)comm, &r);
	*request = (mpj_handle)r;
	return code;
}

int mpj_test(mpj_handle *request, int *done) {
	MPI_Request r = (MPI_Request)*request;
	int code = MPI_Test(&r, done, MPI_STATUS_IGNORE);
	*request = (mpj_handle)r;
	return code;
}
