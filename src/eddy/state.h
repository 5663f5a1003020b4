/*-------------------------------------------------------------------------
 *
 * state.h
 *	  The state of one running join, which all parts of the eddy share.
 *
 * What concerns only one part is behind a pointer, and is declared with that part.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_STATE_H
#define AJ_EDDY_STATE_H

#include "aggregate/aggregator.h"
#include "eddy/history.h"
#include "expr/selection.h"
#include "operator/match.h"
#include "operator/probe.h"
#include "operator/stair.h"
#include "operator/stem.h"
#include "policy/tree.h"
#include "source/btree.h"
#include "source/loop.h"
#include "source/scan.h"

typedef struct AjInput
{
	int number;
	const AjPlanInput *plan;
	AjSchema *schema;
	AjInputModel *model;
	AjChild *child;
	AjScan *scan;
	AjSelection **filters;
	struct AjSieve *scan_sieve;
	struct AjPruner *pruner;
	AjMatcher *matcher;			 /* unless its role is inner */
	struct AjDistinct *distinct; /* if its role is that */
	struct AjSpill *spill;		 /* once its rows are on disk */
	bool is_shuffled; /* its SteM's rows may not be in the table's order */
	bool may_spill;	  /* a review has had its chance to avoid that */

	/* The scan's rows, apart from those that drove straight from it. */
	AjStem *stem;
	uint32 next_row;	/* to drive; all before it are retired */
	uint32 marked_rows; /* how many of those are marked dead */
	uint32 next_try;	/* its size when it is next to be probed unfinished */

	int turn_size; /* as a stream: rows to read next; 0 once it is the last */

	/* Lookups. */
	AjExpr ***lookup_values; /* by lookup and qual */
	struct AjSieve *lookup_sieve;
	List *caches;
	List *finders;
	AjLoop *loops;
	struct AjWalk *walk;
	AjRetired retired;
	struct AjRetiredValues *retired_values; /* for want of TIDs */
	double keys_fetched; /* since the SteM was last cleared */

	/* What the tuples in flight refer to. */
	AjStem *probed;
	AjHashIndex *index;

	/* What a rescan needs to know. */
	bool has_retired; /* or has rows that are other processes' */

	/* Itself, and the inputs whose key filters it has passed. */
	AjSet shaped_by;
	Bitmapset *params;
	bool has_subplans;

	AjInputCounts counts;
	bool
		is_recounted; /* another process counts the rows that pass its filters */
	AjTrail *filter_orders;
} AjInput;

/* The driving batch. */
typedef struct AjDrive
{
	bool active;
	bool from_store;
	int rows;
	bool released;		/* some of its output has left */
	double preparation; /* of its time, what went to builds and reviews */
	double earlier_preparation;

	int size;		  /* of the next one */
	double least_age; /* at which one may be dropped */
} AjDrive;

typedef enum AjPhase
{
	AJ_PHASE_START,
	AJ_PHASE_RUN,
	AJ_PHASE_DONE, /* with the rows that it has */
	AJ_PHASE_IDLE, /* has had none, since another process came first */
	AJ_PHASE_END
} AjPhase;

typedef struct AjEddy
{
	const AjPlan *plan;
	EState *estate;
	SubTransactionId subtransaction; /* in which the query began */
	AjBudget budget;
	AjPolicy policy;
	AjEvaluator *evaluator;
	AjProber prober;
	int batch_size;

	AjInput *inputs;
	AjSelection **conditions;
	List *gates;

	/* By key: the input whose SteM filters it, or AJ_NONE. */
	int *filter_sources;

	/*
	 * STAIRs stand at the ends of a tree, or else hold chains by their first
	 * inputs.
	 */
	AjStair *stairs;
	bool on_tree;
	AjTree tree;
	AjSet chained;
	bool migrated;		/* so tuples may overlap */
	AjStore **complete; /* by input, once its scan has ended */
	struct AjMover *mover;

	/* See spill/spill.h, and symmetric/streams.c for streams that outgrow memory. */
	double initial_memory;
	struct AjSpiller *spiller;
	bool draining;
	bool uses_tree; /* until then */
	bool stairs_full;
	AjSet former_streams;

	MemoryContext routes; /* holds the stops */
	struct aj_stops_hash *stops;

	AjPhase phase;
	AjDrive drive;
	struct AjFrame **frames;
	int depth; /* frames in use */
	int expansion_size;
	AjRows **rows; /* by input, for all frames */

	/* Results.  Column i is for place output_places[i] in the scan list. */
	AjStore output;
	AjLayout output_layout;
	int *output_places;
	AjSet output_inputs;
	AjAggregator *aggregator; /* that makes the output, if any */
	bool
		keeps_groups; /* though partial, since the others are combined with them */
	List *folds;
	bool output_in_order; /* that of the first input's scan */

	/* For rescans: whose parameters changed at the last one, and who drove. */
	bool rescanned;
	AjSet changed;
	AjSet consumed; /* inputs with rows that never reached their SteM */

	/* See crew/crew.h. */
	struct AjCrew *crew; /* NULL unless the node is parallel */
	double next_poll;

	/* Work space. */
	AjBatch reading; /* rows on their way into a SteM */
	uint32 *positions;
	uint32 *missing;
	uint32 *tuples;

	AjHistory history;
} AjEddy;

static inline double
aj_eddy_lap(AjEddy *eddy, double nominal)
{
	return aj_clock_lap(&eddy->policy.model.clock, nominal);
}

static inline double
aj_eddy_now(const AjEddy *eddy)
{
	return eddy->policy.model.clock.total;
}

static inline int
aj_eddy_next_size(AjEddy *eddy, int size, double cost)
{
	size = eddy->policy.routing.next_size(&eddy->policy, size, cost);
	return Max(Min(size, eddy->batch_size), 1);
}

static inline AjInput *
aj_eddy_driver(const AjEddy *eddy)
{
	return &eddy->inputs[eddy->policy.model.driver];
}

#endif
