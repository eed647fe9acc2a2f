#include "osu.h"

#define BUCKETS 8

static long n;
static float *all;

static void train(long i, bool touch)
{
	MPI_Request requests[BUCKETS];
	for (int b = 0; b < BUCKETS; b++) {
		for (long at = 0; at < n; at++)
			all[b * n + at] = ((i + at) & 1023) + t.rank;
		start_watch();
		MPI_Iallreduce(MPI_IN_PLACE, all + b * n, n, MPI_FLOAT, MPI_SUM, WORLD, &requests[b]);
		stop_watch();
	}
	start_watch();
	MPI_Waitall(BUCKETS, requests, MPI_STATUSES_IGNORE);
	stop_watch();
	for (int b = 0; b < BUCKETS; b++)
		for (long at = 0; at < n; at++)
			if (all[b * n + at] != ((i + at) & 1023) * t.ranks + t.ranks * (t.ranks - 1) / 2)
				fail("received the wrong data");
}

double gradients(void)
{
	n = MAX(t.bytes / 4 / BUCKETS, 1);
	all = buffer(4 * BUCKETS * n);
	return time_communication(train);
}
