// The calls of a rank that does just what a C rank would. Handles and error codes are as in bridge.h.
#include "bridge.h"

// The libraries differ in these constants, so C translates them.
enum { MPJ_ANY = -1, MPJ_ROOT = -2, MPJ_PROC_NULL = -3, MPJ_UNDEFINED = -4 };

// plain_type.c. These lists go on from those of bridge.h.
enum { MPJ_BOOL = MPJ_COMPLEX128 + 1, MPJ_PACKED, MPJ_FLOAT_INT, MPJ_DOUBLE_INT, MPJ_SHORT_INT, MPJ_2INT, MPJ_LONG_INT };
enum { MPJ_LAND = MPJ_BXOR + 1, MPJ_LOR, MPJ_LXOR, MPJ_MINLOC, MPJ_MAXLOC };
enum { MPJ_USER_OPS = 64 };

typedef struct {
	int count;
	int64_t at; // in elements, or in bytes where each block has its own type
	mpj_handle type;
} mpj_block;

mpj_handle mpj_named_type(int type);
int mpj_struct_type(const mpj_block *blocks, int n, int64_t extent, mpj_handle *out);
void mpj_free_type(mpj_handle type);
mpj_handle mpj_named_op(int op);
int mpj_user_op(int slot, int commutes, mpj_handle *out);
void mpj_free_op(mpj_handle op);

// plain_transfer.c
enum { MPJ_SEND, MPJ_SSEND, MPJ_RECV };
enum { MPJ_ERR_OTHER, MPJ_ERR_TRUNCATE, MPJ_ERR_TYPE, MPJ_ERR_TAG, MPJ_ERR_RANK, MPJ_ERR_COUNT, MPJ_ERR_ARG };
int mpj_error_class(int code); // returns one of those

typedef struct {
	int code;
	int source, tag;
	int count; // in elements; -1 if the message is no whole number of them
	int cancelled;
} mpj_status;

typedef struct {
	mpj_handle request;
	mpj_handle type;    // of a receive, or 0
	mpj_handle scratch; // malloc's memory that the library uses until it is done, or 0
	int makes_comm;     // scratch holds an MPI_Comm, which then goes to made
	mpj_handle made;
	int done;
	mpj_status status;
} mpj_pending;

typedef struct {
	int found;
	mpj_handle message;
	mpj_status status;
} mpj_match;

int mpj_plain_send(mpj_handle comm, const char *data, int count, mpj_handle type, int dest, int tag);
mpj_status mpj_plain_recv(mpj_handle comm, char *data, int count, mpj_handle type, int source, int tag);
void mpj_plain_withdraw(void); // ends that receive, and any later one
mpj_pending mpj_plain_start(mpj_handle comm, int mode, char *data, int count, mpj_handle type, int peer, int tag);
mpj_match mpj_plain_probe(mpj_handle comm, int source, int tag, mpj_handle type, int take);
mpj_pending mpj_plain_take(mpj_handle message, char *data, int count, mpj_handle type);
int mpj_plain_test(mpj_pending *all, int n, int tries); // returns how many are done
void mpj_plain_cancel(mpj_handle request);

// plain_collective.c
enum {
	MPJ_BARRIER = MPJ_ALLTOALL + 1, MPJ_GATHER, MPJ_GATHERV, MPJ_SCATTER, MPJ_SCATTERV, MPJ_ALLGATHERV, MPJ_ALLTOALLV, MPJ_ALLTOALLW,
	MPJ_REDUCE_SCATTERV, MPJ_NEIGHBOR_ALLGATHER, MPJ_NEIGHBOR_ALLGATHERV, MPJ_NEIGHBOR_ALLTOALL, MPJ_NEIGHBOR_ALLTOALLV, MPJ_NEIGHBOR_ALLTOALLW
};

typedef struct {
	int count, blocks;
	mpj_handle type;
} mpj_side;

typedef struct {
	int kind, blocking, in_place, root;
	mpj_handle op;
	mpj_side send, recv;
} mpj_call;

mpj_pending mpj_plain_collective(mpj_handle comm, mpj_call call, char *send, const mpj_block *sends, char *recv, const mpj_block *recvs);

// plain_comm.c. A constructor makes 0 for MPI_COMM_NULL.
typedef struct {
	int code;
	mpj_handle comm;
} mpj_made;

int mpj_plain_open(mpj_handle *world, mpj_handle *self); // returns the greatest tag
int mpj_group_size(mpj_handle comm, int remote);         // returns it; 0 for the remote group of an intracommunicator
int mpj_group_ranks(mpj_handle comm, int remote, int *ranks, int n);
mpj_made mpj_plain_dup(mpj_handle comm);
mpj_pending mpj_plain_idup(mpj_handle comm);
mpj_made mpj_plain_split(mpj_handle comm, int color, int key);
mpj_made mpj_plain_split_host(mpj_handle comm, int key);
mpj_made mpj_plain_create(mpj_handle comm, const int *ranks, int n, int tag); // collective over comm if tag is MPJ_ANY
mpj_made mpj_plain_intercomm(mpj_handle comm, int leader, mpj_handle bridge, int remote_leader, int tag);
mpj_made mpj_plain_merge(mpj_handle comm, int high);
mpj_made mpj_plain_cart(mpj_handle comm, int n, const int *dims, const int *periods, int reorder);
mpj_made mpj_plain_cart_sub(mpj_handle comm, const int *remain);
