// Handles are integers in MPICH and pointers in Open MPI. Go holds either as a
// uintptr_t. Functions return an MPI error code unless they say otherwise.
#pragma once
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t mpj_handle;

// library.c
int mpj_start(int *multiple, int *rank, int *size);
mpj_handle mpj_world(void);
enum { MPJ_PUBLISH, MPJ_LOOKUP, MPJ_UNPUBLISH };
int mpj_name(int call, const char *name);
int mpj_stop(void);
void mpj_abort(int status);
void mpj_describe(int code, char *text, int room);
int mpj_mpich_version(void); // returns the major one, or 0

// comm.c
int mpj_free(mpj_handle comm);
int mpj_fortran(mpj_handle comm); // returns the handle
int mpj_ibarrier(mpj_handle comm, mpj_handle *request);
int mpj_iallgather(mpj_handle comm, const char *send, char *recv, int n, mpj_handle *request);
int mpj_test(mpj_handle *request, int *done);

enum { MPJ_BCAST, MPJ_REDUCE, MPJ_ALLREDUCE, MPJ_SCAN, MPJ_EXSCAN, MPJ_REDUCE_SCATTER, MPJ_ALLGATHER, MPJ_ALLTOALL };
enum { MPJ_BYTE, MPJ_INT8, MPJ_INT16, MPJ_INT32, MPJ_INT64, MPJ_UINT8, MPJ_UINT16, MPJ_UINT32, MPJ_UINT64,
       MPJ_FLOAT32, MPJ_FLOAT64, MPJ_COMPLEX64, MPJ_COMPLEX128 };
enum { MPJ_SUM, MPJ_PROD, MPJ_MIN, MPJ_MAX, MPJ_BAND, MPJ_BOR, MPJ_BXOR };

// ring.c
typedef struct {
	int code;         // an MPI error code
	int source, size; // of a message; source is -1 if there is none
	int tag;
} mpj_arrival;

// A ring is a handle too, which spares each call cgo's check of a pointer.
int mpj_ring_open(mpj_handle comm, int tag, char *memory, int slots, int size, mpj_handle *out);
mpj_arrival mpj_ring_next(mpj_handle ring, int tries);
int mpj_ring_close(mpj_handle ring);
mpj_arrival mpj_probe(mpj_handle comm);
