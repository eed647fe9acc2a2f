//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>

#include "plain.h"

// The communicators that are made from these two inherit their handler.
int mpj_plain_open(mpj_handle *world, mpj_handle *self) {
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	*world = (mpj_handle)MPI_COMM_WORLD;
	*self = (mpj_handle)MPI_COMM_SELF;
	int *greatest, found = 0;
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &greatest, &found);
	return found ? *greatest : 32767; // which the standard promises
}

int mpj_group_size(mpj_handle comm, int remote) {
	int size = 0, inter = 0;
	if (!remote)
		MPI_Comm_size((MPI_Comm)comm, &size);
	else if (MPI_Comm_test_inter((MPI_Comm)comm, &inter), inter)
		MPI_Comm_remote_size((MPI_Comm)comm, &size);
	return size;
}

// ranks has room for twice n. The first n become the members' ranks in the world.
int mpj_group_ranks(mpj_handle comm, int remote, int *ranks, int n) {
	MPI_Group group, world;
	int code = remote ? MPI_Comm_remote_group((MPI_Comm)comm, &group) : MPI_Comm_group((MPI_Comm)comm, &group);
	if (code != MPI_SUCCESS)
		return code;
	for (int i = 0; i < n; i++)
		ranks[n + i] = i;
	if ((code = MPI_Comm_group(MPI_COMM_WORLD, &world)) == MPI_SUCCESS) {
		code = MPI_Group_translate_ranks(group, n, ranks + n, world, ranks);
		MPI_Group_free(&world);
	}
	MPI_Group_free(&group);
	return code;
}

// Some libraries give a communicator the fatal handler in place of its parent's.
static mpj_made made(int code, const MPI_Comm *comm) {
	if (code != MPI_SUCCESS || *comm == MPI_COMM_NULL)
		return (mpj_made){code};
	return (mpj_made){MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN), (mpj_handle)*comm};
}

mpj_made mpj_plain_dup(mpj_handle comm) {
	MPI_Comm next;
	return made(MPI_Comm_dup((MPI_Comm)comm, &next), &next);
}

mpj_pending mpj_plain_idup(mpj_handle comm) {
	MPI_Comm *next = malloc(sizeof *next);
	MPI_Request request;
	int code = next == NULL ? MPI_ERR_NO_MEM : MPI_Comm_idup((MPI_Comm)comm, next, &request);
	if (code == MPI_SUCCESS)
		return (mpj_pending){.request = (mpj_handle)request, .scratch = (mpj_handle)next, .makes_comm = 1};
	free(next);
	return (mpj_pending){.status.code = code};
}

mpj_made mpj_plain_split(mpj_handle comm, int color, int key) {
	MPI_Comm next;
	return made(MPI_Comm_split((MPI_Comm)comm, color == MPJ_UNDEFINED ? MPI_UNDEFINED : color, key, &next), &next);
}

mpj_made mpj_plain_split_host(mpj_handle comm, int key) {
	MPI_Comm next;
	return made(MPI_Comm_split_type((MPI_Comm)comm, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &next), &next);
}

mpj_made mpj_plain_create(mpj_handle comm, const int *ranks, int n, int tag) {
	MPI_Group all, some = MPI_GROUP_EMPTY;
	MPI_Comm next;
	int code = MPI_Comm_group((MPI_Comm)comm, &all);
	if (code != MPI_SUCCESS)
		return (mpj_made){code};
	if (n == 0 || (code = MPI_Group_incl(all, n, ranks, &some)) == MPI_SUCCESS)
		code = tag == MPJ_ANY ? MPI_Comm_create((MPI_Comm)comm, some, &next) : MPI_Comm_create_group((MPI_Comm)comm, some, tag, &next);
	if (some != MPI_GROUP_EMPTY)
		MPI_Group_free(&some);
	MPI_Group_free(&all);
	return made(code, &next);
}

mpj_made mpj_plain_intercomm(mpj_handle comm, int leader, mpj_handle bridge, int remote_leader, int tag) {
	MPI_Comm next;
	return made(MPI_Intercomm_create((MPI_Comm)comm, leader, (MPI_Comm)bridge, remote_leader, tag, &next), &next);
}

mpj_made mpj_plain_merge(mpj_handle comm, int high) {
	MPI_Comm next;
	return made(MPI_Intercomm_merge((MPI_Comm)comm, high, &next), &next);
}

mpj_made mpj_plain_cart(mpj_handle comm, int n, const int *dims, const int *periods, int reorder) {
	MPI_Comm next;
	return made(MPI_Cart_create((MPI_Comm)comm, n, dims, periods, reorder, &next), &next);
}

mpj_made mpj_plain_cart_sub(mpj_handle comm, const int *remain) {
	MPI_Comm next;
	return made(MPI_Cart_sub((MPI_Comm)comm, remain, &next), &next);
}
