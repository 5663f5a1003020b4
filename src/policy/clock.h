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
 * These nominal costs are in nanoseconds, and come from profiles of cached tables.  They
 * stand in for whatever has not been measured yet, so only their rough ratios matter.
 *
 * A STEP is routing one batch once.  A HASH_ROW is a probe by one key, and each further
 * key adds a HASH_PART.  A FIND is one use of a condition index on one match list.  A
 * SPILL_ROW covers writing the row and reading it back.  The PLANNER_UNIT makes the
 * default cpu_tuple_cost 70 ns.
 */
#define AJ_COST_STEP 100.0
#define AJ_COST_PAGE 1000.0
#define AJ_COST_HEAP_ROW 20.0
#define AJ_COST_CHILD_ROW 150.0
#define AJ_COST_KERNEL 5.0
#define AJ_COST_EXPR 50.0
#define AJ_COST_STORE_ROW 20.0
#define AJ_COST_STORE_BYTE 2.0
#define AJ_COST_HASH_ROW 8.0
#define AJ_COST_HASH_PART 10.0
#define AJ_COST_MATCH 4.0
#define AJ_COST_CONDITION_INDEX 100.0
#define AJ_COST_MEMO_PROBE 15.0
#define AJ_COST_MEMO_ENTRY 40.0
#define AJ_COST_INDEX_OPEN 5000.0
#define AJ_COST_DESCENT 1200.0
#define AJ_COST_INDEX_ENTRY 50.0
#define AJ_COST_HEAP_FETCH 300.0
#define AJ_COST_PLANNER_UNIT 7000.0

#define AJ_COST_SORT_ROW 150.0
#define AJ_COST_SPILL_ROW 100.0

/* Putting a tuple into a hash index is worth this many probes. */
#define AJ_INSERT_PROBES 2.5

/*
 * The time that an eddy has worked, in nanoseconds.  It is part of the model, and whoever
 * ends a piece of work advances it.  A copy marks the start of some longer work.
 */
typedef struct AjClock
{
	/* The clock reads real time, and the present lap began at this reading. */
	bool timed;
	int64 lap_start;

	/* The laps so far have cost "total", and were expected to cost "nominal". */
	double total;
	double nominal;
} AjClock;

/* Starts a lap without charging the time since the last one to anything. */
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

/* Returns the ratio of measured to nominal cost, with "expected" as its prior. */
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

/* Ends a lap whose work has this nominal cost, and returns what it is charged. */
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
