#include "osu.h"

#include <stdio.h>

static const struct kind {
	const char *name, *unit;
	int ranks;
	measure *measure;
} kinds[] = {
	{"touch", "us", 1, touch_only},
	{"pingpong", "us", 2, pingpong},
	{"stream", "us", 2, stream},
	{"socket", "us", 2, bare_socket},
	{"barrier", "us", 1, barrier},
	{"bcast", "us", 1, bcast},
	{"allreduce", "us", 1, allreduce},
	{"alltoall", "us", 1, alltoall},
	{"column", "us", 2, column},
	{"xface", "us", 2, xface},
	{"yface", "us", 2, yface},
	{"strided", "us", 2, strided},
	{"pack", "us", 2, pack},
	{"overlap", "%", 2, overlap},
	{"lone", "us", 2, lone},
	{"burst", "us", 2, burst},
	{"neighbour", "us", 4, neighbour},
	{"put", "us", 2, put_quiet},
	{"putstream", "us", 2, put_stream},
	{"putflood", "us", 2, put_flood},
	{"winstream", "us", 2, put_stream},
	{"fetchadd", "us", 2, fetch_add},
	{"gups", "us", 1, gups},
	{"memory", "KiB", 1, memory},
	{"sockets", "sockets", 1, sockets},
	{0},
};

void fail(const char *why)
{
	fprintf(stderr, "osu: rank %d: %s: %s\n", t.rank, t.text, why);
	MPI_Abort(WORLD, 1);
	exit(1);
}

static const struct kind *parse(const char *text)
{
	t.text = text;
	size_t n = strcspn(text, ":");
	const struct kind *k = kinds;
	while (k->name && (strlen(k->name) != n || strncmp(k->name, text, n)))
		k++;
	if (!k->name)
		fail("no such case");
	const char *size = text + n + (text[n] == ':');
	char *rest;
	t.bytes = strtol(size, &rest, 10);
	t.touch = !strcmp(rest, ":touch");
	if (rest == size || (*rest && !t.touch) || t.bytes < 0 || t.bytes > MAX_BYTES)
		fail("write NAME:BYTES or NAME:BYTES:touch, with up to 1 GiB");
	if (t.ranks < k->ranks)
		fail("run it on more ranks");
	return k;
}

int main(int argc, char **argv)
{
#ifdef OSHMEM
	shmem_init(); /* starts MPI too */
#else
	MPI_Init(&argc, &argv);
#endif
	MPI_Comm_rank(WORLD, &t.rank);
	MPI_Comm_size(WORLD, &t.ranks);
	int half = t.ranks / 2, first = 1;
	t.leads = t.rank < half;
	t.peer = t.leads ? t.rank + half : t.rank < 2 * half ? t.rank - half : MPI_PROC_NULL;
	for (int i = 0; i < 3; i++)
		memset(stamps.page[i], i + 1, PAGE_BYTES);

	t.seconds = 0.1;
	if (argc > 2 && !strcmp(argv[1], "-time")) {
		t.text = argv[1];
		t.seconds = atof(argv[2]);
		if (!(t.seconds > 0 && t.seconds <= 3600))
			fail("give seconds, above 0 and up to 3600");
		first = 3;
	}
	for (int i = first; i < argc; i++)
		parse(argv[i]);
	for (int i = first; i < argc; i++) {
		const struct kind *k = parse(argv[i]);
		double value = k->measure();
		free_buffers();
		if (t.rank == 0) {
			printf("osu %s %.4f %s\n", argv[i], value, k->unit);
			fflush(stdout);
		}
	}
#ifdef OSHMEM
	shmem_finalize();
#else
	MPI_Finalize();
#endif
	return 0;
}
