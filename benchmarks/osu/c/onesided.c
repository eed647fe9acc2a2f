/* Built by oshcc with -DOSHMEM, these cases use OpenSHMEM. Otherwise they use an MPI window. */
#include "osu.h"

#define BURST_LENGTH 1024

static char *base, *out, *in;
static long count;

#ifdef OSHMEM

static void expose(long bytes)
{
	if (!(base = shmem_calloc(MAX(bytes, 8), 1)))
		fail("out of symmetric memory");
}

static void withdraw(void) { shmem_free(base); }
static void put(long at) { shmem_putmem(base + at, out, t.bytes, t.peer); }
static void get(long at) { shmem_getmem(in, base + at, t.bytes, t.peer); }
static void complete(void) { shmem_quiet(); }
static long add_one(void) { return shmem_long_atomic_fetch_add((long *)base, 1, t.peer); }
static void xor_into(int rank, long word, uint64_t *v) { shmem_uint64_atomic_xor((uint64_t *)base + word, *v, rank); }

#else

static MPI_Win win;

static void expose(long bytes)
{
	bytes = (bytes + 64) / 64 * 64; /* whole cache lines, as in the Go program */
	MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &base, &win);
	memset(base, 0, bytes);
	MPI_Barrier(WORLD);
	MPI_Win_lock_all(0, win);
}

static void withdraw(void)
{
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
}

static void put(long at) { MPI_Put(out, t.bytes, MPI_BYTE, t.peer, at, t.bytes, MPI_BYTE, win); }
static void get(long at) { MPI_Get(in, t.bytes, MPI_BYTE, t.peer, at, t.bytes, MPI_BYTE, win); }
static void complete(void) { MPI_Win_flush_all(win); }

static long add_one(void)
{
	long one = 1, old;
	MPI_Fetch_and_op(&one, &old, MPI_LONG, t.peer, 0, MPI_SUM, win);
	MPI_Win_flush_local(t.peer, win);
	return old;
}

static void xor_into(int rank, long word, uint64_t *v)
{
	MPI_Accumulate(v, 1, MPI_UINT64_T, rank, 8 * word, 1, MPI_UINT64_T, MPI_BXOR, win);
}

#endif

static void puts_step(long i, bool touch)
{
	if (!t.leads)
		return;
	if (touch)
		write_pattern(&stamps, out, t.bytes, i);
	for (long j = 0; j < count; j++)
		put(j * t.bytes);
	complete();
	for (long j = count - 1; touch && j >= 0; j -= count / 64 + 1) {
		get(j * t.bytes);
		complete();
		check_pattern(&stamps, in, t.bytes, i);
	}
}

static double time_puts(long most)
{
	count = MAX(1, MIN(most, (16L << 20) / MAX(t.bytes, 1)));
	out = buffer(t.bytes);
	in = buffer(t.bytes);
	expose(count * t.bytes);
	double us = time_pairs(count, puts_step);
	withdraw();
	return us;
}

double put_quiet(void) { return time_puts(1); }
double put_stream(void) { return time_puts(BURST_LENGTH); }
double put_flood(void) { return time_puts(16 * BURST_LENGTH); }

static void fetch_step(long i, bool touch)
{
	if (t.leads && add_one() != i)
		fail("fetched the wrong value");
}

double fetch_add(void)
{
	expose(sizeof(long));
	double us = time_pairs(1, fetch_step);
	withdraw();
	return us;
}

static uint64_t words, state, sum;

static void gups_step(long i, bool touch)
{
	static uint64_t values[BURST_LENGTH];
	for (uint64_t *v = values; v < values + BURST_LENGTH; v++) {
		state = state * 6364136223846793005u + 1442695040888963407u;
		sum ^= *v = state ^ state >> 32;
		xor_into((*v >> 32) * t.ranks >> 32, *v & (words - 1), v);
	}
	complete();
}

double gups(void)
{
	for (words = 1; words * 16 <= (uint64_t)t.bytes;)
		words *= 2;
	state = t.rank + 1;
	sum = 0;
	expose(8 * words);
	double us = time_steps(gups_step);
	for (uint64_t i = 0; i < words; i++) {
		uint64_t v = ((volatile uint64_t *)base)[i];
		sum ^= v;
		if ((v & (words - 1)) && (v & (words - 1)) != i)
			fail("an update went to the wrong word");
	}
	MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_BXOR, WORLD);
	if (sum)
		fail("an update was lost");
	withdraw();
	return us / BURST_LENGTH;
}
