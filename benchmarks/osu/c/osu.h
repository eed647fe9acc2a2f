/* The twin of the Go program in the folder above: each file does what the Go
 * file of its name does, and the comments there give the reasons. MPI's default
 * error handler ends the job, so no call's result is checked. */
#ifndef OSU_H
#define OSU_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef OSHMEM
#include <shmem.h>
#endif

#define MAX_BYTES (1L << 30)
#define PAGE_BYTES 4096
#define WORLD MPI_COMM_WORLD
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* The case that is running. */
extern struct trial {
	const char *text;
	int rank, ranks, peer, left, right;
	bool leads, touch;
	long bytes;
	double seconds;
} t;

typedef void step(long i, bool touch);

_Noreturn void fail(const char *why);
double time_steps(step *s);
double time_pairs(int transfers, step *s);
double time_bounce(step *send, step *recv);
double combine(double v, MPI_Op op);
void acknowledge(void);
long edge(void);

extern double communicating;
static inline void start_watch(void) { communicating -= MPI_Wtime(); }
static inline void stop_watch(void) { communicating += MPI_Wtime(); }
double time_communication(step *s);

/* A buffer is zeroed, and lasts until release_buffers ends the case. */
void *buffer(long bytes);
void release_buffers(void);

typedef struct {
	_Alignas(PAGE_BYTES) char page[3][PAGE_BYTES];
} pattern;

extern pattern stamps;

static inline void write_pattern(const pattern *p, void *buf, long bytes, long i)
{
	/* Volatile keeps the compiler from putting a slow inline copy in place of libc's. */
	volatile long chunk = PAGE_BYTES;
	for (long at = 0, n = chunk; at < bytes; at += n)
		memcpy((char *)buf + at, p->page[i % 3], MIN(n, bytes - at));
}

static inline void check_pattern(const pattern *p, const void *buf, long bytes, long i)
{
	for (long at = 0; at < bytes; at += PAGE_BYTES)
		if (memcmp((const char *)buf + at, p->page[i % 3], MIN(PAGE_BYTES, bytes - at)))
			fail("received the wrong data");
}

typedef double measure(void);
measure touch_only, stream, bare_socket;
measure pingpong, synchronous, buffered, ready, nonblocking, persistent, probe, matched_probe;
measure sendrecv, halo, persistent_halo;
measure solver, solver_communication, halo3d, transpose, sample_sort, gradients;
/* choose_collective says what collective measures next, or returns false for an unknown name. */
bool choose_collective(const char *name);
measure collective;
measure column, xface, yface, strided, pack;
measure overlap, lone, burst, neighbour;
measure put_quiet, put_stream, put_flood, fetch_add, gups;
measure memory, sockets;

#endif
