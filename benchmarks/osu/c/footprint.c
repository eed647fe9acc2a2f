#include "osu.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

static double footprint(double read(void))
{
	if (t.bytes > 0)
		MPI_Alltoall(buffer(t.bytes * t.ranks), t.bytes, MPI_BYTE, buffer(t.bytes * t.ranks), t.bytes, MPI_BYTE, WORLD);
	if (combine(1, MPI_SUM) != t.ranks)
		fail("received the wrong data");
	MPI_Barrier(WORLD);
	return combine(read(), MPI_SUM);
}

static double read_pss(void)
{
	FILE *f = fopen("/proc/self/smaps_rollup", "r");
	char line[256];
	double kib;
	while (f && fgets(line, sizeof line, f))
		if (sscanf(line, "Pss: %lf", &kib) == 1) {
			fclose(f);
			return kib;
		}
	fail("cannot read /proc/self/smaps_rollup");
}

static double count_sockets(void)
{
	DIR *dir = opendir("/proc/self/fd");
	if (!dir)
		fail("cannot read /proc/self/fd");
	double n = 0;
	char target[7];
	for (struct dirent *e; (e = readdir(dir));)
		n += readlinkat(dirfd(dir), e->d_name, target, 7) == 7 && !memcmp(target, "socket:", 7);
	closedir(dir);
	return n;
}

double memory(void) { return footprint(read_pss) / t.ranks; }

double sockets(void) { return footprint(count_sockets); }
