//go:build cgo && (openmpi || mpich || mpiabi)

#include <mpi.h>
#include <stdatomic.h>

#include "plain.h"

int mpj_error_class(int code) {
	int class = MPI_ERR_OTHER;
	MPI_Error_class(code, &class);
	switch (class) {
	case MPI_ERR_TRUNCATE:
		return MPJ_ERR_TRUNCATE;
	case MPI_ERR_TYPE:
		return MPJ_ERR_TYPE;
	case MPI_ERR_TAG:
		return MPJ_ERR_TAG;
	case MPI_ERR_RANK:
	case MPI_ERR_ROOT:
		return MPJ_ERR_RANK;
	case MPI_ERR_COUNT:
		return MPJ_ERR_COUNT;
	case MPI_ERR_ARG:
	case MPI_ERR_OP:
	case MPI_ERR_DIMS:
		return MPJ_ERR_ARG;
	}
	return MPJ_ERR_OTHER;
}

static int source_of(int source) { return source == MPJ_ANY ? MPI_ANY_SOURCE : source; }
static int tag_of(int tag) { return tag == MPJ_ANY ? MPI_ANY_TAG : tag; }

static mpj_status received(int code, const MPI_Status *status, mpj_handle type) {
	mpj_status s = {code, status->MPI_SOURCE, status->MPI_TAG};
	if (code == MPI_SUCCESS && (s.code = MPI_Get_count(status, (MPI_Datatype)type, &s.count)) == MPI_SUCCESS && s.count == MPI_UNDEFINED)
		s.count = -1;
	return s;
}

int mpj_plain_send(mpj_handle comm, const char *data, int count, mpj_handle type, int dest, int tag) {
	return MPI_Send(data, count, (MPI_Datatype)type, dest, tag, (MPI_Comm)comm);
}

static atomic_int withdrawn;

void mpj_plain_withdraw(void) { withdrawn = 1; }

// MPI_Recv could not be withdrawn.
mpj_status mpj_plain_recv(mpj_handle comm, char *data, int count, mpj_handle type, int source, int tag) {
	MPI_Status status = {0};
	MPI_Request request;
	int done = 0, cancelled = 0, code = MPI_Irecv(data, count, (MPI_Datatype)type, source_of(source), tag_of(tag), (MPI_Comm)comm, &request);
	while (code == MPI_SUCCESS && !done && !withdrawn)
		code = MPI_Test(&request, &done, &status);
	if (code == MPI_SUCCESS && !done && (code = MPI_Cancel(&request)) == MPI_SUCCESS && (code = MPI_Wait(&request, &status)) == MPI_SUCCESS)
		MPI_Test_cancelled(&status, &cancelled);
	return cancelled ? (mpj_status){.cancelled = 1} : received(code, &status, type);
}

mpj_pending mpj_plain_start(mpj_handle comm, int mode, char *data, int count, mpj_handle type, int peer, int tag) {
	MPI_Request request = MPI_REQUEST_NULL;
	mpj_pending p = {.type = mode == MPJ_RECV ? type : 0};
	if (mode == MPJ_RECV)
		p.status.code = MPI_Irecv(data, count, (MPI_Datatype)type, source_of(peer), tag_of(tag), (MPI_Comm)comm, &request);
	else if (mode == MPJ_SSEND)
		p.status.code = MPI_Issend(data, count, (MPI_Datatype)type, peer, tag, (MPI_Comm)comm, &request);
	else if ((p.status.code = MPI_Isend(data, count, (MPI_Datatype)type, peer, tag, (MPI_Comm)comm, &request)) == MPI_SUCCESS)
		p.status.code = MPI_Test(&request, &p.done, MPI_STATUS_IGNORE);
	p.request = (mpj_handle)request;
	return p;
}

mpj_match mpj_plain_probe(mpj_handle comm, int source, int tag, mpj_handle type, int take) {
	MPI_Status status;
	MPI_Message message = MPI_MESSAGE_NULL;
	mpj_match m = {0};
	m.status.code = take ? MPI_Improbe(source_of(source), tag_of(tag), (MPI_Comm)comm, &m.found, &message, &status)
	                     : MPI_Iprobe(source_of(source), tag_of(tag), (MPI_Comm)comm, &m.found, &status);
	if (m.found)
		m.status = received(m.status.code, &status, type);
	m.message = (mpj_handle)message;
	return m;
}

mpj_pending mpj_plain_take(mpj_handle message, char *data, int count, mpj_handle type) {
	MPI_Message m = (MPI_Message)message;
	MPI_Request request = MPI_REQUEST_NULL;
	mpj_pending p = {.type = type};
	p.status.code = MPI_Imrecv(data, count, (MPI_Datatype)type, &m, &request);
	p.request = (mpj_handle)request;
	return p;
}

static void end(mpj_pending *p, int code, const MPI_Status *status) {
	p->done = 1;
	p->status.code = code;
	if (p->type != 0 && (code != MPI_SUCCESS || (MPI_Test_cancelled(status, &p->status.cancelled), !p->status.cancelled)))
		p->status = received(code, status, p->type);
	if (p->makes_comm && code == MPI_SUCCESS)
		p->made = (mpj_handle) * (MPI_Comm *)p->scratch;
	free((void *)p->scratch);
}

// One call of MPI_Testsome takes this many, so that its arrays fit the stack.
enum { batch = 256 };

static int test_batch(mpj_pending *all, int n) {
	MPI_Request requests[batch];
	MPI_Status statuses[batch];
	int ended[batch], count = 0, class = MPI_SUCCESS;
	for (int i = 0; i < n; i++)
		requests[i] = (MPI_Request)all[i].request;
	int code = MPI_Testsome(n, requests, &count, ended, statuses);
	if (code != MPI_SUCCESS)
		MPI_Error_class(code, &class);
	if (code != MPI_SUCCESS && class != MPI_ERR_IN_STATUS) { // nobody can be told apart, so all have failed
		for (int i = 0; i < n; i++)
			all[i].done = 1, all[i].status.code = code;
		return n;
	}
	for (int i = 0; i < count; i++)
		end(&all[ended[i]], code == MPI_SUCCESS ? code : statuses[i].MPI_ERROR, &statuses[i]);
	return count > 0 ? count : 0;
}

int mpj_plain_test(mpj_pending *all, int n, int tries) {
	int done = 0;
	while (done == 0 && tries-- > 0)
		for (int at = 0; at < n; at += batch)
			done += test_batch(all + at, n - at < batch ? n - at : batch);
	return done;
}

void mpj_plain_cancel(mpj_handle request) {
	MPI_Request r = (MPI_Request)request;
	MPI_Cancel(&r);
}
