#include "osu.h"

struct trial t;
pattern stamps;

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
	long n = 1;
	double took;
	while ((took = batch(s, n, t.touch)) < t.seconds / 8)
		n *= 2;
	do {
		n = (long)(n * t.seconds / took) + 2;
		took = batch(s, n, t.touch);
	} while (took < t.seconds / 2);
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

static void *buffers[8];
static size_t held;

void *buffer(long bytes)
{
	void *p;
	if (held == sizeof buffers / sizeof *buffers || posix_memalign(&p, PAGE_BYTES, MAX(bytes, PAGE_BYTES)))
		fail("out of memory");
	return buffers[held++] = memset(p, 0, bytes);
}

void free_buffers(void)
{
	while (held > 0)
		free(buffers[--held]);
}
