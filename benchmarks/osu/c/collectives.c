#include "osu.h"

#include <stdio.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define INIT(Name) MPIX_##Name##_init
#else
#define INIT(Name) MPI_##Name##_init
#endif

enum {
	SCATTERS = 1, GATHERS = 2, FROM_ROOT = 4, TO_ROOT = 8, NEIGHBOURS = 16, SUMS = 32,
	INCLUSIVE = 64, EXCLUSIVE = 128, IN_PLACE = 256, RETURNS = 512, NO_DATA = 1024,
};
static enum { BLOCKING, NONBLOCKING, PERSISTENT, FORM_COUNT } form;

static MPI_Comm comm;
static char *out, *in, *scratch;
static int n, flow, sent, received, roots, terms, *peers, *counts, *displs, *offsets;
static MPI_Aint *addresses;
static MPI_Datatype *types;
static MPI_Request *requests;
static pattern mine, total;
static void (*call)(int root, MPI_Request *r);

/* FORMS defines a function that makes the call in the current form. */
#define FORMS(Name, Iname, ...) \
	static void Name(int root, MPI_Request *r) \
	{ \
		if (form == BLOCKING) \
			MPI_##Name(__VA_ARGS__); \
		else if (form == NONBLOCKING) \
			MPI_##Iname(__VA_ARGS__, r); \
		else \
			INIT(Name)(__VA_ARGS__, MPI_INFO_NULL, r); \
	}

FORMS(Barrier, Ibarrier, comm)
FORMS(Bcast, Ibcast, in, n, MPI_DOUBLE, root, comm)
FORMS(Gather, Igather, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, root, comm)
FORMS(Gatherv, Igatherv, out, n, MPI_DOUBLE, in, counts, displs, MPI_DOUBLE, root, comm)
FORMS(Scatter, Iscatter, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, root, comm)
FORMS(Scatterv, Iscatterv, out, counts, displs, MPI_DOUBLE, in, n, MPI_DOUBLE, root, comm)
FORMS(Allgather, Iallgather, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, comm)
FORMS(Allgatherv, Iallgatherv, out, n, MPI_DOUBLE, in, counts, displs, MPI_DOUBLE, comm)
FORMS(Alltoall, Ialltoall, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, comm)
FORMS(Alltoallv, Ialltoallv, out, counts, displs, MPI_DOUBLE, in, counts, displs, MPI_DOUBLE, comm)
FORMS(Alltoallw, Ialltoallw, out, counts, offsets, types, in, counts, offsets, types, comm)
FORMS(Reduce, Ireduce, out, in, n, MPI_DOUBLE, MPI_SUM, root, comm)
FORMS(Allreduce, Iallreduce, out, in, n, MPI_DOUBLE, MPI_SUM, comm)
FORMS(Reduce_scatter, Ireduce_scatter, out, in, counts, MPI_DOUBLE, MPI_SUM, comm)
FORMS(Reduce_scatter_block, Ireduce_scatter_block, out, in, n, MPI_DOUBLE, MPI_SUM, comm)
FORMS(Scan, Iscan, out, in, n, MPI_DOUBLE, MPI_SUM, comm)
FORMS(Exscan, Iexscan, out, in, n, MPI_DOUBLE, MPI_SUM, comm)
FORMS(Neighbor_allgather, Ineighbor_allgather, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, comm)
FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, out, n, MPI_DOUBLE, in, counts, displs, MPI_DOUBLE, comm)
FORMS(Neighbor_alltoall, Ineighbor_alltoall, out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, comm)
FORMS(Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, displs, MPI_DOUBLE, in, counts, displs, MPI_DOUBLE, comm)
FORMS(Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, addresses, types, in, counts, addresses, types, comm)

static void gather_scatter(int root, MPI_Request *r)
{
	MPI_Gather(out, n, MPI_DOUBLE, scratch, n, MPI_DOUBLE, 0, comm);
	MPI_Scatter(scratch, n, MPI_DOUBLE, in, n, MPI_DOUBLE, 0, comm);
}

static const struct collective {
	const char *name;
	int flow;
	void (*call)(int root, MPI_Request *r);
} collectives[] = {
	{"barrier", NO_DATA, Barrier},
	{"bcast", FROM_ROOT | IN_PLACE, Bcast},
	{"gather", GATHERS | TO_ROOT, Gather},
	{"gatherv", GATHERS | TO_ROOT, Gatherv},
	{"scatter", SCATTERS | FROM_ROOT, Scatter},
	{"scatterv", SCATTERS | FROM_ROOT, Scatterv},
	{"allgather", GATHERS, Allgather},
	{"allgatherv", GATHERS, Allgatherv},
	{"alltoall", SCATTERS | GATHERS, Alltoall},
	{"alltoallv", SCATTERS | GATHERS, Alltoallv},
	{"alltoallw", SCATTERS | GATHERS, Alltoallw},
	{"reduce", SUMS | TO_ROOT, Reduce},
	{"allreduce", SUMS, Allreduce},
	{"reducescatter", SUMS | SCATTERS, Reduce_scatter},
	{"reducescatterblock", SUMS | SCATTERS, Reduce_scatter_block},
	{"scan", SUMS | INCLUSIVE, Scan},
	{"exscan", SUMS | EXCLUSIVE, Exscan},
	{"neighborallgather", NEIGHBOURS | GATHERS, Neighbor_allgather},
	{"neighborallgatherv", NEIGHBOURS | GATHERS, Neighbor_allgatherv},
	{"neighboralltoall", NEIGHBOURS | SCATTERS | GATHERS, Neighbor_alltoall},
	{"neighboralltoallv", NEIGHBOURS | SCATTERS | GATHERS, Neighbor_alltoallv},
	{"neighboralltoallw", NEIGHBOURS | SCATTERS | GATHERS, Neighbor_alltoallw},
	{"gatherscatter", RETURNS, gather_scatter},
	{0},
};

bool choose_collective(const char *name)
{
	for (const struct collective *c = collectives; c->name; c++)
		for (form = BLOCKING; form < (c->flow & RETURNS ? NONBLOCKING : FORM_COUNT); form++) {
			char full[64];
			snprintf(full, sizeof full, "%s%s%s", form == NONBLOCKING ? "i" : "", c->name, form == PERSISTENT ? "_init" : "");
			if (!strcmp(name, full)) {
				flow = c->flow;
				call = c->call;
				return true;
			}
		}
	return false;
}

static void multiples(pattern *p, double v)
{
	for (int i = 0; i < 3; i++)
		for (int at = 0; at < PAGE_BYTES; at += 8)
			memcpy(p->page[i] + at, &(double){(i + 1) * v}, 8);
}

static void collective_step(long i, bool touch)
{
	int root = roots > 1 ? i % roots : 0;
	long size = 8L * n;
	touch = touch && !(flow & NO_DATA);
	if (touch && flow & SUMS)
		write_pattern(&mine, out, sent * size, i);
	else if (touch && (!(flow & FROM_ROOT) || t.rank == root))
		for (int j = 0; j < sent; j++)
			write_pattern(&stamps, out + j * size, size, i + t.rank + (flow & SCATTERS ? 2 * peers[j] : 0));
	if (form == PERSISTENT)
		MPI_Start(&requests[root]);
	else
		call(root, &requests[root]);
	if (form != BLOCKING)
		MPI_Wait(&requests[root], MPI_STATUS_IGNORE);
	if (!touch || (flow & TO_ROOT && t.rank != root) || (flow & IN_PLACE && t.rank == root) || terms == 0)
		return;
	if (flow & SUMS) {
		check_pattern(&total, in, size, i);
		return;
	}
	for (int j = 0; j < received; j++) {
		int from = flow & GATHERS ? peers[j] : flow & RETURNS ? t.rank : root;
		check_pattern(&stamps, in + j * size, size, i + from + (flow & SCATTERS ? 2 * t.rank : 0));
	}
}

double collective(void)
{
	int count = t.ranks;
	n = flow & NO_DATA ? 0 : t.bytes / 8;
	peers = buffer(4 * count * sizeof *peers);
	counts = peers + count, displs = counts + count, offsets = displs + count;
	addresses = buffer(count * sizeof *addresses);
	types = buffer(count * sizeof *types);
	requests = buffer(count * sizeof *requests);
	for (int j = 0; j < count; j++) {
		peers[j] = j, counts[j] = n, displs[j] = j * n, types[j] = MPI_DOUBLE;
		offsets[j] = addresses[j] = 8L * j * n;
	}
	comm = WORLD;
	if (flow & NEIGHBOURS) {
		count = t.left == t.right ? 1 : 2;
		peers[0] = t.left, peers[count - 1] = t.right;
		int weights[] = {1, 1};
		MPI_Dist_graph_create_adjacent(WORLD, count, peers, weights, count, peers, weights, MPI_INFO_NULL, 0, &comm);
	}
	sent = flow & SCATTERS ? count : 1;
	received = flow & GATHERS ? count : 1;
	in = buffer(8L * n * received);
	out = flow & IN_PLACE ? in : buffer(8L * n * sent);
	scratch = buffer(flow & RETURNS ? 8L * n * t.ranks : 0);
	roots = flow & (FROM_ROOT | TO_ROOT) ? t.ranks : 1;
	terms = flow & INCLUSIVE ? t.rank + 1 : flow & EXCLUSIVE ? t.rank : t.ranks;
	multiples(&mine, t.rank + 1);
	multiples(&total, terms * (terms + 1L) / 2);
	for (int root = 0; form == PERSISTENT && root < roots; root++)
		call(root, &requests[root]);
	double us = time_steps(collective_step);
	for (int root = 0; form == PERSISTENT && root < roots; root++)
		MPI_Request_free(&requests[root]);
	if (comm != WORLD)
		MPI_Comm_free(&comm);
	return us;
}
