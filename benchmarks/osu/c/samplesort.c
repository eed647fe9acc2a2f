#include "osu.h"

#define SAMPLES_PER_RANK 64

static long n;
static int64_t *keys, *parted, *sorted, *samples;
static int *sends, *recvs, *send_starts, *recv_starts, *next;

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int owner(int64_t key)
{
	int rank = 0;
	for (int r = 1; r < t.ranks; r++)
		rank += key >= samples[r * SAMPLES_PER_RANK];
	return rank;
}

static long add_up(const int *counts, int *starts)
{
	long at = 0;
	for (int r = 0; r < t.ranks; at += counts[r++])
		starts[r] = at;
	return at;
}

static void sort(long i, bool touch)
{
	uint64_t state = i * t.ranks + t.rank;
	int64_t sum = 0;
	for (long at = 0; at < n; at++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		sum += keys[at] = state >> 40;
	}
	start_watch();
	MPI_Allgather(keys, SAMPLES_PER_RANK, MPI_INT64_T, samples, SAMPLES_PER_RANK, MPI_INT64_T, WORLD);
	stop_watch();
	qsort(samples, SAMPLES_PER_RANK * t.ranks, 8, compare);
	memset(sends, 0, sizeof *sends * t.ranks);
	for (long at = 0; at < n; at++)
		sends[owner(keys[at])]++;
	add_up(sends, send_starts);
	add_up(sends, next);
	for (long at = 0; at < n; at++)
		parted[next[owner(keys[at])]++] = keys[at];
	start_watch();
	MPI_Alltoall(sends, 1, MPI_INT, recvs, 1, MPI_INT, WORLD);
	long mine = add_up(recvs, recv_starts);
	MPI_Alltoallv(parted, sends, send_starts, MPI_INT64_T, sorted, recvs, recv_starts, MPI_INT64_T, WORLD);
	stop_watch();
	qsort(sorted, mine, 8, compare);
	for (long at = 0; at < mine; at++)
		sum -= sorted[at];
	if (combine(sum, MPI_SUM) != 0 || (mine > 0 && (owner(sorted[0]) != t.rank || owner(sorted[mine - 1]) != t.rank)))
		fail("received the wrong data");
}

double sample_sort(void)
{
	n = MAX(t.bytes / 8, SAMPLES_PER_RANK);
	keys = buffer(8 * n), parted = buffer(8 * n), sorted = buffer(8 * n * t.ranks), samples = buffer(8 * SAMPLES_PER_RANK * t.ranks);
	int **lists[] = {&sends, &recvs, &send_starts, &recv_starts, &next};
	for (int i = 0; i < 5; i++)
		*lists[i] = buffer(sizeof(int) * t.ranks);
	return time_communication(sort);
}
