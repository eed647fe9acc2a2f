#include "osu.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_WINDOW 64

static char *out, *bufs[MAX_WINDOW];
static int count, conn;

static void touch_step(long i, bool touch)
{
	write_pattern(&stamps, out, t.bytes, i);
	check_pattern(&stamps, out, t.bytes, i);
}

double touch_only(void)
{
	out = buffer(t.bytes);
	return time_steps(touch_step);
}

static void window(void)
{
	count = MAX(1, MIN(MAX_WINDOW, (16 << 20) / MAX(t.bytes, 1)));
	char *all = buffer(count * t.bytes);
	for (int j = 0; j < count; j++)
		bufs[j] = all + j * t.bytes;
}

static void stream_step(long i, bool touch)
{
	MPI_Request reqs[MAX_WINDOW];
	for (int j = 0; j < count; j++) {
		if (!t.leads) {
			MPI_Irecv(bufs[j], t.bytes, MPI_BYTE, t.peer, 0, WORLD, &reqs[j]);
			continue;
		}
		if (touch)
			write_pattern(&stamps, bufs[j], t.bytes, i + j);
		MPI_Isend(bufs[j], t.bytes, MPI_BYTE, t.peer, 0, WORLD, &reqs[j]);
	}
	MPI_Waitall(count, reqs, MPI_STATUSES_IGNORE);
	for (int j = 0; touch && !t.leads && j < count; j++)
		check_pattern(&stamps, bufs[j], t.bytes, i + j);
	acknowledge();
}

double stream(void)
{
	window();
	return time_pairs(count, stream_step);
}

static void move(bool writes, char *buf, long bytes)
{
	for (long at = 0, n; at < bytes; at += n)
		if ((n = writes ? write(conn, buf + at, bytes - at) : read(conn, buf + at, bytes - at)) <= 0)
			fail("the socket broke");
}

static void socket_step(long i, bool touch)
{
	for (int j = 0; j < count; j++) {
		if (touch && t.leads)
			write_pattern(&stamps, bufs[j], t.bytes, i + j);
		move(t.leads, bufs[j], t.bytes);
		if (touch && !t.leads)
			check_pattern(&stamps, bufs[j], t.bytes, i + j);
	}
	char ack = 0;
	move(!t.leads, &ack, 1);
}

static int connect_partners(void)
{
	struct sockaddr_in addr = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	struct sockaddr *any = (struct sockaddr *)&addr;
	socklen_t size = sizeof addr;
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	if (t.leads) {
		MPI_Recv(&addr.sin_port, 2, MPI_BYTE, t.peer, 0, WORLD, MPI_STATUS_IGNORE);
		if (connect(fd, any, size))
			fail("cannot connect on loopback");
		return fd;
	}
	if (bind(fd, any, size) || listen(fd, 1) || getsockname(fd, any, &size))
		fail("cannot listen on loopback");
	MPI_Send(&addr.sin_port, 2, MPI_BYTE, t.peer, 0, WORLD);
	int accepted = accept(fd, NULL, NULL);
	close(fd);
	return accepted;
}

double bare_socket(void)
{
	if (t.peer == MPI_PROC_NULL)
		return time_pairs(1, NULL);
	conn = connect_partners();
	setsockopt(conn, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	window();
	double us = time_pairs(count, socket_step);
	close(conn);
	return us;
}
