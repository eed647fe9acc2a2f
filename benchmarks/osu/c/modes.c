#include "osu.h"

#define MESSAGE(buf, rank, tag) buf, t.bytes, MPI_BYTE, rank, tag, WORLD
#define READY_TAG 2

static char *out, *in, *out1, *in1;
static void (*send_call)(void), (*recv_call)(void);
static MPI_Request reqs[4];
static bool persists;

static void make_link(void)
{
	out = buffer(t.bytes);
	in = buffer(t.bytes);
}

static void send_step(long i, bool touch)
{
	if (touch)
		write_pattern(&stamps, out, t.bytes, i);
	send_call();
}

static void recv_step(long i, bool touch)
{
	recv_call();
	if (touch)
		check_pattern(&stamps, in, t.bytes, i);
}

static double bounce(void (*send)(void), void (*recv)(void))
{
	send_call = send;
	recv_call = recv;
	return time_bounce(send_step, recv_step);
}

static void await(int r) { MPI_Wait(&reqs[r], MPI_STATUS_IGNORE); }
static void post(void) { MPI_Irecv(MESSAGE(in, t.peer, READY_TAG), &reqs[0]); }

static void plain_send(void) { MPI_Send(MESSAGE(out, t.peer, 0)); }
static void plain_recv(void) { MPI_Recv(MESSAGE(in, t.peer, 0), MPI_STATUS_IGNORE); }
static void ssend(void) { MPI_Ssend(MESSAGE(out, t.peer, 0)); }
static void bsend(void) { MPI_Bsend(MESSAGE(out, t.peer, 0)); }
static void rsend(void) { MPI_Rsend(MESSAGE(out, t.peer, READY_TAG)); }
static void repost(void) { await(0), post(); }
static void isend(void) { MPI_Isend(MESSAGE(out, t.peer, 0), &reqs[0]), await(0); }
static void irecv(void) { MPI_Irecv(MESSAGE(in, t.peer, 0), &reqs[0]), await(0); }
static void start_send(void) { MPI_Start(&reqs[0]), await(0); }
static void start_recv(void) { MPI_Start(&reqs[1]), await(1); }
static void probe_recv(void) { MPI_Probe(t.peer, 0, WORLD, MPI_STATUS_IGNORE), plain_recv(); }

static void mprobe_recv(void)
{
	MPI_Message message;
	MPI_Mprobe(t.peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
	MPI_Mrecv(in, t.bytes, MPI_BYTE, &message, MPI_STATUS_IGNORE);
}

double pingpong(void) { return make_link(), bounce(plain_send, plain_recv); }
double synchronous(void) { return make_link(), bounce(ssend, plain_recv); }
double nonblocking(void) { return make_link(), bounce(isend, irecv); }
double probe(void) { return make_link(), bounce(plain_send, probe_recv); }
double matched_probe(void) { return make_link(), bounce(plain_send, mprobe_recv); }

double buffered(void)
{
	make_link();
	int size = 2 * t.bytes + PAGE_BYTES;
	void *space = buffer(size);
	MPI_Buffer_attach(space, size);
	double us = bounce(bsend, plain_recv);
	MPI_Buffer_detach(&space, &size);
	return us;
}

double ready(void)
{
	make_link();
	post();
	double us = bounce(rsend, repost);
	MPI_Barrier(WORLD);
	MPI_Rsend(NULL, 0, MPI_BYTE, t.peer, READY_TAG, WORLD);
	await(0);
	return us;
}

double persistent(void)
{
	make_link();
	MPI_Send_init(MESSAGE(out, t.peer, 0), &reqs[0]);
	MPI_Recv_init(MESSAGE(in, t.peer, 0), &reqs[1]);
	double us = bounce(start_send, start_recv);
	MPI_Request_free(&reqs[0]);
	MPI_Request_free(&reqs[1]);
	return us;
}

static void sendrecv_step(long i, bool touch)
{
	if (touch)
		write_pattern(&stamps, out, t.bytes, i);
	MPI_Sendrecv(out, t.bytes, MPI_BYTE, t.peer, 0, MESSAGE(in, t.peer, 0), MPI_STATUS_IGNORE);
	if (touch)
		check_pattern(&stamps, in, t.bytes, i);
}

double sendrecv(void) { return make_link(), time_pairs(1, sendrecv_step); }

#define HALO_REQUESTS(recv, send) \
	(recv(MESSAGE(in, t.left, 0), &reqs[0]), recv(MESSAGE(in1, t.right, 1), &reqs[1]), \
	 send(MESSAGE(out, t.right, 0), &reqs[2]), send(MESSAGE(out1, t.left, 1), &reqs[3]))

static void halo_step(long i, bool touch)
{
	if (touch) {
		write_pattern(&stamps, out, t.bytes, i);
		write_pattern(&stamps, out1, t.bytes, i + 1);
	}
	if (persists)
		MPI_Startall(4, reqs);
	else
		HALO_REQUESTS(MPI_Irecv, MPI_Isend);
	MPI_Waitall(4, reqs, MPI_STATUSES_IGNORE);
	if (touch) {
		check_pattern(&stamps, in, t.bytes, i);
		check_pattern(&stamps, in1, t.bytes, i + 1);
	}
}

static double exchange_halos(bool with_persistent_requests)
{
	make_link();
	out1 = buffer(t.bytes);
	in1 = buffer(t.bytes);
	if ((persists = with_persistent_requests))
		HALO_REQUESTS(MPI_Recv_init, MPI_Send_init);
	double us = time_steps(halo_step);
	for (int r = 0; persists && r < 4; r++)
		MPI_Request_free(&reqs[r]);
	return us;
}

double halo(void) { return exchange_halos(false); }
double persistent_halo(void) { return exchange_halos(true); }
