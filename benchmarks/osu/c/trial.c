#include "osu.h"

struct trial t;
pattern stamps;

#define LARGE_BYTES (4L << 20)

static long next;

static double batch(step *s, long n, bool touch)
{
	MPI_Barrier(WORLD);
	double start = MPI_Wtime();
	for (long i = next, end = next + n; i < end; i++)
		s(i, touch);
	next += n;
	return combine(MPI_Wtime() - start, MPI_MAX);
}

double time_steps(step *s)
{
	next = 0;
	batch(s, 1, true);
	long n = 2;
	double took;
	while ((took = batch(s, n, t.touch)) < t.seconds / 8)
		n *= 2;
	for (bool enough = n == 2 && took >= t.seconds && t.bytes >= LARGE_BYTES; !enough; enough = took >= t.seconds / 2) {
		n = (long)(n * t.seconds / took) / 2 * 2 + 2;
		took = batch(s, n, t.touch);
	}
	if (!t.touch)
		batch(s, 2, true);
	return took / n * 1e6;
}

static void idle(long i, bool touch) {}

double time_pairs(int transfers, step *s)
{
	return time_steps(t.peer == MPI_PROC_NULL ? idle : s) / transfers;
}

static step *first, *second;

static void bounce(long i, bool touch)
{
	first(i, touch);
	second(i, touch);
}

double time_bounce(step *send, step *recv)
{
	first = t.leads ? send : recv;
	second = t.leads ? recv : send;
	return time_pairs(2, bounce);
}

double combine(double v, MPI_Op op)
{
	double all;
	MPI_Allreduce(&v, &all, 1, MPI_DOUBLE, op, WORLD);
	return all;
}

void acknowledge(void)
{
	if (t.leads)
		MPI_Recv(NULL, 0, MPI_BYTE, t.peer, 1, WORLD, MPI_STATUS_IGNORE);
	else
		MPI_Send(NULL, 0, MPI_BYTE, t.peer, 1, WORLD);
}

/* Buffers stay for the next case, as Go's heap does, which saves their page faults. */
static struct {
	void *start;
	long bytes;
} buffers[16];
static size_t used;

void *buffer(long bytes)
{
	if (used == sizeof buffers / sizeof *buffers)
		fail("too many buffers");
	bytes = MAX(bytes, PAGE_BYTES);
	if (buffers[used].bytes < bytes) {
		free(buffers[used].start);
		if (posix_memalign(&buffers[used].start, PAGE_BYTES, bytes))
			fail("out of memory");
		buffers[used].bytes = bytes;
	}
	return memset(buffers[used++].start, 0, bytes);
}

void release_buffers(void) { used = 0; }
