#include "osu.h"

static long side, n;
static double *rows, *squares, *turned;
static MPI_Datatype square;

static void turn(long i, bool touch)
{
	for (long at = 0; at < side * n; at++)
		rows[at] = i + t.rank * side * n + at;
	start_watch();
	MPI_Alltoall(rows, 1, square, squares, side * side, MPI_DOUBLE, WORLD);
	stop_watch();
	for (long column = 0; column < n; column++)
		for (long row = 0; row < side; row++)
			if ((turned[row * n + column] = squares[column * side + row]) != i + column * n + t.rank * side + row)
				fail("received the wrong data");
}

double transpose(void)
{
	side = edge(), n = side * t.ranks;
	rows = buffer(8 * side * n), squares = buffer(8 * side * n), turned = buffer(8 * side * n);
	MPI_Datatype vector;
	MPI_Type_vector(side, side, n, MPI_DOUBLE, &vector);
	MPI_Type_create_resized(vector, 0, 8 * side, &square);
	MPI_Type_commit(&square);
	double us = time_communication(turn);
	MPI_Type_free(&vector);
	MPI_Type_free(&square);
	return us;
}
