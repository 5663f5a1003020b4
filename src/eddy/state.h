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
#include "source/param_scan.h"
#include "source/scan.h"

/* One of the relations that are joined. */
typedef struct AjInput
{
	int number;
	const AjPlanInput *plan;
	AjSchema *schema;
	AjInputModel *model;
	AjChild *child; /* NULL if the eddy reads the table itself */
	AjScan *scan;
	AjSelection **filters;
	AjSelection *awaited_filter;	  /* by a hold, if any */
	bool is_tested;					  /* by that filter, on some row */
	struct AjFilterSet *scan_filters; /* made on first use */
	struct AjPruner *pruner;		  /* if it has partitions */
	AjMatcher *matcher;				  /* unless its role is inner */
	struct AjDistinct *distinct;	  /* if its role is that */
	struct AjSpill *spill;			  /* once its rows are on disk */
	bool is_shuffled; /* its SteM's rows may not be in the table's order */
	bool may_spill;	  /* a review has had its chance to avoid that */

	/* The scan's rows, apart from those that drove straight from it. */
	AjStem *stem;
	uint32 next_row;	/* to drive; all before it are retired */
	uint32 marked_rows; /* how many of those are marked dead */
	uint32 next_try;	/* its size when it is next to be probed unfinished */

	int turn_size; /* as a stream: rows to read next; 0 once it is the last */

	/* Lookups. */
	Relation *indexes;		 /* by lookup; NULL under plain EXPLAIN */
	AjExpr ***lookup_values; /* by lookup and qual */
	struct AjFilterSet *lookup_filters;
	List *caches;			 /* of AjCache */
	List *condition_indexes; /* of AjConditionIndex, for its SteM */
	AjParamScan *param_scans;
	struct AjIndexLoop *index_loop;
	AjRetired retired;
	struct AjRetiredValues *retired_values; /* for want of TIDs */
	double keys_fetched; /* since the SteM was last cleared */

	/* What the tuples in flight refer to. */
	AjStem *probed;		/* its own, a cache or a walk's */
	AjHashIndex *index; /* whose groups they have, if it is pending */

	/* What a rescan needs to know. */
	bool has_retired;  /* or has rows that are other processes' */
	AjSet shaped_by;   /* itself, and those whose key filters it has passed */
	Bitmapset *params; /* that its filters and keys read */
	bool has_subplans;

	AjInputCounts counts;
	bool is_recounted; /* another process counts its filtered rows */
	AjTrail *filter_orders;
} AjInput;

/* The driving batch. */
typedef struct AjDrive
{
	bool active;	 /* it has begun, and is not retired */
	bool from_store; /* and not straight from the scan */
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
	AjPlan *plan; /* changes only as restrictions.c changes it */
	EState *estate;
	SubTransactionId subtransaction; /* in which the query began */
	CommandId command;				 /* likewise */
	AjBudget budget;
	AjPolicy policy;
	AjEvaluator *evaluator;
	AjProber prober;
	int batch_size;

	AjInput *inputs;
	AjSelection **conditions;
	List *gates; /* conditions that read no input */

	/* By key: the input whose SteM filters it, or AJ_NONE. */
	int *filter_sources;
	AjStore **complete; /* by input, once its scan has ended */

	/*
	 * STAIRs stand at the ends of a tree, or else hold chains by their first
	 * inputs.
	 */
	AjStair *stairs;
	bool on_tree; /* it runs symmetric hash joins */
	AjTree tree;
	AjSet chained; /* the inputs in all chains */
	bool migrated; /* so tuples may overlap */
	struct AjMover *mover;

	/* See spill/spill.h, and symmetric/streams.c for streams that outgrow memory. */
	double initial_memory; /* before any row was read */
	struct AjSpiller *spiller;
	bool draining;	/* the tuples in flight were deferred */
	bool uses_tree; /* by its setting, even if it has left the tree */
	bool stairs_full;
	AjSet former_streams;

	MemoryContext routes; /* holds the stops */
	struct aj_route_states_hash *route_states;

	AjPhase phase;
	AjDrive drive;
	struct AjFrame **frames;
	int depth;			/* frames in use */
	int expansion_size; /* of the next batch of matches */
	AjRows **rows;		/* by input, for all frames */

	/* Results.  Column i is for place output_places[i] in the scan list. */
	AjStore output;
	AjLayout output_layout;
	int *output_places;
	AjSet output_inputs;	  /* that the output or the aggregate reads */
	AjAggregator *aggregator; /* that makes the output, if any */
	bool keeps_groups;		  /* though partial: others' are added to them */
	List *folds;			  /* of AjFold */
	bool output_in_order;	  /* that of the first input's scan */

	/* For rescans: whose parameters changed at the last one, and who drove. */
	bool rescanned;
	AjSet changed;
	AjSet consumed; /* inputs with rows that never reached their SteM */

	/* See crew/crew.h. */
	struct AjParallel *parallel; /* NULL unless the node is parallel */
	double next_poll;			 /* on the clock */

	/* Work space, of the batch size.  Nothing in it lasts beyond one step. */
	AjBatch reading; /* rows on their way into a SteM */
	uint32 *positions;
	uint32 *missing;
	uint32 *tuples;

	AjHistory history;
} AjEddy;

/* Ends a piece of work, and returns its cost; see policy/clock.h. */
static inline double
aj_eddy_lap(AjEddy *eddy, double nominal)
{
	return aj_clock_lap(&eddy->policy.model.clock, nominal);
}

/* The same for work that does not count as the driving batch's own. */
static inline void
aj_eddy_lap_preparing(AjEddy *eddy, double nominal)
{
	eddy->drive.preparation += aj_eddy_lap(eddy, nominal);
}

static inline double
aj_eddy_now(const AjEddy *eddy)
{
	return eddy->policy.model.clock.total;
}

/* The size of the batch to follow one of that size and cost. */
static inline int
aj_eddy_next_size(AjEddy *eddy, int size, double cost)
{
	if (eddy->plan->is_paced)
		return 1;
	size = eddy->policy.routing.next_size(&eddy->policy, size, cost);
	return Max(Min(size, eddy->batch_size), 1);
}

static inline AjInput *
aj_eddy_driver(const AjEddy *eddy)
{
	return &eddy->inputs[eddy->policy.model.driver];
}

/* Is it running in the symmetric way? */
static inline bool
aj_has_streams(const AjEddy *eddy)
{
	return !aj_set_is_empty(eddy->policy.model.streams);
}

static inline bool
aj_is_stream(const AjEddy *eddy, const AjInput *input)
{
	return aj_set_has(eddy->policy.model.streams, input->number);
}

/* Has its SteM any rows that are not retired? */
static inline bool
aj_has_rows_to_drive(const AjInput *input)
{
	return input->next_row < input->stem->store.nrows;
}

/* Some keys of the rows that a batch has of the input.  The caller frees the parts. */
static inline AjKeys
aj_input_keys(const AjEddy *eddy, const AjInput *input, AjSet keys,
			  const AjBatch *batch)
{
	return aj_schema_keys(input->schema, keys, batch->rows[input->number],
						  batch->ids[input->number], batch->size,
						  eddy->prober.scratch);
}

/* Makes the input's row numbers, in all tuples in flight, refer to this SteM. */
static inline void
aj_input_refer_to(AjEddy *eddy, AjInput *input, AjStem *stem)
{
	input->probed = stem;
	eddy->rows[input->number] = &stem->store.rows;
}

#endif
