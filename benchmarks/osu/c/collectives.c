#include "osu.h"

static char *out, *in;
static pattern mine, total;

static void barrier_step(long i, bool touch) { MPI_Barrier(WORLD); }

double barrier(void) { return time_steps(barrier_step); }

static void bcast_step(long i, bool touch)
{
	int root = i % t.ranks;
	if (touch && t.rank == root)
		write_pattern(&stamps, in, t.bytes, i);
	MPI_Bcast(in, t.bytes, MPI_BYTE, root, WORLD);
	if (touch && t.rank != root)
		check_pattern(&stamps, in, t.bytes, i);
}

double bcast(void)
{
	in = buffer(t.bytes);
	return time_steps(bcast_step);
}

static void multiples(pattern *p, double v)
{
	for (int i = 0; i < 3; i++)
		for (int at = 0; at < PAGE_BYTES; at += 8)
			memcpy(p->page[i] + at, &(double){(i + 1) * v}, 8);
}

static void allreduce_step(long i, bool touch)
{
	long n = t.bytes / 8;
	if (touch)
		write_pattern(&mine, out, 8 * n, i);
	MPI_Allreduce(out, in, n, MPI_DOUBLE, MPI_SUM, WORLD);
	if (touch)
		check_pattern(&total, in, 8 * n, i);
}

double allreduce(void)
{
	out = buffer(t.bytes);
	in = buffer(t.bytes);
	multiples(&mine, t.rank + 1);
	multiples(&total, t.ranks * (t.ranks + 1L) / 2);
	return time_steps(allreduce_step);
}

static void alltoall_step(long i, bool touch)
{
	long n = t.bytes;
	for (int to = 0; touch && to < t.ranks; to++)
		write_pattern(&stamps, out + to * n, n, i + t.rank + 2 * to);
	MPI_Alltoall(out, n, MPI_BYTE, in, n, MPI_BYTE, WORLD);
	for (int from = 0; touch && from < t.ranks; from++)
		check_pattern(&stamps, in + from * n, n, i + from + 2 * t.rank);
}

double alltoall(void)
{
	out = buffer(t.bytes * t.ranks);
	in = buffer(t.bytes * t.ranks);
	return time_steps(alltoall_step);
}
