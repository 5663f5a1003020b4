/*-------------------------------------------------------------------------
 *
 * eddy.h
 *	  An eddy: the state of one running join.
 *
 * One input drives.  Its rows pass its filters and then, a batch at a time and
 * depth first, probe complete views of the other inputs: a finished SteM, or
 * B-tree lookups with a SteM as their cache.
 *
 * A driving row is retired when its batch ends, and no probe returns a retired
 * row.  What is left to do is therefore always the join of the rows that are
 * not retired, and any input can take over as the driver between two batches.
 * A batch can also be dropped, for as long as none of its output has left.
 *
 * That is the driven way.  In the symmetric way several inputs, the streams,
 * take turns to drive; see symmetric.c.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_EDDY_H
#define AJ_EDDY_EDDY_H

#include "aggregate/aggregator.h"
#include "eddy/history.h"
#include "operator/intersect.h"
#include "operator/match.h"
#include "operator/probe.h"
#include "expr/selection.h"
#include "operator/stair.h"
#include "operator/stem.h"
#include "policy/tree.h"
#include "source/btree.h"
#include "source/loop.h"
#include "source/scan.h"

typedef struct AjSieve AjSieve;

typedef struct AjInput
{
	int number;
	const AjPlanInput *plan;
	AjSchema *schema;
	AjInputModel *model;
	AjChild *child;
	AjScan *scan;
	AjSelection **filters;
	AjSieve *scan_sieve;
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
	AjSieve *lookup_sieve;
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

/* A SteM with all the rows that a B-tree has for each key fetched from it. */
typedef struct AjCache
{
	int lookup;
	AjSet keys;
	Oid *types; /* of the values that probe it */
	AjBtree *btree;
	AjStem *stem;
	AjKeyTable fetched;
	AjKeyTable seen; /* for a distinct input: all keys of the rows */
	AjKeys probing;	 /* the parts of a probe that the B-tree knows */
} AjCache;

/* What follows from one choice at a stop; filled in when it is first taken. */
typedef struct AjStep
{
	struct AjStop *next;
	AjProbe *probe; /* for a lookup */
	AjCache *cache;
	struct AjStep *walked;		/* the expansion, if the lookup is a walk */
	struct AjStep *searched;	/* the same expansion through a finder */
	struct AjStep *intersected; /* and together with rivals */
	AjStair *stair;				/* to probe */
	int end;			 /* of the tree, to be stored at first, or AJ_NONE */
	AjSet added;		 /* the inputs that an expansion brings */
	AjSet carried;		 /* for an expansion: the inputs still of use */
	AjSieve *conditions; /* that become ready */
	bool drops_old;		 /* the tuples now have all former streams */
	struct AjFolding *folding; /* instead of an expansion */
} AjStep;

/* A done set, with its ready set and the routes that lead on from it. */
typedef struct AjStop
{
	AjFork fork;
	AjStep *steps; /* one for each choice */

	/* Among joins only. */
	AjSet pending;	/* inputs that are looked up but not expanded */
	bool migrating; /* its tuples go back into a STAIR, and no further */

	/* Under an aggregate; see fold.c. */
	struct AjFold
		*scope; /* the branch that its tuples are to join, or NULL for all */
	List *factors;
	AjSet folded; /* their inputs */
} AjStop;

/* A batch on its way through the shelves of a STAIR. */
typedef struct AjCrossing
{
	AjStair *stair;
	const AjStop *from;
	AjProbeModel *model; /* to tell of the matches, if any */
	int next_shelf;
	const AjStep *step; /* for the current shelf */
	AjShelfCursor cursor;
} AjCrossing;

/* A batch in flight.  For a pending input, its ids are groups and not rows. */
typedef struct AjFrame
{
	AjBatch batch;
	AjStop *stop;
	int choice; /* under way, or AJ_NONE */
	int forced; /* the input to be joined next whatever the policy, or AJ_NONE */
	const struct AjFolding *folding; /* that waits for the frames above */

	/* See rivals.c. */
	int settled; /* the input whose lists are the shortest, or AJ_NONE */
	bool dividing;
	AjSet divided; /* the choices that have yet to get their tuples */
	uint32 *picks; /* each tuple's choice */
	const AjStep *intersection; /* instead */
	AjOperandList *operands;

	AjExpansion expansion;
	AjFinder *finder;	/* that searches the lists, if any */
	double list_length; /* on average */
	bool walking;		/* the expansion has no lists, and asks an index */
	bool has_match;		/* the tuple that it has reached */
	AjCrossing crossing;
	double matches; /* of the crossing so far */
	double cost;
	AjSet outdated; /* pending inputs that a later frame has looked up again */

	AjTrail *trail;
	double weight; /* driving rows that the batch still stands for */
	int station;   /* that its tuples last left; see AjFlows */
} AjFrame;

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

	/* See spill.h, and symmetric.c for what happens when streams outgrow memory. */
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
	AjFrame **frames;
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

	/* See crew.h. */
	struct AjCrew *crew; /* NULL unless the node is parallel */
	double next_poll;

	/* Work space. */
	AjBatch reading; /* rows on their way into a SteM */
	uint32 *positions;
	uint32 *missing;
	uint32 *tuples;

	AjHistory history;
} AjEddy;

/* setup.c */
extern AjEddy *aj_eddy_create(CustomScanState *node, const AjPlan *plan,
							  int eflags);
extern void aj_eddy_end(AjEddy *eddy);

/* restart.c */
extern void aj_eddy_rescan(AjEddy *eddy, Bitmapset *changed_params);
extern void aj_eddy_restart(AjEddy *eddy, AjSet kept);

/* eddy.c */
extern bool aj_eddy_route(AjEddy *eddy);

/* run.c */
extern void aj_eddy_start(AjEddy *eddy);
extern bool aj_eddy_run(AjEddy *eddy);
extern bytea *aj_eddy_run_partial(AjEddy *eddy);
extern bool aj_eddy_run_alone(AjEddy *eddy, double launch_time);

/* steps.c */
extern AjFrame *aj_frame_next(AjEddy *eddy);
extern void aj_frame_pop(AjEddy *eddy);
extern void aj_frame_step(AjEddy *eddy, AjFrame *frame);

extern void aj_frame_arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step,
							int input);

extern void aj_frame_begin_expansion(AjEddy *eddy, AjFrame *frame,
									 bool may_wait);

/* rivals.c */
extern bool aj_rivals_divide(AjEddy *eddy, AjFrame *frame, double matches);
extern void aj_rivals_next(AjEddy *eddy, AjFrame *frame);

/* intersection.c */
extern bool aj_intersection_is_due(AjEddy *eddy, const AjFrame *frame,
								   AjSet rivals, double matches);
extern bool aj_intersection_prepare(AjEddy *eddy, AjFrame *frame,
									AjSet choices);
extern bool aj_intersection_begin(AjEddy *eddy, AjFrame *frame, AjSet choices);
extern int aj_intersection_next(AjEddy *eddy, AjFrame *frame, AjBatch *results,
								uint32 *tuples);

/* narrow.c */
extern AjFinder *aj_narrow(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe,
						   double matches);

/* find.c */
extern void aj_frame_look_up(AjEddy *eddy, AjFrame *frame,
							 const AjChoice *choice, AjStep *step);

extern void aj_frame_look_up_loaded(AjEddy *eddy, AjFrame *frame,
									AjInput *input);

/* walk.c */
extern bool aj_walk_begin(AjEddy *eddy, AjInput *input, AjStep *step,
						  AjProbeModel *model, const AjBatch *batch);
extern const AjStep *aj_walk_next(AjEddy *eddy, AjInput *input, AjFrame *frame,
								  AjCandidates *results);

/* retire.c */
extern void aj_retire_rows(AjEddy *eddy, AjInput *input, const AjBatch *batch);
extern void aj_retire_outside(AjInput *input, uint64 last_tid, uint64 end_page);
extern void aj_retire_out_of_order(AjInput *input);
extern void aj_retire_end_lookups(AjInput *input);
extern void aj_retire_forget(AjInput *input);
extern void aj_drop_retired(AjEddy *eddy, AjInput *input, AjBatch *batch,
							const uint32 *askers);

extern void aj_retire_begin_fetch(AjInput *input);

/* distinct.c */
extern void aj_distinct_init(AjEddy *eddy, AjInput *input);
extern void aj_distinct_filter(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern bool aj_distinct_is_rereading(const AjInput *input);
extern void aj_distinct_forget(AjInput *input);
extern void aj_distinct_close(AjEddy *eddy, AjInput *input);
extern void aj_drop_duplicates(AjEddy *eddy, AjInput *input, AjKeyTable *seen,
							   AjBatch *batch);

/* driver.c */
extern bool aj_drive_begin(AjEddy *eddy, AjBatch *batch);
extern void aj_drive_finish(AjEddy *eddy, AjBatch *batch);
extern bool aj_drive_holds_output(const AjEddy *eddy);
extern bool aj_drive_can_drop(const AjEddy *eddy);
extern void aj_drive_drop(AjEddy *eddy, AjBatch *batch);
extern void aj_drive_cut(AjEddy *eddy);
extern void aj_drive_forget_retired(AjEddy *eddy);
extern void aj_drive_switch(AjEddy *eddy, int driver);

/* symmetric.c */
extern AjSet aj_streams_open(const AjEddy *eddy);
extern bool aj_streams_take_turn(AjEddy *eddy);
extern void aj_streams_check_memory(AjEddy *eddy);
extern void aj_streams_drop_old(AjEddy *eddy, AjBatch *batch);
extern void aj_streams_resume(AjEddy *eddy);

/* stairs.c */
extern void aj_stairs_init(AjEddy *eddy);
extern void aj_stairs_clear(AjEddy *eddy);
extern void aj_stairs_start(AjEddy *eddy);
extern bool aj_stairs_will_be_probed(const AjEddy *eddy, int end);
extern bool aj_stairs_overflow(AjEddy *eddy);
extern void aj_stairs_store(AjEddy *eddy, int end, const AjBatch *batch,
							AjSet inputs, int newcomer);
extern void aj_chain_restore_rows(AjEddy *eddy, const AjStair *chain);
extern void aj_crossing_begin(AjEddy *eddy, AjCrossing *crossing,
							  AjStair *stair, const AjStop *from,
							  AjProbeModel *model);
extern const AjStep *aj_crossing_next(AjEddy *eddy, AjCrossing *crossing,
									  const AjBatch *from, int limit,
									  AjBatch *to);

/* migrate.c */
extern void aj_migrate(AjEddy *eddy);
extern void aj_demote_all(AjEddy *eddy);
extern void aj_migrate_release(AjEddy *eddy, int driver);

/* build.c */
extern void aj_input_scan(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern void aj_input_read(AjEddy *eddy, AjInput *input, AjBatch *batch,
						  int wanted, bool to_store);
extern void aj_input_store(AjEddy *eddy, AjInput *input, AjBatch *batch);
extern void aj_input_build(AjEddy *eddy, AjInput *input);
extern void aj_input_publish(AjEddy *eddy, AjInput *input);

/* lookup.c */
extern AjStem *aj_lookup_fetch(AjEddy *eddy, AjInput *input, AjStep *step,
							   AjProbeModel *model, const AjKeys *keys);
extern AjCache *aj_lookup_cache(AjEddy *eddy, AjInput *input, AjStep *step,
								const AjProbeModel *model);
extern const AjKeys *aj_cache_keys(AjCache *cache, const AjProbe *probe,
								   const AjKeys *keys);
extern double aj_lookup_row_cost(const AjWindow *window);
extern void aj_lookup_forget(AjInput *input);
extern void aj_lookup_revive(AjInput *input);
extern void aj_lookup_close(AjInput *input);

/* sieve.c */
extern AjSieve *aj_sieve_for_input(AjEddy *eddy, AjInput *input,
								   bool with_filters);
extern AjSieve *aj_sieve_for_conditions(AjEddy *eddy, AjSet conditions);
extern AjInput *aj_key_filter_source(AjEddy *eddy, const AjInput *input,
									 int key, bool to_store);
extern int aj_sieve_run(AjEddy *eddy, AjSieve *sieve, AjBatch *batch,
						bool to_store);

/* prune.c */
extern void aj_prune(AjEddy *eddy, AjInput *input, bool to_store);
extern void aj_prune_forget(AjInput *input);

/* stops.c */
extern AjStop *aj_stop_find(AjEddy *eddy, const void *owner, AjSet done,
							AjSet pending, bool *is_new);
extern void aj_stop_allocate(AjEddy *eddy, AjStop *stop, int nchoices);
extern void aj_stops_forget(AjEddy *eddy);
extern void aj_stops_trim(AjEddy *eddy);

/* routes.c */
extern AjStop *aj_route_start(AjEddy *eddy);
extern AjStop *aj_route_resume(AjEddy *eddy, AjSet done);
extern AjStop *aj_route_folded(AjEddy *eddy, const AjStop *stop,
							   struct AjFold *fold);
extern AjStop *aj_route_inside(AjEddy *eddy, const AjStop *stop,
							   struct AjFold *fold);
extern AjSet aj_route_remaining(const AjEddy *eddy, const AjStop *stop);
extern AjSet aj_route_carried(const AjEddy *eddy, const struct AjFold *scope,
							  AjSet done);
extern AjStop *aj_route_without(AjEddy *eddy, const AjStop *stop, AjSet inputs);
extern AjStep *aj_route_step(AjEddy *eddy, AjStop *stop, int number);
extern AjStop *aj_route_migrating(AjEddy *eddy, AjSet inputs);
extern AjStep *aj_route_shelf_step(AjEddy *eddy, const AjStop *from,
								   AjSet shelf);
extern AjStep *aj_route_walk(AjEddy *eddy, AjStep *lookup,
							 const AjProbeModel *probe);
extern AjStep *aj_route_search_step(AjEddy *eddy, AjStop *stop, int number,
									AjNarrowing narrowing);
extern AjStep *aj_route_intersection(AjEddy *eddy, AjStop *stop, int number,
									 AjSet inputs);
extern int aj_route_choice_for(const AjStop *stop, int input);

/* Takes the frame's choice back, in favour of the one for an input. */
static inline void
aj_frame_redirect(AjFrame *frame, int input)
{
	frame->choice = AJ_NONE;
	frame->forced = input;
}

/* Notes that this many of the frame's tuples have come to a station. */
static inline void
aj_frame_visit(AjEddy *eddy, AjFrame *frame, int station, int tuples)
{
	if (eddy->history.flows)
		*aj_flow(eddy->history.flows, frame->station, station) += tuples;
	frame->station = station;
}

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
