/* The twin of ../main.go on MPI-IO, with the library's default hints: files N REPEATS PATH */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int n, start[3], count[3];

/* Fills the block with each element's index in the whole array, or checks that it holds those. */
static void visit(double *data, int fill) {
	for (long x = start[0]; x < start[0] + count[0]; x++)
		for (long y = start[1]; y < start[1] + count[1]; y++)
			for (long z = start[2]; z < start[2] + count[2]; z++, data++) {
				double index = (x * n + y) * n + z;
				if (fill) {
					*data = index;
				} else if (*data != index) {
					fprintf(stderr, "element %.0f was read as %g\n", index, *data);
					MPI_Abort(MPI_COMM_WORLD, 1);
				}
			}
}

static double timed(const char *path, int writing, MPI_Datatype box, double *data, int elements) {
	MPI_File f;
	MPI_Barrier(MPI_COMM_WORLD);
	double seconds = -MPI_Wtime();
	MPI_File_open(MPI_COMM_WORLD, path, writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY, MPI_INFO_NULL, &f);
	MPI_File_set_view(f, 0, MPI_DOUBLE, box, "native", MPI_INFO_NULL);
	if (writing)
		MPI_File_write_at_all(f, 0, data, elements, MPI_DOUBLE, MPI_STATUS_IGNORE);
	else
		MPI_File_read_at_all(f, 0, data, elements, MPI_DOUBLE, MPI_STATUS_IGNORE);
	MPI_File_close(&f);
	seconds += MPI_Wtime();
	MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return seconds;
}

static int ascending(const void *a, const void *b) {
	double x = *(const double *)a, y = *(const double *)b;
	return (x > y) - (x < y);
}

int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	int repeats = argc == 4 ? atoi(argv[2]) : 0;
	if (repeats < 1 || repeats > 1000 || (n = atoi(argv[1])) < 1 || n > 1024) {
		fprintf(stderr, "usage: files N REPEATS PATH, with N up to 1024 and REPEATS up to 1000\n");
		MPI_Abort(MPI_COMM_WORLD, 2);
	}
	int rank, size, grid[3] = {0, 0, 0};
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
	MPI_Dims_create(size, 3, grid);
	for (int d = 2, rest = rank; d >= 0; d--) {
		int ranks = grid[2 - d];
		start[d] = n * (rest % ranks) / ranks;
		count[d] = n * (rest % ranks + 1) / ranks - start[d];
		rest /= ranks;
	}
	MPI_Datatype box;
	MPI_Type_create_subarray(3, (int[]){n, n, n}, count, start, MPI_ORDER_C, MPI_DOUBLE, &box);
	MPI_Type_commit(&box);
	int elements = count[0] * count[1] * count[2];
	double *data = malloc(elements * sizeof *data), writes[repeats], reads[repeats];
	visit(data, 1);
	for (int i = 0; i < repeats; i++) {
		writes[i] = timed(argv[3], 1, box, data, elements);
		memset(data, 0, elements * sizeof *data);
		reads[i] = timed(argv[3], 0, box, data, elements);
		visit(data, 0);
		if (rank == 0)
			MPI_File_delete(argv[3], MPI_INFO_NULL);
	}
	qsort(writes, repeats, sizeof *writes, ascending);
	qsort(reads, repeats, sizeof *reads, ascending);
	if (rank == 0)
		printf("write %g\nread %g\n", writes[repeats / 2], reads[repeats / 2]);
	MPI_Finalize();
	return 0;
}
