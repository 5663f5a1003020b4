/*-------------------------------------------------------------------------
 *
 * state.h
 *	  The state of one running join, which all layers of the eddy can read.
 *
 * What concerns only one part of the eddy is behind a pointer, and is declared with that
 * part.  State that decides which rows are returned is behind a pointer to const, so the
 * compiler lets only its owner write it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_STATE_H
#define AJ_EDDY_CORE_STATE_H

#include "eddy/core/history.h"
#include "eddy/core/sink.h"
#include "eddy/core/status.h"
#include "expr/selection.h"
#include "operator/match.h"
#include "operator/probe.h"
#include "operator/stair.h"
#include "operator/stem.h"
#include "policy/tree.h"
#include "source/btree.h"
#include "source/param_scan.h"
#include "stats/watch.h"

/*
 * One of the relations that are joined, with all the ways of getting its rows.
 *
 * The eddy has an array of these, in the order in which stock's plan joins them.  They
 * live as long as the eddy, though a rescan may empty the SteM and the caches.  Each
 * group of fields below says who writes it.
 */
typedef struct AjInput
{
	/* setup.c sets these fields, and they do not change. */
	int number;
	const AjPlanInput *plan;
	AjSchema *schema;
	AjSelection **filters;
	AjParamScan *param_scans;

	/* This is NULL if the eddy reads the table's pages itself. */
	AjChild *child;

	/* This is NULL if the input's role is plain, so that every match is a result. */
	AjMatcher *matcher;

	/* A hold on the input ends once this filter has been applied to some row. */
	AjSelection *awaited_filter;

	/* There is an open index for each lookup, except under plain EXPLAIN. */
	Relation *indexes;

	/* These are the fixed values of the index quals, by lookup and qual. */
	AjExpr ***lookup_values;

	/* The filters and keys read these parameters, or any if they have subplans. */
	Bitmapset *params;
	bool has_subplans;

	/* core/remaining.c alone writes which rows have yet to be joined. */
	const struct AjRemaining *remaining;

	/* input/ writes these fields, mostly on first use. */
	AjScan *scan;
	struct AjFilterSet *scan_filters;
	struct AjFilterSet *lookup_filters;
	struct AjPruner *pruner;
	struct AjDistinct *distinct;
	struct AjUnmatched *unmatched;

	/* The SteM has the scan's rows, apart from those that drove straight from it. */
	AjStem *stem;

	/* The list has an AjCache for each way in which a B-tree has been probed. */
	List *caches;

	/* So many keys have been looked up since the input was last scanned or hashed. */
	double keys_fetched;

	/* Filtering rows has applied the awaited filter to one of them. */
	bool is_tested;

	/* The stored rows depend on these inputs: this one, and those that filtered it. */
	AjSet shaped_by;

	/* flow/spill.c sets this once the input's rows are on disk. */
	struct AjSpill *spill;

	/* flow/streams.c reads so many rows in the next turn; it is 0 for the last stream. */
	int turn_size;

	/* step/ writes these fields. */
	List *condition_indexes;
	struct AjIndexLoop *index_loop;

	/* Tuples in flight have rows of this SteM: the input's own, a cache or a loop's. */
	AjStem *probed;

	/* While the input is pending, they have groups of this index instead. */
	AjHashIndex *index;

	/* An unfinished SteM is probed again only once it has more rows than this. */
	uint32 next_try;

	/* Whoever does the work counts it here, for EXPLAIN and for the policy. */
	AjInputCounts counts;
	AjTrail *filter_orders;
	AjInputModel *model;

	/* Another process counts the rows that pass the filters, so this one must not. */
	bool is_recounted;
} AjInput;

/*
 * The driving batch: the rows of the driver from which all tuples in flight descend.
 *
 * It is active from the moment that its rows are read until they retire or are put back.
 * flow/driving_batch.c writes it, and other files only add to its preparation.
 */
typedef struct AjDrive
{
	bool active;
	int rows;

	/* The rows came from the driver's SteM, and not straight from its scan. */
	bool from_store;

	/* The sink cannot take some of its results back, so it cannot be dropped. */
	bool released;

	/* So much time went to builds and reviews, in this batch and in all before. */
	double preparation;
	double earlier_preparation;

	/* The next batch is to have this many rows. */
	int size;

	/* A batch may be dropped only after it has run this long. */
	double least_age;
} AjDrive;

/*
 * The eddy's STAIRs, which flow/stairs.c and flow/migrate.c write.  A rescan empties them.
 *
 * On a tree, STAIR i stands at end i.  In the driven way, STAIR i may hold a chain of
 * inputs that begins with input i.
 */
typedef struct AjStairs
{
	AjStair *all;

	/* This is NULL until the eddy first runs on a tree. */
	AjTree *tree;

	/* These inputs are in some chain. */
	AjSet chained;

	/* Tuples have been moved, so two of them may overlap. */
	bool migrated;
	struct AjMover *mover;
} AjStairs;

/* An eddy takes at most so many key filters from the eddy above it. */
#define AJ_MOST_RESTRICTIONS 3

/* One of those.  Tuples are of no use if it rejects their value of this column. */
typedef struct AjRestriction
{
	const AjKeyFilter *filter;
	AjColumnRef column;
} AjRestriction;

/*
 * One running join.
 *
 * A node creates it when the executor starts, in the memory context of its budget, and it
 * lives as long as the query.  Each group of fields below says who writes it.
 */
typedef struct AjEddy
{
	/* setup.c sets these fields, and they do not change. */
	EState *estate;
	AjEvaluator *evaluator;
	AjProber prober;
	AjInput *inputs;
	AjSelection **conditions;
	AjSink *sink;
	int batch_size;

	/* This is the run's own copy of the plan.  Only restrictions.c changes it. */
	AjPlan *plan;

	/* These conditions read no input, so they are tested once for each scan. */
	List *gates;

	/* The query began in this subtransaction and command. */
	SubTransactionId subtransaction;
	CommandId command;

	/* The eddy used so many bytes before it had read any row. */
	double initial_memory;

	/* core/status.c alone writes the phase, the mode and the driver. */
	const AjStatus *status;

	/* core/frame.c keeps the stack of batches in flight, of which "depth" are in use. */
	struct AjFrame **frames;
	int depth;

	/* core/route_cache.c keeps the route states in this context and this table. */
	MemoryContext routes;
	struct aj_route_states_hash *route_states;

	/* core/branches.c keeps an AjFold for each branch that has been folded. */
	List *folds;

	/* core/verdicts.c has a bit here for each kind of verdict that it has overruled. */
	uint32 overruled;

	/* input/build.c notes, by key, the input whose SteM filters it, or AJ_NONE. */
	int *filter_sources;

	/* It also notes each input's rows here, once they are all in its SteM. */
	AjStore **complete;

	/* input/partition.c creates this with the first temporary file. */
	struct AjSpiller *spiller;

	/* flow/ writes these. */
	AjDrive drive;
	AjStairs stairs;

	/* flow/last_pass.c creates and writes this.  It is NULL unless the join is a full one. */
	struct AjLastPass *last_pass;

	/* flow/start.c notes that there was a rescan, and whose parameters it changed. */
	bool rescanned;
	AjSet changed;

	/* Some rows of these inputs are in no SteM; see aj_input_note_consumed(). */
	AjSet consumed;

	/* The next batch of matches is to be this large.  step/expand.c doubles it as it goes. */
	int expansion_size;

	/* parallel/ writes these.  Both pointers are NULL unless the node is parallel. */
	struct AjParallel *parallel;
	const struct AjParallelHooks *hooks;

	/* At this time on the clock, the loop next looks to the other processes. */
	double next_poll;

	/* restrict.c notes these for one call from the node, and whether this scan has had any. */
	int nrestrictions;
	AjRestriction restrictions[AJ_MOST_RESTRICTIONS];
	bool was_restricted;

	/* The node sets this.  It is NULL unless the server keeps statistics of this run. */
	AjWatch *watch;

	/*
	 * run.c notes when the node's present call began, or 0 between calls, and how much time
	 * the process had charged to its eddies by then.
	 */
	int64 call_began;
	int64 charged_before_call;

	/* Any layer may measure memory, count its work, and tell the policy what it saw. */
	AjBudget budget;
	AjHistory history;
	AjPolicy policy;

	/* By input, this says what the row numbers of all tuples in flight refer to. */
	AjRows **rows;

	/* These are work space of the batch size.  Nothing in them outlasts one step. */
	AjBatch reading;
	uint32 *positions;
	uint32 *missing;
	uint32 *tuples;
} AjEddy;

/* Returns the nominal cost of applying a filter or a condition to one row. */
static inline double
aj_selection_cost(const AjSelection *selection)
{
	return aj_predicate_cost(aj_selection_operators(selection),
							 aj_selection_has_kernel(selection));
}

/* Ends a piece of work, and returns its cost; see policy/clock.h. */
static inline double
aj_eddy_lap(AjEddy *eddy, double nominal)
{
	return aj_clock_lap(&eddy->policy.model.clock, nominal);
}

/* Notes time that is not to count as the driving batch's own, such as that of a build. */
static inline void
aj_eddy_count_preparation(AjEddy *eddy, double time)
{
	eddy->drive.preparation += time;
}

/* Ends a piece of work that is not to count as the driving batch's own. */
static inline void
aj_eddy_lap_preparing(AjEddy *eddy, double nominal)
{
	aj_eddy_count_preparation(eddy, aj_eddy_lap(eddy, nominal));
}

static inline double
aj_eddy_now(const AjEddy *eddy)
{
	return eddy->policy.model.clock.total;
}

static inline AjInput *
aj_eddy_driver(const AjEddy *eddy)
{
	return &eddy->inputs[eddy->status->facts.driver];
}

/* May the eddy use this feature in its present mode? */
static inline bool
aj_eddy_allows(const AjEddy *eddy, AjFeature feature)
{
	return (eddy->status->features >> feature) & 1;
}

/* Is the eddy running in the symmetric way? */
static inline bool
aj_has_streams(const AjEddy *eddy)
{
	return aj_mode_has_streams(eddy->status->mode);
}

/* Is it running symmetric hash joins, with STAIRs on a spanning tree? */
static inline bool
aj_is_on_tree(const AjEddy *eddy)
{
	return eddy->status->mode == AJ_MODE_TREE ||
		   eddy->status->mode == AJ_MODE_TREE_FULL;
}

/* Are the tuples in flight deferred ones, which have come back from disk? */
static inline bool
aj_is_draining(const AjEddy *eddy)
{
	return eddy->status->spilling == AJ_SPILLING_DRAINING;
}

static inline bool
aj_is_stream(const AjEddy *eddy, const AjInput *input)
{
	return aj_set_has(eddy->status->facts.streams, input->number);
}

/* Returns the streams that have not ended. */
static inline AjSet
aj_streams_open(const AjEddy *eddy)
{
	AjSet open = AJ_EMPTY_SET;

	aj_set_foreach(input, eddy->status->facts.streams)
	{
		if (!eddy->inputs[input].scan->exhausted)
			aj_set_add(&open, input);
	}
	return open;
}

/* Notes that rows have been read which the SteM will lack, so a rescan cannot keep it. */
static inline void
aj_input_note_consumed(AjEddy *eddy, const AjInput *input)
{
	aj_set_add(&eddy->consumed, input->number);
}

/* Returns some keys of the rows that a batch has of the input.  The caller frees the parts. */
static inline AjKeys
aj_input_keys(const AjEddy *eddy, const AjInput *input, AjSet keys,
			  const AjBatch *batch)
{
	Assert(aj_set_has(batch->live, input->number));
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
