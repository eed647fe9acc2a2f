#include "osu.h"

#include <math.h>

#define ROWS 8
#define MAX_ITERATIONS 100000
#define ROW(array, i) array + (i) * stride + 1, stride - 2, MPI_DOUBLE

static long stride;
static int up, down;
static double *exact, *b, *x, *r, *p, *q;

static double multiply(double *restrict to, const double *restrict from)
{
	double pq = 0;
	for (long i = 1; i <= ROWS; i++)
		for (long at = i * stride + 1; at < (i + 1) * stride - 1; at++) {
			to[at] = 4 * from[at] - from[at - stride] - from[at + stride] - from[at - 1] - from[at + 1];
			pq += to[at] * from[at];
		}
	return pq;
}

static void exchange(void)
{
	MPI_Request reqs[4];
	start_watch();
	MPI_Irecv(ROW(p, 0), up, 0, WORLD, &reqs[0]);
	MPI_Irecv(ROW(p, ROWS + 1), down, 0, WORLD, &reqs[1]);
	MPI_Isend(ROW(p, 1), up, 0, WORLD, &reqs[2]);
	MPI_Isend(ROW(p, ROWS), down, 0, WORLD, &reqs[3]);
	MPI_Waitall(4, reqs, MPI_STATUSES_IGNORE);
	stop_watch();
}

static double total(double term)
{
	start_watch();
	double sum = combine(term, MPI_SUM);
	stop_watch();
	return sum;
}

static void solve(long step, bool touch)
{
	long first = stride, end = (ROWS + 1) * stride;
	double mine = 0;
	for (long j = first; j < end; j++) {
		x[j] = 0, r[j] = p[j] = b[j];
		mine += b[j] * b[j];
	}
	double rr = total(mine), goal = rr * 1e-20;
	for (int i = 0; rr > goal && i < MAX_ITERATIONS; i++) {
		exchange();
		double alpha = rr / total(multiply(q, p));
		mine = 0;
		for (long j = first; j < end; j++) {
			x[j] += alpha * p[j];
			r[j] -= alpha * q[j];
			mine += r[j] * r[j];
		}
		double next = total(mine), beta = next / rr;
		for (long j = first; j < end; j++)
			p[j] = r[j] + beta * p[j];
		rr = next;
	}
	for (long j = first; j < end; j++)
		if (!(fabs(x[j] - exact[j]) < 1e-5))
			fail("the solution is wrong");
}

static void new_poisson(void)
{
	stride = MAX(t.bytes / 8, 1) + 2;
	up = t.rank > 0 ? t.rank - 1 : MPI_PROC_NULL;
	down = t.rank + 1 < t.ranks ? t.rank + 1 : MPI_PROC_NULL;
	double **arrays[] = {&exact, &b, &x, &r, &p, &q};
	for (int i = 0; i < 6; i++)
		*arrays[i] = buffer(8 * (ROWS + 2) * stride);
	for (long i = 0, row = t.rank * ROWS; i < ROWS + 2; i++, row++)
		for (long j = 1; row > 0 && row <= t.ranks * ROWS && j < stride - 1; j++)
			exact[i * stride + j] = (7 * row + 13 * j) % 10;
	multiply(b, exact);
}

double solver(void)
{
	new_poisson();
	return time_steps(solve);
}

double solver_communication(void)
{
	new_poisson();
	return time_communication(solve);
}
