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
	{"ssend", "us", 2, synchronous},
	{"bsend", "us", 2, buffered},
	{"rsend", "us", 2, ready},
	{"isend", "us", 2, nonblocking},
	{"send_init", "us", 2, persistent},
	{"probe", "us", 2, probe},
	{"mprobe", "us", 2, matched_probe},
	{"sendrecv", "us", 2, sendrecv},
	{"halo", "us", 2, halo},
	{"halo_init", "us", 2, persistent_halo},
	{"solver", "us", 2, solver},
	{"solvercomm", "us", 2, solver_communication},
	{"halo3d", "us", 2, halo3d},
	{"halo3d_litter", "us", 2, halo3d},
	{"transpose", "us", 2, transpose},
	{"transpose_litter", "us", 2, transpose},
	{"samplesort", "us", 2, sample_sort},
	{"samplesort_litter", "us", 2, sample_sort},
	{"gradients", "us", 2, gradients},
	{"gradients_litter", "us", 2, gradients},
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
	{NULL, "us", 1, collective},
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
	char name[64];
	snprintf(name, sizeof name, "%.*s", (int)n, text);
	const struct kind *k = kinds;
	while (k->name && strcmp(k->name, name))
		k++;
	if (!k->name && !choose_collective(name))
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

static void run(const char *text)
{
	const struct kind *k = parse(text);
	double value = k->measure();
	release_buffers();
	if (t.rank == 0) {
		printf("osu %s %.4f %s\n", text, value, k->unit);
		fflush(stdout);
	}
}

static void run_file(const char *dir)
{
	char path[4096], text[128];
	snprintf(path, sizeof path, "%s/%d", dir, t.rank);
	t.text = dir;
	FILE *f = fopen(path, "r");
	if (!f)
		fail("cannot open this rank's file of cases");
	while (fscanf(f, "%127s", text) == 1)
		run(text);
	fclose(f);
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
	t.left = (t.rank + t.ranks - 1) % t.ranks;
	t.right = (t.rank + 1) % t.ranks;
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
	const char *dir = NULL;
	if (argc > first + 1 && !strcmp(argv[first], "-cases")) {
		dir = argv[first + 1];
		first += 2;
	}
	for (int i = first; i < argc; i++)
		parse(argv[i]);
	for (int i = first; i < argc; i++)
		run(argv[i]);
	if (dir)
		run_file(dir);
#ifdef OSHMEM
	shmem_finalize();
#else
	MPI_Finalize();
#endif
	return 0;
}
