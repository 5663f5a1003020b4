/*-------------------------------------------------------------------------
 *
 * clock.c
 *	  Decide when real time overrules the count of work.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/resource.h>

#include "policy/clock.h"

/* A lap is gross if it takes this many nanoseconds, and this multiple of its count. */
#define AJ_GROSS_TIME 1000000.0
#define AJ_GROSS_FACTOR 8.0

/*
 * Is a gross lap to be believed?  The first may be a first call or a page fault.  Nor is
 * one believed if the process has had to give up its processor since the one before.
 */
static bool
is_sustained(AjClock *clock)
{
	const long before = clock->preemptions;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	clock->preemptions = usage.ru_nivcsw;
	return clock->gross_laps++ > 0 && clock->preemptions == before;
}

/* Ends a lap in real time, and returns what it is to be charged. */
double
aj_clock_judge(AjClock *clock, double counted)
{
	const int64 now = aj_nanoseconds();
	const double measured = (double) Max(now - clock->lap_start, 1);

	clock->lap_start = now;
	if (clock->timing == AJ_TIMING_ALWAYS)
		return measured;
	return measured > Max(AJ_GROSS_TIME, AJ_GROSS_FACTOR * counted) &&
				   is_sustained(clock) ?
			   measured :
			   counted;
}
