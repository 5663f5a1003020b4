/*-------------------------------------------------------------------------
 *
 * stats.h
 *	  Cumulative statistics, for pg_stat_adaptive_join.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STATS_STATS_H
#define AJ_STATS_STATS_H

#include "nodes/execnodes.h"

typedef struct AjStatsCounts
{
	/* The cancelled runs are among the executions. */
	int64 executions;
	int64 cancelled;

	/* These are the milliseconds of all runs, and of the longest. */
	double time;
	double max_time;
	int64 route_changes;
	int64 driver_changes;
	int64 access_changes;
	int64 migrations;
	int64 bytes_spilled;
	double worst_row_ratio;
} AjStatsCounts;

extern void aj_stats_install(void);
extern bool aj_stats_is_collecting(const EState *estate);
extern void aj_stats_collect(int64 query_id, AjStatsCounts counts);

static inline void
aj_stats_add(AjStatsCounts *total, const AjStatsCounts *more)
{
	total->executions += more->executions;
	total->cancelled += more->cancelled;
	total->time += more->time;
	total->max_time = Max(total->max_time, more->max_time);
	total->route_changes += more->route_changes;
	total->driver_changes += more->driver_changes;
	total->access_changes += more->access_changes;
	total->migrations += more->migrations;
	total->bytes_spilled += more->bytes_spilled;
	total->worst_row_ratio = Max(total->worst_row_ratio, more->worst_row_ratio);
}

#endif
