//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "bridge.h"

static mpj_arrival arrival(int code, int found, MPI_Status *status) {
	mpj_arrival a = {code, -1, 0, 0};
	if (code == MPI_SUCCESS && found) {
		a.source = status->MPI_SOURCE;
		a.tag = status->MPI_TAG;
		a.code = MPI_Get_count(status, MPI_BYTE, &a.size);
	}
	return a;
}

// Receives match in the order posted, so only the oldest needs testing.
typedef struct {
	int slots, oldest;
	int reading; // the slot whose message Go is reading, or -1
	MPI_Request requests[];
} mpj_ring;

int mpj_ring_open(mpj_handle comm, int tag, char *memory, int slots, int size, mpj_handle *out) {
	mpj_ring *r = malloc(sizeof *r + slots * sizeof(MPI_Request));
	*out = (mpj_handle)r;
	if (r == NULL)
		return MPI_ERR_NO_MEM;
	*r = (mpj_ring){.reading = -1};
	for (; r->slots < slots; r->slots++) {
		MPI_Request *request = &r->requests[r->slots];
		int code = MPI_Recv_init(memory + (size_t)r->slots * size, size, MPI_BYTE, MPI_ANY_SOURCE, tag, (MPI_Comm)comm, request);
		if (code != MPI_SUCCESS || (code = MPI_Start(request)) != MPI_SUCCESS) {
			mpj_ring_close(*out);
			return code;
		}
	}
	return MPI_SUCCESS;
}

mpj_arrival mpj_ring_next(mpj_handle ring, int tries) {
	mpj_ring *r = (mpj_ring *)ring;
	int code = MPI_SUCCESS, found = 0;
	MPI_Status status;
	if (r->reading >= 0) {
		code = MPI_Start(&r->requests[r->reading]);
		r->reading = -1;
	}
	while (code == MPI_SUCCESS && !found && tries-- > 0)
		code = MPI_Test(&r->requests[r->oldest], &found, &status);
	if (found) {
		r->reading = r->oldest;
		if (++r->oldest == r->slots)
			r->oldest = 0;
	}
	return arrival(code, found, &status);
}

// Returns -1 while a receive that had matched is still being filled.
int mpj_ring_close(mpj_handle ring) {
	mpj_ring *r = (mpj_ring *)ring;
	for (; r->slots > 0; r->slots--) {
		MPI_Request *request = &r->requests[r->slots - 1];
		int done, code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
		if (code == MPI_SUCCESS && !done && (code = MPI_Cancel(request)) == MPI_SUCCESS)
			code = MPI_Test(request, &done, MPI_STATUS_IGNORE);
		if (code != MPI_SUCCESS)
			return code;
		if (!done)
			return -1;
		MPI_Request_free(request);
	}
	free(r);
	return MPI_SUCCESS;
}

mpj_arrival mpj_probe(mpj_handle comm) {
	int found = 0;
	MPI_Status status;
	int code = MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, (MPI_Comm)comm, &found, &status);
	return arrival(code, found, &status);
}
