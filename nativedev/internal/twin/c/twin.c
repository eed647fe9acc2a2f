// The twin of the Go program in the folder above, whose functions have the same names.
#include <complex.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define I32 MPI_INT32_T
#define IGNORE MPI_STATUS_IGNORE
#define CHECK(holds) ((holds) ? 0 : (fprintf(stderr, "twin.c:%d: rank %d fails its check\n", __LINE__, rank), MPI_Abort(WORLD, 1)))
#define EQUAL(got, ...) CHECK(memcmp(got, (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__})) == 0)
#define EITHER(blocking, starting, ...) \
	(non_blocking ? (MPI_##starting(__VA_ARGS__, &request), MPI_Wait(&request, IGNORE)) : MPI_##blocking(__VA_ARGS__))

enum { size = 4, most = 100000 };
static int rank, next, prev, non_blocking;
static MPI_Request request;
static int32_t out[most], in[most + 1];
static const int counts[] = {1, 2, 3, 4}, displs[] = {0, 1, 3, 6}, ones[] = {1, 1, 1, 1}, steps[] = {0, 1, 2, 3};

static int32_t *series(int32_t *s, int first, int n) {
	for (int i = 0; i < n; i++)
		s[i] = first + i;
	return s;
}

static bool is_series(const int32_t *s, int first, int n) {
	while (n > 0 && s[n - 1] == first + n - 1)
		n--;
	return n == 0;
}

static void clear(void) { memset(in, 0, sizeof in); }

static int count_of(MPI_Status *s, MPI_Datatype type) {
	int n;
	MPI_Get_count(s, type, &n);
	return n;
}

static MPI_Datatype resized(MPI_Datatype type, MPI_Aint extent) {
	MPI_Datatype whole;
	MPI_Type_create_resized(type, 0, extent, &whole);
	MPI_Type_free(&type);
	MPI_Type_commit(&whole);
	return whole;
}

static MPI_Datatype every_other(int n) {
	MPI_Datatype type;
	MPI_Type_vector(n, 1, 2, I32, &type);
	return resized(type, 8 * n);
}

static void modes(void) {
	int (*blocking[])(const void *, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
	int (*starting[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend, MPI_Isend};
	static char attached[3 * sizeof in];
	MPI_Buffer_attach(attached, sizeof attached);
	for (int i = 0; i < 3; i++) {
		int n = (int[]){0, 1, most}[i];
		MPI_Request pair[2];
		MPI_Status s, both[2];
		series(out, rank, n);
		for (int tag = 0; tag < 9; tag++) {
			clear();
			MPI_Irecv(in, n + 1, I32, prev, tag, WORLD, &pair[0]);
			MPI_Barrier(WORLD);
			if (tag < 4)
				blocking[tag](out, n, I32, next, tag, WORLD);
			else
				starting[tag - 4](out, n, I32, next, tag, WORLD, &pair[1]), MPI_Wait(&pair[1], IGNORE);
			MPI_Wait(&pair[0], &s);
			CHECK(count_of(&s, I32) == n && is_series(in, prev, n));
		}
		MPI_Recv_init(in, n, I32, prev, 0, WORLD, &pair[0]);
		MPI_Send_init(out, n, I32, next, 0, WORLD, &pair[1]);
		for (int again = 0; again < 2; again++) {
			clear();
			MPI_Startall(2, pair);
			MPI_Waitall(2, pair, both);
			CHECK(is_series(in, prev, n));
		}
		MPI_Request_free(&pair[0]);
		MPI_Request_free(&pair[1]);
		MPI_Sendrecv(out, n, I32, prev, 1, in, n, I32, next, 1, WORLD, IGNORE);
		CHECK(is_series(in, next, n));
		MPI_Sendrecv_replace(out, n, I32, next, 2, prev, 2, WORLD, IGNORE);
		CHECK(is_series(out, prev, n));
	}
}

static void wildcards(void) {
	for (int root = 0; root < size; root++) {
		if (rank != root)
			MPI_Send(series(out, rank, rank + 1), rank + 1, I32, root, 10 + rank, WORLD);
		for (int i = 0; rank == root && i < size - 1; i++) {
			MPI_Status s;
			MPI_Recv(in, size, I32, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &s);
			CHECK(s.MPI_TAG == 10 + s.MPI_SOURCE && count_of(&s, I32) == s.MPI_SOURCE + 1 && is_series(in, s.MPI_SOURCE, s.MPI_SOURCE + 1));
		}
		MPI_Barrier(WORLD);
	}
}

static void probes(void) {
	MPI_Request sends[4];
	MPI_Status s[4];
	for (int tag = 0; tag < 4; tag++)
		MPI_Isend(series(out + 5 * tag, rank + tag, 5), 5, I32, next, tag, WORLD, &sends[tag]);
	for (int tag = 0; tag < 4; tag++) {
		MPI_Message message;
		MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, s);
		CHECK(s->MPI_SOURCE == prev && s->MPI_TAG == tag && count_of(s, I32) == 5);
		MPI_Mrecv(in, 5, I32, &message, IGNORE);
		CHECK(is_series(in, prev + tag, 5));
	}
	MPI_Waitall(4, sends, s);
	MPI_Barrier(WORLD);
}

#define PASS(T, type, first, second) \
	do { \
		T mine[2], got[2]; \
		int n = rank; \
		mine[0] = first, mine[1] = second, n = prev; \
		MPI_Sendrecv(mine, 2, type, next, 0, got, 2, type, prev, 0, WORLD, IGNORE); \
		CHECK(got[0] == (first) && got[1] == (second)); \
	} while (0)
#define PASS_NUMBER(T, type) PASS(T, type, (T)n, (T)n + 1)

typedef struct {
	int8_t kind;
	double position[3];
	int32_t id;
} particle;

static particle particle_of(int n) { return (particle){n, {1, 2, n}, -n}; }

static void types(void) {
	PASS_NUMBER(int8_t, MPI_INT8_T);
	PASS_NUMBER(short, MPI_SHORT);
	PASS_NUMBER(int, MPI_INT);
	PASS_NUMBER(int64_t, MPI_INT64_T);
	PASS_NUMBER(long, MPI_LONG);
	PASS_NUMBER(uint8_t, MPI_UINT8_T);
	PASS_NUMBER(uint16_t, MPI_UINT16_T);
	PASS_NUMBER(uint32_t, MPI_UINT32_T);
	PASS_NUMBER(uint64_t, MPI_UINT64_T);
	PASS_NUMBER(float, MPI_FLOAT);
	PASS_NUMBER(double, MPI_DOUBLE);
	PASS(bool, MPI_C_BOOL, n % 2 == 1, n % 2 == 0);
	PASS(double complex, MPI_C_DOUBLE_COMPLEX, 1 + n * I, 1 + (n + 1) * I);

	MPI_Datatype type;
	MPI_Type_create_struct(3, (int[]){1, 3, 1}, (MPI_Aint[]){0, offsetof(particle, position), offsetof(particle, id)},
	                       (MPI_Datatype[]){MPI_INT8_T, MPI_DOUBLE, I32}, &type);
	type = resized(type, sizeof(particle));
	particle mine[] = {particle_of(rank), particle_of(rank + 1)}, got[2] = {0}, some[2] = {0};
	MPI_Sendrecv(mine, 2, type, next, 0, got, 2, type, prev, 0, WORLD, IGNORE);
	CHECK(got[0].kind == prev && got[0].position[2] == prev && got[1].position[0] == 1 && got[1].id == -prev - 1);
	MPI_Type_free(&type);

	clear();
	type = every_other(3);
	MPI_Sendrecv(series(out, rank, 6), 1, type, next, 0, in, 3, I32, prev, 0, WORLD, IGNORE);
	EQUAL(in, prev, prev + 2, prev + 4, 0, 0, 0);
	MPI_Sendrecv(out, 3, I32, next, 0, in, 1, type, prev, 0, WORLD, IGNORE);
	EQUAL(in, prev, prev + 2, prev + 1, 0, prev + 2, 0);
	MPI_Type_free(&type);

	MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, offsetof(particle, id)}, (MPI_Datatype[]){MPI_INT8_T, I32}, &type);
	type = resized(type, sizeof(particle));
	mine[1] = particle_of(9);
	MPI_Sendrecv(mine, 2, type, next, 0, some, 2, type, prev, 0, WORLD, IGNORE);
	CHECK(some[0].kind == prev && some[0].id == -prev && some[0].position[0] == 0 && some[1].id == -9);
	MPI_Type_free(&type);
}

static void rooted(void) {
	EITHER(Barrier, Ibarrier, WORLD);
	MPI_Datatype gaps = every_other(2);
	for (int root = 0; root < size; root++) {
		EITHER(Bcast, Ibcast, series(in, rank, 4), 4, I32, root, WORLD);
		CHECK(is_series(in, root, 4));
		EITHER(Bcast, Ibcast, series(in, rank, 4), 1, gaps, root, WORLD);
		EQUAL(in, root, rank + 1, root + 2, rank + 3);

		EITHER(Gather, Igather, series(out, 2 * rank, 2), 2, I32, in, 2, I32, root, WORLD);
		EITHER(Scatter, Iscatter, in, 2, I32, series(out, -9, 2), 2, I32, root, WORLD);
		CHECK(is_series(out, 2 * rank, 2) && (rank != root || is_series(in, 0, 8)));

		EITHER(Gatherv, Igatherv, series(out, rank, rank + 1), rank + 1, I32, in, counts, displs, I32, root, WORLD);
		EITHER(Scatterv, Iscatterv, in, counts, displs, I32, series(out, -9, 4), rank + 1, I32, root, WORLD);
		CHECK(is_series(out, rank, rank + 1));
		if (rank == root)
			EQUAL(in, 0, 1, 2, 2, 3, 4, 3, 4, 5, 6);

		EITHER(Reduce, Ireduce, series(out, rank, 2), in, 2, I32, MPI_SUM, root, WORLD);
		if (rank == root)
			EQUAL(in, 6, 10);
	}
	MPI_Type_free(&gaps);
}

static void every_to_every(void) {
	EITHER(Allgather, Iallgather, series(out, 2 * rank, 2), 2, I32, in, 2, I32, WORLD);
	CHECK(is_series(in, 0, 8));
	clear();
	series(in + 2 * rank, 2 * rank, 2);
	EITHER(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, I32, WORLD);
	CHECK(is_series(in, 0, 8));

	EITHER(Allgatherv, Iallgatherv, series(out, rank, rank + 1), rank + 1, I32, in, counts, displs, I32, WORLD);
	EQUAL(in, 0, 1, 2, 2, 3, 4, 3, 4, 5, 6);

	EITHER(Alltoall, Ialltoall, series(out, 10 * rank, 4), 1, I32, in, 1, I32, WORLD);
	EQUAL(in, rank, 10 + rank, 20 + rank, 30 + rank);
	EITHER(Alltoall, Ialltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 1, I32, WORLD);
	EQUAL(out, rank, 10 + rank, 20 + rank, 30 + rank);

	int backwards[] = {3, 2, 1, 0}, from[] = {0, 16, 32, 48}, to[] = {0, 8, 16, 24}, twos[] = {2, 2, 2, 2};
	EITHER(Alltoallv, Ialltoallv, series(out, 10 * rank, 4), ones, steps, I32, in, ones, backwards, I32, WORLD);
	EQUAL(in, 30 + rank, 20 + rank, 10 + rank, rank);

	MPI_Datatype gapped = every_other(2), send_types[] = {gapped, gapped, gapped, gapped}, recv_types[] = {I32, I32, I32, I32};
	EITHER(Alltoallw, Ialltoallw, series(out, 100 * rank, 16), ones, from, send_types, in, twos, to, recv_types, WORLD);
	for (int i = 0; i < 8; i++)
		CHECK(in[i] == 100 * (i / 2) + 4 * rank + 2 * (i % 2));
	MPI_Type_free(&gapped);
}

static void reductions(void) {
	for (int n = 1; n <= most; n += most - 1) {
		EITHER(Allreduce, Iallreduce, series(out, rank, n), in, n, I32, MPI_MAX, WORLD);
		EITHER(Allreduce, Iallreduce, MPI_IN_PLACE, out, n, I32, MPI_MIN, WORLD);
		CHECK(is_series(in, 3, n) && is_series(out, 0, n));
	}
	EITHER(Scan, Iscan, series(out, rank + 1, 1), in, 1, I32, MPI_SUM, WORLD);
	EQUAL(in, (rank + 1) * (rank + 2) / 2);
	EITHER(Exscan, Iexscan, out, in, 1, I32, MPI_SUM, WORLD);
	CHECK(rank == 0 || in[0] == rank * (rank + 1) / 2);

	EITHER(Reduce_scatter_block, Ireduce_scatter_block, series(out, rank, 4), in, 1, I32, MPI_SUM, WORLD);
	EQUAL(in, 6 + 4 * rank);
	EITHER(Reduce_scatter, Ireduce_scatter, series(out, rank, 10), in, counts, I32, MPI_MAX, WORLD);
	CHECK(is_series(in, 3 + displs[rank], rank + 1));
}

static int one(MPI_Comm c, int32_t v, MPI_Op op) {
	EITHER(Allreduce, Iallreduce, &v, in, 1, I32, op, c);
	return in[0];
}

static void join(void *left, void *right, int *n, MPI_Datatype *type) {
	for (int32_t *a = left, *b = right, i = 0; i < 2 * *n; i += 2)
		b[i] += a[i] * b[i + 1], b[i + 1] *= a[i + 1];
}

static void operations(void) {
	CHECK(one(WORLD, rank + 1, MPI_PROD) == 24);
	CHECK(one(WORLD, 16 | 1 << rank, MPI_BAND) == 16);
	CHECK(one(WORLD, 16 | 1 << rank, MPI_BOR) == 31);
	CHECK(one(WORLD, 16 | 1 << rank, MPI_BXOR) == 15);
	CHECK(one(WORLD, rank, MPI_LAND) == 0);
	CHECK(one(WORLD, rank, MPI_LOR) == 1);
	bool mine = rank > 0, odd = false;
	EITHER(Allreduce, Iallreduce, &mine, &odd, 1, MPI_C_BOOL, MPI_LXOR, WORLD);
	CHECK(odd);
	struct {
		double value;
		int index;
	} locs[] = {{rank % 3, rank}, {1, -rank}}, best[2];
	EITHER(Allreduce, Iallreduce, locs, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
	CHECK(best[0].value == 2 && best[0].index == 2 && best[1].index == -3);
	out[0] = -rank, out[1] = rank;
	EITHER(Allreduce, Iallreduce, out, in, 1, MPI_2INT, MPI_MINLOC, WORLD);
	EQUAL(in, -3, 3);

	MPI_Op op;
	MPI_Datatype pair;
	MPI_Op_create(join, 0, &op);
	MPI_Type_contiguous(2, I32, &pair);
	MPI_Type_commit(&pair);
	out[0] = rank + 1, out[1] = 10;
	EITHER(Allreduce, Iallreduce, out, in, 1, pair, op, WORLD);
	EQUAL(in, 1234, 10000);
	MPI_Type_free(&pair);
	MPI_Op_free(&op);
}

static void members(MPI_Comm c, const int32_t *want) {
	int me, n;
	MPI_Status s;
	MPI_Comm_rank(c, &me);
	MPI_Comm_size(c, &n);
	MPI_Allgather(&rank, 1, I32, in, 1, I32, c);
	CHECK(memcmp(in, want, n * sizeof *in) == 0);
	MPI_Sendrecv(&rank, 1, I32, (me + 1) % n, 0, in, 1, I32, MPI_ANY_SOURCE, 0, c, &s);
	CHECK(in[0] == want[s.MPI_SOURCE]);
	MPI_Comm_free(&c);
}

static void constructors(void) {
	MPI_Comm c;
	MPI_Comm_dup(WORLD, &c);
	members(c, steps);
	MPI_Comm_idup(WORLD, &c, &request);
	MPI_Wait(&request, IGNORE);
	members(c, steps);
	MPI_Comm_split(WORLD, rank % 2, -rank, &c);
	members(c, (int32_t[]){rank % 2 + 2, rank % 2});
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &c);
	members(c, (int32_t[]){3, 2, 1, 0});
	int three[] = {3, 0, 1};
	MPI_Group all, some;
	MPI_Comm_group(WORLD, &all);
	MPI_Group_incl(all, 3, three, &some);
	for (int way = 0; way < 3; way++) {
		if (way == 0)
			MPI_Comm_create(WORLD, some, &c);
		else if (way == 2)
			MPI_Comm_split(WORLD, rank == 2 ? MPI_UNDEFINED : 0, (rank + 1) % size, &c);
		else if (rank != 2)
			MPI_Comm_create_group(WORLD, some, 7, &c);
		if (rank != 2)
			members(c, three);
	}
	MPI_Group_free(&all);
	MPI_Group_free(&some);
}

static void intercommunicator(void) {
	int side = rank > 0;
	MPI_Comm local, c, merged;
	MPI_Comm_split(WORLD, side, 0, &local);
	MPI_Intercomm_create(local, 0, WORLD, 1 - side, 5, &c);
	CHECK(one(c, rank + 1, MPI_SUM) == 9 - 8 * side);
	int root = (int[]){1, MPI_PROC_NULL, MPI_ROOT, MPI_PROC_NULL}[rank];
	EITHER(Bcast, Ibcast, series(out, rank, 1), 1, I32, root, c);
	EQUAL(out, rank == 0 ? 2 : rank);
	EITHER(Reduce, Ireduce, out, in, 1, I32, MPI_SUM, root, c);
	CHECK(rank != 2 || in[0] == 2);
	EITHER(Gather, Igather, out, 1, I32, in, 1, I32, rank == 0 ? MPI_ROOT : 0, c);
	if (rank == 0)
		MPI_Send(in, 3, I32, 2, 0, c);
	else if (rank == 3)
		MPI_Recv(in, 3, I32, MPI_ANY_SOURCE, 0, c, IGNORE);
	CHECK(rank % 3 != 0 || is_series(in, 1, 3));
	MPI_Intercomm_merge(c, rank == 0, &merged);
	members(merged, (int32_t[]){1, 2, 3, 0});
	MPI_Comm_free(&c);
	MPI_Comm_free(&local);
}

static void grid(void) {
	MPI_Comm c, column;
	MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 0}, 0, &c);
	MPI_Cart_sub(c, (int[]){1, 0}, &column);
	members(column, (int32_t[]){rank % 2, rank % 2 + 2});
	MPI_Comm_free(&c);

	MPI_Cart_create(WORLD, 1, (int[]){size}, ones, 0, &c);
	MPI_Aint offsets[] = {0, 4};
	MPI_Datatype both[] = {I32, I32};
	series(out, 10 * rank, 2);
	for (int way = 0; way < 5; way++) {
		clear();
		if (way == 0)
			EITHER(Neighbor_allgather, Ineighbor_allgather, &rank, 1, I32, in, 1, I32, c);
		else if (way == 1)
			EITHER(Neighbor_allgatherv, Ineighbor_allgatherv, &rank, 1, I32, in, ones, steps, I32, c);
		else if (way == 2)
			EITHER(Neighbor_alltoall, Ineighbor_alltoall, out, 1, I32, in, 1, I32, c);
		else if (way == 3)
			EITHER(Neighbor_alltoallv, Ineighbor_alltoallv, out, ones, steps, I32, in, ones, steps, I32, c);
		else
			EITHER(Neighbor_alltoallw, Ineighbor_alltoallw, out, ones, offsets, both, in, ones, offsets, both, c);
		EQUAL(in, way < 2 ? prev : 10 * prev + 1, way < 2 ? next : 10 * next);
	}
	MPI_Comm_free(&c);
}

int main(void) {
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(WORLD, &rank);
	next = (rank + 1) % size, prev = (rank + size - 1) % size;
	modes();
	wildcards();
	probes();
	types();
	for (non_blocking = 0; non_blocking < 2; non_blocking++) {
		rooted();
		every_to_every();
		reductions();
		operations();
		intercommunicator();
		grid();
	}
	constructors();
	puts("C passed");
	return MPI_Finalize();
}
