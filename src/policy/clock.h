/*-------------------------------------------------------------------------
 *
 * clock.h
 *	  How the eddy counts work, and what it expects work to cost.
 *
 * Every step ends with a lap, which is charged to that step.  The charge is the nominal
 * cost of the rows, pages and calls that the step has counted.  So it is the same in every
 * run, however busy the machine is, and so are the decisions that follow from it.  Time
 * spent in the parent node never counts.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_CLOCK_H
#define AJ_POLICY_CLOCK_H

#include "compat.h"

/*
 * These nominal costs are in nanoseconds, and come from profiles of cached tables.  Only
 * their rough ratios matter.
 *
 * A STEP is routing one batch once.  A HASH_ROW is a probe by one key, and each further
 * key adds a HASH_PART.  A FIND is one use of a condition index on one match list.  A
 * SPILL_ROW covers writing the row and reading it back.  The PLANNER_UNIT makes the
 * default cpu_tuple_cost 70 ns.  A BUFFER is one access to a page by a child plan, and a
 * MISS is reading a page from the operating system's cache.  A NEIGHBOUR is a key that needs no
 * DESCENT, and a HEAP_TURN the part of a HEAP_FETCH that rows of one page share.
 */
#define AJ_COST_STEP 100.0
#define AJ_COST_PAGE 1000.0
#define AJ_COST_HEAP_ROW 20.0
#define AJ_COST_CHILD_ROW 150.0
#define AJ_COST_KERNEL 5.0
#define AJ_COST_EXPR 50.0
#define AJ_COST_OPERATOR 17.5
#define AJ_COST_BUFFER 400.0
#define AJ_COST_MISS 4000.0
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
#define AJ_COST_NEIGHBOUR 400.0
#define AJ_COST_INDEX_ENTRY 50.0
#define AJ_COST_HEAP_FETCH 300.0
#define AJ_COST_HEAP_TURN 200.0
#define AJ_COST_PLANNER_UNIT 7000.0

#define AJ_COST_SORT_ROW 150.0
#define AJ_COST_SPILL_ROW 100.0

/* Putting a tuple into a hash index is worth this many probes. */
#define AJ_INSERT_PROBES 2.5

/* How far a clock goes by real time. */
typedef enum AjTiming
{
	/* It only counts, so every run of a statement decides alike. */
	AJ_TIMING_NEVER,

	/* It counts, but believes a lap that takes grossly longer than its count. */
	AJ_TIMING_GROSS,

	/* It reads real time, since no count tells how fast another server is. */
	AJ_TIMING_ALWAYS
} AjTiming;

/*
 * The work that an eddy has done, in nanoseconds.  It is part of the model, and whoever
 * ends a piece of work advances it.  A copy marks the start of some longer work.
 */
typedef struct AjClock
{
	AjTiming timing;

	/* The present lap began at this reading of real time, if that is read. */
	int64 lap_start;

	/* The laps so far have been charged "total", and were counted as "nominal". */
	double total;
	double nominal;

	/* So many laps have been gross.  At the last, the process had been preempted so often. */
	int64 gross_laps;
	long preemptions;
} AjClock;

extern double aj_clock_judge(AjClock *clock, double counted);

/* Starts a lap without charging the time since the last one to anything. */
static inline void
aj_clock_resume(AjClock *clock)
{
	if (clock->timing != AJ_TIMING_NEVER)
		clock->lap_start = aj_nanoseconds();
}

/* Returns the cost of a predicate for one row; see aj_clause_operators(). */
static inline double
aj_predicate_cost(double operators, bool has_kernel)
{
	return has_kernel ? operators * AJ_COST_KERNEL :
						AJ_COST_EXPR + (operators - 1) * AJ_COST_OPERATOR;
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
	if (clock->timing != AJ_TIMING_NEVER)
		cost = aj_clock_judge(clock, cost);
	clock->total += cost;
	return cost;
}

#endif
