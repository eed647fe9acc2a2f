//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "plain.h"

// The lists of a v or w form, in the types that MPI takes.
typedef struct {
	MPI_Aint *offsets;
	MPI_Datatype *types;
	int *counts, *displs;
} lists;

// Each block has room for a pointer and two ints, beside its offset. That keeps the next lists aligned.
enum { block_room = sizeof(MPI_Aint) + sizeof(void *) + 2 * sizeof(int) };

static lists fill(char *room, const mpj_block *blocks, int n) {
	lists l = {(MPI_Aint *)room};
	l.types = (MPI_Datatype *)(l.offsets + n);
	l.counts = (int *)(l.types + n);
	l.displs = l.counts + n;
	for (int i = 0; i < n; i++) {
		l.offsets[i] = blocks[i].at;
		l.types[i] = (MPI_Datatype)blocks[i].type;
		l.counts[i] = blocks[i].count;
		l.displs[i] = (int)blocks[i].at;
	}
	return l;
}

// A blocking collective matches only a blocking one, so each form makes its own call.
#define EITHER(blocking, starting, ...) (request == NULL ? MPI_##blocking(__VA_ARGS__) : MPI_##starting(__VA_ARGS__, request))

static int dispatch(MPI_Comm c, const mpj_call *k, void *send, lists s, void *recv, lists r, MPI_Request *request) {
	int sn = k->send.count, rn = k->recv.count, root = k->root == MPJ_ROOT ? MPI_ROOT : k->root == MPJ_PROC_NULL ? MPI_PROC_NULL : k->root;
	MPI_Datatype st = (MPI_Datatype)k->send.type, rt = (MPI_Datatype)k->recv.type;
	MPI_Op op = (MPI_Op)k->op;
	// Open MPI skips a non-blocking call that has a count of 0, even at a rank whose count does not matter. Its later calls then match nothing.
	if (root == MPI_PROC_NULL && (k->kind == MPJ_BCAST || k->kind == MPJ_REDUCE))
		rn = 1;
	int n = sn > rn ? sn : rn; // of a reduction, in which a rank may have just one side
	switch (k->kind) {
	case MPJ_BARRIER:
		return EITHER(Barrier, Ibarrier, c);
	case MPJ_BCAST:
		return EITHER(Bcast, Ibcast, recv, rn, rt, root, c);
	case MPJ_REDUCE:
		return EITHER(Reduce, Ireduce, send, recv, n, st, op, root, c);
	case MPJ_ALLREDUCE:
		return EITHER(Allreduce, Iallreduce, send, recv, n, st, op, c);
	case MPJ_SCAN:
		return EITHER(Scan, Iscan, send, recv, n, st, op, c);
	case MPJ_EXSCAN:
		return EITHER(Exscan, Iexscan, send, recv, n, st, op, c);
	case MPJ_REDUCE_SCATTER:
		return EITHER(Reduce_scatter_block, Ireduce_scatter_block, send, recv, rn, st, op, c);
	case MPJ_REDUCE_SCATTERV:
		return EITHER(Reduce_scatter, Ireduce_scatter, send, recv, s.counts, st, op, c);
	case MPJ_GATHER:
		return EITHER(Gather, Igather, send, sn, st, recv, rn, rt, root, c);
	case MPJ_GATHERV:
		return EITHER(Gatherv, Igatherv, send, sn, st, recv, r.counts, r.displs, rt, root, c);
	case MPJ_SCATTER:
		return EITHER(Scatter, Iscatter, send, sn, st, recv, rn, rt, root, c);
	case MPJ_SCATTERV:
		return EITHER(Scatterv, Iscatterv, send, s.counts, s.displs, st, recv, rn, rt, root, c);
	case MPJ_ALLGATHER:
		return EITHER(Allgather, Iallgather, send, sn, st, recv, rn, rt, c);
	case MPJ_ALLGATHERV:
		return EITHER(Allgatherv, Iallgatherv, send, sn, st, recv, r.counts, r.displs, rt, c);
	case MPJ_ALLTOALL:
		return EITHER(Alltoall, Ialltoall, send, sn, st, recv, rn, rt, c);
	case MPJ_ALLTOALLV:
		return EITHER(Alltoallv, Ialltoallv, send, s.counts, s.displs, st, recv, r.counts, r.displs, rt, c);
	case MPJ_ALLTOALLW:
		return EITHER(Alltoallw, Ialltoallw, send, s.counts, s.displs, s.types, recv, r.counts, r.displs, r.types, c);
	case MPJ_NEIGHBOR_ALLGATHER:
		return EITHER(Neighbor_allgather, Ineighbor_allgather, send, sn, st, recv, rn, rt, c);
	case MPJ_NEIGHBOR_ALLGATHERV:
		return EITHER(Neighbor_allgatherv, Ineighbor_allgatherv, send, sn, st, recv, r.counts, r.displs, rt, c);
	case MPJ_NEIGHBOR_ALLTOALL:
		return EITHER(Neighbor_alltoall, Ineighbor_alltoall, send, sn, st, recv, rn, rt, c);
	case MPJ_NEIGHBOR_ALLTOALLV:
		return EITHER(Neighbor_alltoallv, Ineighbor_alltoallv, send, s.counts, s.displs, st, recv, r.counts, r.displs, rt, c);
	case MPJ_NEIGHBOR_ALLTOALLW:
		return EITHER(Neighbor_alltoallw, Ineighbor_alltoallw, send, s.counts, s.offsets, s.types, recv, r.counts, r.offsets, r.types, c);
	}
	return MPI_ERR_ARG;
}

mpj_pending mpj_plain_collective(mpj_handle comm, mpj_call call, char *send, const mpj_block *sends, char *recv, const mpj_block *recvs) {
	// The libraries refuse a null list, and two equal buffers, even where they use neither.
	static int64_t nothing[2];
	size_t blocks = (size_t)call.send.blocks + call.recv.blocks;
	char *scratch = blocks > 0 ? malloc(blocks * block_room) : NULL, *room = blocks > 0 ? scratch : (char *)nothing;
	mpj_pending p = {.done = 1, .status.code = MPI_ERR_NO_MEM};
	if (room == NULL)
		return p;
	MPI_Request request = MPI_REQUEST_NULL;
	void *from = call.in_place ? MPI_IN_PLACE : send != NULL ? (void *)send : &nothing[0], *into = recv != NULL ? (void *)recv : &nothing[1];
	p.status.code = dispatch((MPI_Comm)comm, &call, from, fill(room, sends, call.send.blocks),
	                         into, fill(room + (size_t)call.send.blocks * block_room, recvs, call.recv.blocks), call.blocking ? NULL : &request);
	if (call.blocking || p.status.code != MPI_SUCCESS)
		free(scratch);
	else
		p = (mpj_pending){.request = (mpj_handle)request, .scratch = (mpj_handle)scratch};
	return p;
}
