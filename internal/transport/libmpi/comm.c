//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "bridge.h"

static int return_errors(int code, const MPI_Comm *made, mpj_handle *out) {
	if (code != MPI_SUCCESS)
		return code;
	*out = (mpj_handle)*made;
	return MPI_Comm_set_errhandler(*made, MPI_ERRORS_RETURN);
}

int mpj_subset(mpj_handle comm, const int *ranks, int n, int tag, mpj_handle *out) {
	MPI_Group all, some;
	MPI_Comm made;
	int code = MPI_Comm_group((MPI_Comm)comm, &all);
	if (code != MPI_SUCCESS)
		return code;
	if ((code = MPI_Group_incl(all, n, ranks, &some)) == MPI_SUCCESS) {
		code = MPI_Comm_create_group((MPI_Comm)comm, some, tag, &made);
		MPI_Group_free(&some);
	}
	MPI_Group_free(&all);
	return return_errors(code, &made, out);
}

int mpj_dup(mpj_handle comm, mpj_handle *out) {
	MPI_Comm made;
	return return_errors(MPI_Comm_dup((MPI_Comm)comm, &made), &made, out);
}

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

int mpj_ibcast(mpj_handle comm, char *data, int n, int root, mpj_handle *request) {
	MPI_Request r = MPI_REQUEST_NULL;
	int code = MPI_Ibcast(data, n, MPI_BYTE, root, (MPI_Comm)comm, &r);
	*request = (mpj_handle)r;
	return code;
}

int mpj_test(mpj_handle *request, int *done) {
	MPI_Request r = (MPI_Request)*request;
	int code = MPI_Test(&r, done, MPI_STATUS_IGNORE);
	*request = (mpj_handle)r;
	return code;
}

int mpj_collective(mpj_handle comm, int kind, char *send, char *recv, int in_place, int count, int type, int op, int root) {
	const MPI_Datatype types[] = {
		MPI_BYTE, MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T,
		MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX,
	};
	const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_BAND, MPI_BOR, MPI_BXOR};
	MPI_Comm c = (MPI_Comm)comm;
	MPI_Datatype t = types[type];
	const void *from = in_place ? MPI_IN_PLACE : send;
	switch (kind) {
	case MPJ_BCAST:
		return MPI_Bcast(recv, count, t, root, c);
	case MPJ_REDUCE:
		return MPI_Reduce(from, recv, count, t, ops[op], root, c);
	case MPJ_ALLREDUCE:
		return MPI_Allreduce(from, recv, count, t, ops[op], c);
	case MPJ_SCAN:
		return MPI_Scan(from, recv, count, t, ops[op], c);
	case MPJ_EXSCAN:
		return MPI_Exscan(from, recv, count, t, ops[op], c);
	case MPJ_REDUCE_SCATTER:
		return MPI_Reduce_scatter_block(from, recv, count, t, ops[op], c);
	case MPJ_ALLGATHER:
		return MPI_Allgather(from, count, t, recv, count, t, c);
	case MPJ_ALLTOALL:
		return MPI_Alltoall(from, count, t, recv, count, t, c);
	}
	return MPI_ERR_ARG;
}
