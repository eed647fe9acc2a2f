#include "osu.h"

#include <math.h>

static struct shape {
	long count, length, stride;
} s;
static MPI_Datatype datatype;
static double *out, *in;
static char *packed; /* NULL unless the program packs */
static int packed_size;

static void send_step(long i, bool touch)
{
	for (long run = 0; touch && run < s.count; run++)
		for (long at = run * s.stride; at < run * s.stride + s.length; at++)
			out[at] = i + at;
	if (!packed) {
		MPI_Send(out, 1, datatype, t.peer, 0, WORLD);
		return;
	}
	int used = 0;
	MPI_Pack(out, 1, datatype, packed, packed_size, &used, WORLD);
	MPI_Send(packed, used, MPI_PACKED, t.peer, 0, WORLD);
}

static void recv_step(long i, bool touch)
{
	if (!packed) {
		MPI_Recv(in, 1, datatype, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
	} else {
		MPI_Recv(packed, packed_size, MPI_PACKED, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
		MPI_Unpack(packed, packed_size, &(int){0}, in, 1, datatype, WORLD);
	}
	for (long run = 0; touch && run < s.count; run++)
		for (long at = run * s.stride; at < run * s.stride + s.length; at++)
			if (in[at] != i + at)
				fail("received the wrong data");
}

static double bounce_shape(struct shape shape, bool packs)
{
	s = shape;
	if (s.count * s.stride > MAX_BYTES / 8)
		fail("the array would pass 1 GiB: give a smaller size");
	out = buffer(8 * s.count * s.stride);
	in = buffer(8 * s.count * s.stride);
	MPI_Type_commit(&datatype);
	MPI_Pack_size(1, datatype, WORLD, &packed_size);
	packed = packs ? buffer(packed_size) : NULL;
	double us = time_bounce(send_step, recv_step);
	MPI_Type_free(&datatype);
	return us;
}

static double vector(struct shape shape, bool packs)
{
	MPI_Type_vector(shape.count, shape.length, shape.stride, MPI_DOUBLE, &datatype);
	return bounce_shape(shape, packs);
}

double column(void)
{
	long n = MAX(t.bytes / 8, 1);
	return vector((struct shape){n, 1, n}, false);
}

double strided(void) { return vector((struct shape){t.bytes / 64, 8, 16}, false); }

double pack(void) { return vector((struct shape){t.bytes / 64, 8, 16}, true); }

static double face(struct shape shape, int subsizes[3])
{
	int n = subsizes[0];
	MPI_Type_create_subarray(3, (int[]){n, n, n}, subsizes, (int[]){0, 0, 0}, MPI_ORDER_C, MPI_DOUBLE, &datatype);
	return bounce_shape(shape, false);
}

long edge(void) { return MAX((int)sqrt(t.bytes / 8), 1); }

double xface(void)
{
	int n = edge();
	return face((struct shape){n * n, 1, n}, (int[]){n, n, 1});
}

double yface(void)
{
	int n = edge();
	return face((struct shape){n, n, n * n}, (int[]){n, 1, n});
}
