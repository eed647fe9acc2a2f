#include "osu.h"

#define LIFETIME 100000

double communicating;
static step *timed;
static long steps, lifetime, oldest;
static void **kept;

static void timed_step(long i, bool touch)
{
	for (long n = MIN(lifetime, 1000); n > 0; n--, oldest = (oldest + 1) % lifetime) {
		free(kept[oldest]);
		kept[oldest] = calloc(1, 64);
	}
	timed(i, touch);
	if ((steps = i) == 0)
		communicating = 0;
}

double time_communication(step *s)
{
	timed = s, oldest = 0;
	lifetime = strstr(t.text, "_litter") ? LIFETIME : 0;
	kept = buffer(sizeof *kept * lifetime);
	time_steps(timed_step);
	for (long i = 0; i < lifetime; i++)
		free(kept[i]);
	return combine(communicating * 1e6 / (steps * t.ranks), MPI_SUM);
}
