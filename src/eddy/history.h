/*-------------------------------------------------------------------------
 *
 * history.h
 *	  What an eddy did, kept for EXPLAIN ANALYZE.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_HISTORY_H
#define AJ_EDDY_HISTORY_H

#include "nodes/pg_list.h"

/* Beyond these, routes are counted as others and switches only counted. */
#define AJ_MAX_TRAIL_NODES 4096
#define AJ_MAX_SWITCHES 20

/* A tree of the orders in which tuples met operators.  NULL records nothing. */
typedef struct AjTrail
{
	struct AjTrail *root;
	struct AjTrail *first_child;
	struct AjTrail *next_sibling;
	int step;
	double ended; /* tuples that got no further */

	/* In the root only. */
	int nnodes;
	struct AjTrail *others;
} AjTrail;

/* One order, and the tuples that took it for as long as they lasted. */
typedef struct AjTrailRoute
{
	List *steps; /* NIL for those that the tree had no room for */
	double tuples;
} AjTrailRoute;

typedef enum AjSwitchKind
{
	AJ_SWITCH_DRIVER,
	AJ_SWITCH_TO_HASH,
	AJ_SWITCH_SPILL,
	AJ_SWITCH_TO_DRIVEN,
	AJ_SWITCH_EDGE, /* became part of the tree */
	AJ_SWITCH_CHAIN /* was promoted */
} AjSwitchKind;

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
	int64 nswitches;
	AjSwitch switches[AJ_MAX_SWITCHES];
	double dropped_batches;
	double tasks; /* taken from other processes */
	double scans; /* begun with the whole join */

	/* All in tuples. */
	double removed; /* by join conditions */
	double intermediates;
	double intermediates_stored;
	double promotions;
	double demotions;
} AjHistory;

extern AjTrail *aj_trail_create(void);
extern AjTrail *aj_trail_extend(AjTrail *trail, int step);
extern List *aj_trail_routes(const AjTrail *root);

static inline AjTrail *
aj_trail_step(AjTrail *trail, int step)
{
	return trail ? aj_trail_extend(trail, step) : NULL;
}

static inline void
aj_trail_end(AjTrail *trail, double tuples)
{
	if (trail)
		trail->ended += tuples;
}

static inline void
aj_history_switch(AjHistory *history, AjSwitch event)
{
	if (history->nswitches < AJ_MAX_SWITCHES)
		history->switches[history->nswitches] = event;
	history->nswitches++;
}

#endif
