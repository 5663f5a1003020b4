/*-------------------------------------------------------------------------
 *
 * clock.h
 *	  How the eddy measures work, and what it expects work to cost.
 *
 * Every step ends with a lap, which is charged to that step.  A timed clock
 * reads nanoseconds; the other kind adds up the nominal costs that the steps
 * report, and so repeats exactly.  Time spent in the parent node never counts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_CLOCK_H
#define AJ_POLICY_CLOCK_H

#include "compat.h"

/*
 * Nominal costs, in nanoseconds, from profiles of cached tables.  They stand in
 * for whatever has not been measured yet, so only their rough ratios matter.
 */
#define AJ_COST_STEP 100.0 /* routing one batch once */
#define AJ_COST_PAGE 1000.0
#define AJ_COST_HEAP_ROW 20.0
#define AJ_COST_CHILD_ROW 150.0
#define AJ_COST_KERNEL 5.0
#define AJ_COST_EXPR 50.0
#define AJ_COST_STORE_ROW 20.0
#define AJ_COST_STORE_BYTE 2.0
#define AJ_COST_HASH_ROW 8.0   /* a probe by one key */
#define AJ_COST_HASH_PART 10.0 /* each further key */
#define AJ_COST_MATCH 4.0
#define AJ_COST_FIND 100.0 /* searching one list */
#define AJ_COST_MEMO_PROBE 15.0
#define AJ_COST_MEMO_ENTRY 40.0
#define AJ_COST_INDEX_OPEN 5000.0
#define AJ_COST_DESCENT 1200.0
#define AJ_COST_INDEX_ENTRY 50.0
#define AJ_COST_HEAP_FETCH 300.0
#define AJ_COST_PLANNER_UNIT 7000.0 /* so cpu_tuple_cost is 70 ns */

#define AJ_COST_SORT_ROW 150.0
#define AJ_COST_SPILL_ROW 100.0 /* writing it, and reading it back */

/* Putting a tuple into a hash index is worth this many probes. */
#define AJ_INSERT_PROBES 2.5

typedef struct AjClock
{
	bool timed;
	int64 lap_start;
	double total;
	double nominal; /* what the same steps were expected to cost */
} AjClock;

static inline void
aj_clock_resume(AjClock *clock)
{
	if (clock->timed)
		clock->lap_start = aj_nanoseconds();
}

/*
 * How one kind of work compares with its nominal cost, on this machine and with
 * this cache.  Without it, whatever has been measured would look worse, or
 * better, than everything that has not.
 */
typedef struct AjPace
{
	double measured;
	double nominal;
} AjPace;

/*
 * Nominal costs are trusted as much as measurements of this many nanoseconds, or
 * of this share of the time so far.  So work that once met a cold cache, and has
 * been avoided since, is tried again.
 */
#define AJ_PACE_PRIOR 100000.0
#define AJ_PACE_PRIOR_SHARE 0.005

static inline double
aj_pace(const AjClock *clock, AjPace pace, double expected)
{
	double weight = Max(AJ_PACE_PRIOR, AJ_PACE_PRIOR_SHARE * clock->total);

	return (pace.measured + weight * expected) / (pace.nominal + weight);
}

/* Counts the work since an earlier state of the clock, and returns its cost. */
static inline double
aj_pace_add(AjPace *pace, const AjClock *clock, AjClock since)
{
	pace->measured += clock->total - since.total;
	pace->nominal += clock->nominal - since.nominal;
	return clock->total - since.total;
}

/* The cost of what was done since the last lap. */
static inline double
aj_clock_lap(AjClock *clock, double nominal)
{
	double cost = nominal + AJ_COST_STEP;

	clock->nominal += cost;
	if (clock->timed)
	{
		int64 now = aj_nanoseconds();

		cost = (double) Max(now - clock->lap_start, 1);
		clock->lap_start = now;
	}
	clock->total += cost;
	return cost;
}

#endif
