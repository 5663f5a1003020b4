/*-------------------------------------------------------------------------
 *
 * history.h
 *	  What an eddy did, kept for EXPLAIN ANALYZE and the statistics.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_HISTORY_H
#define AJ_EDDY_CORE_HISTORY_H

#include "eddy/core/trace.h"

/* The history describes this many switches, and only counts any further ones. */
#define AJ_MAX_SWITCHES 20

/* The ways in which an eddy can change course.  "from" and "to" are those of AjSwitch. */
typedef enum AjSwitchKind
{
	/* Input "to" took over from "from" as the driver. */
	AJ_SWITCH_DRIVER,

	/* The route changed to join "to" before "from". */
	AJ_SWITCH_ROUTE,

	/* An input went from lookups to being hashed. */
	AJ_SWITCH_TO_HASH,

	/* An input's SteM moved to disk. */
	AJ_SWITCH_SPILL,

	/* The streams outgrew memory, and "to" drove from then on. */
	AJ_SWITCH_TO_DRIVEN,

	/* The edge between the two inputs became part of the spanning tree. */
	AJ_SWITCH_EDGE,

	/* The chain of inputs from "from" to "to" was joined in advance. */
	AJ_SWITCH_CHAIN
} AjSwitchKind;

#define AJ_SWITCH_KINDS (AJ_SWITCH_CHAIN + 1)

/* One change of course, as EXPLAIN ANALYZE lists it. */
typedef struct AjSwitch
{
	AjSwitchKind kind;

	/* These are input numbers.  They are equal if the switch concerns only one input. */
	int from;
	int to;

	/* It came after this many rows were driven or stored, or keys were looked up. */
	double after;
} AjSwitch;

/*
 * What has been done with one input, over all scans.  Whoever does the work counts it.
 * The struct must have only doubles, since parallel/report.c adds two up as arrays.
 */
typedef struct AjInputCounts
{
	/* These count the rows from the scan, the rows from lookups, and the keys looked up. */
	double scanned;
	double fetched;
	double lookups;

	/* These count the rows that filters removed, and those that key filters removed. */
	double removed;
	double unmatched;

	/* The threshold of a top-N removed this many rows. */
	double outranked;

	/* That and key filters removed this many rows that had yet to pass all filters. */
	double unfiltered;

	/* This many rows from the scan, and from lookups, passed all filters. */
	double scan_passed;
	double lookup_passed;

	/* Rescans made the input's scan start again this many times. */
	double restarts;

	/* These count the rows that drove, and those stored in the SteM or spilled. */
	double driven;
	double stored;

	/* Pruning left this many parts of a partitioned table out of the scan. */
	double pruned;

	/* A full join's last pass returned this many rows, which had had no match. */
	double left_over;

	/* This many stored rows turned out to be dead. */
	double dead;

	/* Lookup caches were emptied this many times to free memory. */
	double cache_drops;

	/* This many tuples waited on disk for the input. */
	double deferred;

	/* Folding counted this many lists, and made and reused this many partial results. */
	double lists_counted;
	double partials;
	double partials_reused;

	/* In multiway joins, this many of its lists were the shortest, or were intersected. */
	double shortest_lists;
	double intersections;

	/* This many tuples used a range index on the input, or an OR index. */
	double range_searches;
	double or_searches;

	/* This many bytes of its rows and hash indexes were copied to shared memory. */
	double shared_bytes;

	/* This many workers reported that their scan of the input had ended. */
	double ends;
} AjInputCounts;

/*
 * What one eddy has done, over all of its scans.
 *
 * It is part of the eddy, and any layer may add to it.  In the leader, parallel/report.c
 * also adds the workers' histories.
 */
typedef struct AjHistory
{
	/* These follow the tuples.  Both are NULL unless the eddy is instrumented. */
	AjTrail *routes;
	AjFlows *flows;

	/* All switches are counted, and the array has the earliest. */
	int64 nswitches;
	int64 switches_by_kind[AJ_SWITCH_KINDS];
	AjSwitch switches[AJ_MAX_SWITCHES];

	/* The eddy ran for this many nanoseconds, not counting eddies in its child plans. */
	double time;

	/* This many driving batches were dropped before they had ended. */
	double dropped_batches;

	/* This many tasks were taken from other processes. */
	double tasks;

	/* This many scans began with the whole join, as opposed to a task. */
	double scans;

	/* These all count tuples; "removed" has those that failed a join condition. */
	double removed;
	double intermediates;
	double intermediates_stored;
	double promotions;
	double demotions;

	/* The leader notes the most workers, and the most bytes of theirs, in any one scan. */
	int most_workers;
	double workers_memory;
	double workers_disk;

	/* This worker has sent its report, so the leader answers for its statistics. */
	bool is_reported;
} AjHistory;

static inline void
aj_history_switch(AjHistory *history, AjSwitch event)
{
	if (history->nswitches < AJ_MAX_SWITCHES)
		history->switches[history->nswitches] = event;
	history->nswitches++;
	history->switches_by_kind[event.kind]++;
}

#endif
