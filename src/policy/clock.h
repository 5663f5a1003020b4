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
#define AJ_COST_PAGE 500.0
#define AJ_COST_HEAP_ROW 8.0
#define AJ_COST_CHILD_ROW 100.0
#define AJ_COST_KERNEL 3.0
#define AJ_COST_EXPR 40.0
#define AJ_COST_STORE_ROW 8.0 /* and the next for each byte of it */
#define AJ_COST_STORE_BYTE 0.5
#define AJ_COST_HASH_ROW 8.0 /* to insert or probe, and the next for each part */
#define AJ_COST_HASH_PART 4.0
#define AJ_COST_MATCH 3.0
#define AJ_COST_INDEX_OPEN 5000.0
#define AJ_COST_DESCENT 800.0
#define AJ_COST_INDEX_ENTRY 30.0
#define AJ_COST_HEAP_FETCH 150.0
#define AJ_COST_PLANNER_UNIT 5000.0 /* cpu_tuple_cost is then 50 ns */

typedef struct AjClock
{
	bool timed;
	int64 lap_start;
	double total;
} AjClock;

static inline void
aj_clock_resume(AjClock *clock)
{
	if (clock->timed)
		clock->lap_start = aj_nanoseconds();
}

/* The cost of what was done since the last lap. */
static inline double
aj_clock_lap(AjClock *clock, double nominal)
{
	double cost = nominal + AJ_COST_STEP;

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
