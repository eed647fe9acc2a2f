#include "osu.h"

#define DIRECTIONS 27

static long n;
static int dims[3], coords[3], peers[DIRECTIONS];
static double *cells;
static MPI_Datatype borders[DIRECTIONS], halos[DIRECTIONS];

static long global(int axis, long at)
{
	return (coords[axis] * n + at - 1 + dims[axis] * n) % (dims[axis] * n);
}

static double *line(long x, long y, long *first)
{
	*first = (global(0, x) * dims[1] * n + global(1, y)) * dims[2] * n + coords[2] * n;
	return cells + (x * (n + 2) + y) * (n + 2);
}

static void check_halo(long i)
{
	long own = coords[2] * n, all = dims[2] * n, first;
	long before = (own + all - 1) % all - own, after = (own + n) % all - own;
	for (long x = 0; x < n + 2; x++)
		for (long y = 0; y < n + 2; y++) {
			double *l = line(x, y, &first);
			bool wrong = l[0] != i + first + before || l[n + 1] != i + first + after;
			for (long z = 0; z < n && (MIN(x, y) == 0 || MAX(x, y) > n); z++)
				wrong = wrong || l[z + 1] != i + first + z;
			if (wrong)
				fail("received the wrong data");
		}
}

static void swap_halos(long i, bool touch)
{
	for (long x = 1, first; x <= n; x++)
		for (long y = 1; y <= n; y++) {
			double *l = line(x, y, &first);
			for (long z = 0; z < n; z++)
				l[z + 1] = i + first + z;
		}
	MPI_Request requests[2 * DIRECTIONS];
	int started = 0;
	start_watch();
	for (int d = 0; d < DIRECTIONS; d++)
		if (d != DIRECTIONS / 2)
			MPI_Irecv(cells, 1, halos[d], peers[d], DIRECTIONS - 1 - d, WORLD, &requests[started++]);
	for (int d = 0; d < DIRECTIONS; d++)
		if (d != DIRECTIONS / 2)
			MPI_Isend(cells, 1, borders[d], peers[d], d, WORLD, &requests[started++]);
	MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
	stop_watch();
	check_halo(i);
}

double halo3d(void)
{
	n = edge();
	if ((n + 2) * (n + 2) * (n + 2) > MAX_BYTES / 8)
		fail("the array would pass 1 GiB: give a smaller size");
	memset(dims, 0, sizeof dims);
	MPI_Dims_create(t.ranks, 3, dims);
	coords[0] = t.rank / dims[2] / dims[1], coords[1] = t.rank / dims[2] % dims[1], coords[2] = t.rank % dims[2];
	cells = buffer(8 * (n + 2) * (n + 2) * (n + 2));
	for (int d = 0; d < DIRECTIONS; d++) {
		int sides[] = {d / 9, d / 3 % 3, d % 3}, sizes[] = {n + 2, n + 2, n + 2}, lengths[3], border[3], halo[3];
		peers[d] = 0;
		for (int axis = 0; axis < 3; axis++) {
			int side = sides[axis];
			lengths[axis] = side == 1 ? n : 1, border[axis] = side == 2 ? n : 1, halo[axis] = side == 2 ? n + 1 : side;
			peers[d] = peers[d] * dims[axis] + (coords[axis] + side - 1 + dims[axis]) % dims[axis];
		}
		MPI_Type_create_subarray(3, sizes, lengths, border, MPI_ORDER_C, MPI_DOUBLE, &borders[d]);
		MPI_Type_create_subarray(3, sizes, lengths, halo, MPI_ORDER_C, MPI_DOUBLE, &halos[d]);
		MPI_Type_commit(&borders[d]);
		MPI_Type_commit(&halos[d]);
	}
	double us = time_communication(swap_halos);
	for (int d = 0; d < DIRECTIONS; d++) {
		MPI_Type_free(&borders[d]);
		MPI_Type_free(&halos[d]);
	}
	return us;
}
