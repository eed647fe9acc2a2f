#include "osu.h"

#include <time.h>

#define SAMPLE 100000
#define MAX_BURST 8

static char *buf;
static long overlap_rounds;
static double alone, exposed;
static volatile uint64_t sink;

static void compute(long rounds)
{
	uint64_t x = sink | 1;
	while (rounds-- > 0) {
		x ^= x << 13;
		x ^= x >> 7;
		x ^= x << 17;
	}
	sink = x;
}

static void transfer(long i, bool touch, long rounds)
{
	if (t.leads) {
		if (touch)
			write_pattern(&stamps, buf, t.bytes, i);
		MPI_Request req;
		MPI_Isend(buf, t.bytes, MPI_BYTE, t.peer, 0, WORLD, &req);
		compute(rounds);
		MPI_Wait(&req, MPI_STATUS_IGNORE);
	} else {
		MPI_Recv(buf, t.bytes, MPI_BYTE, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
		if (touch && t.peer != MPI_PROC_NULL)
			check_pattern(&stamps, buf, t.bytes, i);
	}
	acknowledge();
}

static void sample_step(long i, bool touch) { compute(t.leads ? SAMPLE : 0); }

static void transfer_step(long i, bool touch) { transfer(i, touch, 0); }

static void overlap_step(long i, bool touch)
{
	double start = MPI_Wtime();
	transfer(2 * i, touch, 0);
	double first = MPI_Wtime();
	transfer(2 * i + 1, touch, overlap_rounds);
	double second = MPI_Wtime();
	compute(t.leads ? overlap_rounds : 0);
	if (touch == t.touch) {
		alone += first - start;
		exposed += second - first - (MPI_Wtime() - second);
	}
	MPI_Barrier(WORLD);
}

double overlap(void)
{
	buf = buffer(t.bytes);
	double per_sample = time_steps(sample_step);
	overlap_rounds = 2 * time_steps(transfer_step) / per_sample * SAMPLE;
	alone = exposed = 0;
	time_steps(overlap_step);
	return 100 * MIN(MAX(1 - exposed / alone, 0), 1);
}

static int64_t time_of_day(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

static double departure(int count)
{
	int64_t sent[MAX_BURST];
	MPI_Request reqs[MAX_BURST];
	long samples = (long)(t.seconds * 1000) + 3;
	double *delays = buffer(8 * samples);
	for (long i = 0; i < samples; i++) {
		MPI_Barrier(WORLD);
		for (int j = 0; j < count; j++) {
			if (t.leads) {
				sent[j] = time_of_day();
				MPI_Isend(&sent[j], 1, MPI_INT64_T, t.peer, 0, WORLD, &reqs[j]);
			} else {
				MPI_Irecv(&sent[j], 1, MPI_INT64_T, t.peer, 0, WORLD, &reqs[j]);
			}
		}
		for (double start = MPI_Wtime(); t.leads && MPI_Wtime() - start < 1e-3;)
			compute(100);
		MPI_Waitall(count, reqs, MPI_STATUSES_IGNORE);
		if (!t.leads && t.peer != MPI_PROC_NULL)
			delays[i] = (time_of_day() - sent[count - 1]) / 1e3;
	}
	qsort(delays, samples, sizeof *delays, ascending);
	return combine(delays[samples / 2], MPI_MAX);
}

double lone(void) { return departure(1); }

double burst(void) { return departure(MAX_BURST); }

static double ask(void)
{
	double longest = 0;
	for (int64_t over = 0; !over;) {
		double start = MPI_Wtime();
		MPI_Send(&over, 1, MPI_INT64_T, t.peer, 0, WORLD);
		MPI_Recv(&over, 1, MPI_INT64_T, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
		double took = MPI_Wtime() - start;
		longest = MAX(longest, took);
	}
	return longest;
}

static void answer(void)
{
	for (int64_t word, over = 0;;) {
		MPI_Status status;
		MPI_Recv(&word, 1, MPI_INT64_T, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
		if (status.MPI_TAG == 1) {
			over = 1;
			continue;
		}
		MPI_Send(&over, 1, MPI_INT64_T, t.peer, 0, WORLD);
		if (over)
			return;
	}
}

double neighbour(void)
{
	int pair = MIN(t.rank, t.peer);
	long bytes = pair == 0 ? t.bytes : 0;
	buf = buffer(bytes);
	write_pattern(&stamps, buf, bytes, MIN(t.rank, 1));
	MPI_Barrier(WORLD);
	double longest = 0;
	if (pair == 0 && t.leads) {
		MPI_Send(buf, bytes, MPI_BYTE, t.peer, 0, WORLD);
	} else if (pair == 0) {
		MPI_Recv(buf, bytes, MPI_BYTE, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Send(NULL, 0, MPI_INT64_T, t.rank + 1, 1, WORLD);
	} else if (pair == 1 && t.leads) {
		longest = ask();
	} else if (pair == 1) {
		answer();
	}
	double us = combine(longest * 1e6, MPI_MAX);
	check_pattern(&stamps, buf, bytes, 0);
	return us;
}
