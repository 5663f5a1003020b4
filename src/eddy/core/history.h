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

/* Further switches are only counted. */
#define AJ_MAX_SWITCHES 20

typedef enum AjSwitchKind
{
	AJ_SWITCH_DRIVER,
	AJ_SWITCH_ROUTE, /* one input took the place of another */
	AJ_SWITCH_TO_HASH,
	AJ_SWITCH_SPILL,
	AJ_SWITCH_TO_DRIVEN,
	AJ_SWITCH_EDGE, /* became part of the tree */
	AJ_SWITCH_CHAIN /* was promoted */
} AjSwitchKind;

#define AJ_SWITCH_KINDS (AJ_SWITCH_CHAIN + 1)

typedef struct AjSwitch
{
	AjSwitchKind kind;
	int from; /* inputs */
	int to;
	double after; /* rows driven, or keys looked up */
} AjSwitch;

/* Has only doubles, so that two can be added up as arrays. */
typedef struct AjInputCounts
{
	double scanned;
	double fetched; /* through lookups */
	double lookups;
	double removed;		/* by filters */
	double unmatched;	/* removed by key filters */
	double unfiltered;	/* those of them that had not passed all filters */
	double scan_passed; /* through all filters */
	double lookup_passed;
	double restarts; /* of the scan */
	double driven;
	double stored;
	double pruned; /* parts */
	double dead;
	double cache_drops;
	double deferred; /* tuples that waited for it on disk */
	double lists_counted;
	double partials;
	double partials_reused;
	double shortest_lists;
	double intersections;
	double range_searches;
	double or_searches;
	double shared_bytes;
	double ends; /* of its scan, in other processes */
} AjInputCounts;

typedef struct AjHistory
{
	AjTrail *routes;
	AjFlows *flows;
	int64 nswitches;
	int64 switches_by_kind[AJ_SWITCH_KINDS];
	AjSwitch switches[AJ_MAX_SWITCHES];
	double time; /* in nanoseconds, without that of eddies beneath */
	double dropped_batches;
	double tasks; /* taken from other processes */
	double scans; /* begun with the whole join */

	/* All in tuples. */
	double removed; /* by join conditions */
	double intermediates;
	double intermediates_stored;
	double promotions;
	double demotions;

	/* In the leader, from the workers' reports. */
	int most_workers; /* in one scan */
	double workers_memory;
	double workers_disk;

	bool is_reported; /* by a worker, so the leader answers for it */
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
