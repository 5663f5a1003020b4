/*-------------------------------------------------------------------------
 *
 * model.h
 *	  What an eddy has learnt about its inputs and joins.
 *
 * The eddy writes down what it observes; the estimates here blend that with the
 * planner's figures, which count for less and less.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_POLICY_MODEL_H
#define AJ_POLICY_MODEL_H

#include "policy/clock.h"
#include "policy/facts.h"
#include "store/budget.h"

/* The tuples into and out of an operator, and their cost.  Older ones count for less. */
typedef struct AjRate
{
	double in;
	double out;
	double cost;
} AjRate;

/*
 * A rate remembers about this many tuples.  A filter is cheap to misjudge and should
 * follow drift, while joins meet longer runs of similar keys.
 */
#define AJ_FILTER_MEMORY 2048.0
#define AJ_JOIN_MEMORY 32768.0

/* The planner's fan-out, and its costs of a probe, weigh as much as this many tuples. */
#define AJ_PRIOR_TUPLES 4.0

/* A key with this many rows gets an index loop, if not all of them may be wanted. */
#define AJ_LONG_KEY_ROWS 64

/*
 * What is known about probing one input by one set of keys.  For a dependent input,
 * "matches" are whatever its join returns.
 *
 * probes.c makes it on first use, and it lives as long as the eddy.  The executor relies
 * on "input", "keys", "lookup" and "param_scan", so they are const.  The rest are
 * statistics, which both the executor and the policy write, and on which no result
 * depends; see eddy/core/verdicts.h.
 */
typedef struct AjProbeModel
{
	const int input;
	const AjSet keys;

	/* The probe can use this B-tree or this parameterised scan.  One or both are AJ_NONE. */
	const int lookup;
	const int param_scan;

	/* The planner expects this share of the input's rows to match a tuple. */
	double selectivity;

	/* A unique index, or the input's distinct role, allows only one row for each key. */
	bool unique;

	/* This counts tuples in and matches out, and was last added to at this time. */
	AjRate matches;
	double observed_at;

	/* So many tuples have probed under the present driver. */
	double tuples;

	/* The input's complete SteM has a hash index on these keys. */
	bool hashed;

	/* Hashing has been chosen, and goes on while it is to cost less than this; or it is 0. */
	double hashing_stake;

	/* No two rows in that index share a key. */
	bool distinct;

	/* The match lists have been given a condition index, or have been intersected. */
	bool has_condition_index;
	bool intersected;

	/* Intersections are to take the place of this probe. */
	bool dispensable;

	/* So many rows of its match lists have been enumerated in all. */
	double enumerated;

	/* While the input is a stream, these count the pairs tried and those that matched. */
	double pairs;
	double matched_pairs;

	/* For a dependent input, this counts tuples in and the cost of testing their lists. */
	AjRate matching;

	/* Lookups ask for one tuple's rows at a time, and have no cache. */
	bool uses_index_loop;

	/* The B-tree may be asked for so many different keys. */
	double lookup_keys;

	/* Looking one key up is expected to cost this much. */
	double key_cost;

	/* This counts tuples in, keys fetched out, and the nominal cost of fetching them. */
	AjRate fetches;
	AjPace pace;

	/* A lookup has been done, so the cost of opening the index has been paid. */
	bool opened;

	/* aj_model_fanout() keeps its result here until "refreshes" in the model moves on. */
	uint64 refreshed;
	double fanout;
} AjProbeModel;

/*
 * What is known about one input's size, and about the cost of reading it.  The executor
 * records what it sees, and sizes.c derives the estimates.  It lives as long as the eddy,
 * but the counts start again whenever the input's scan does.
 */
typedef struct AjInputModel
{
	const AjPlanInput *plan;

	/* The list has an AjProbeModel for each way of probing that has been asked for. */
	List *probes;

	/* These are the numbers of the conditions that read this input. */
	List *conditions;

	/* Testing one row against a dependent input's match conditions costs this much. */
	double match_cost;

	/* A scan pays this for each page, and a lookup this for each that it turns to. */
	double page_cost;
	double miss_cost;

	/* The scan has ended. */
	bool exhausted;

	/* If the eddy reads heap pages, there are so many, and it has read so many. */
	double pages;
	double pages_read;

	/* If it reads a child, that is expected to return so many rows. */
	double expected;

	/* The scan is expected to cost this much before its first row. */
	double startup_cost;

	/* The scan has read so many rows, and so many have passed the eddy's filters. */
	double read;
	double kept;

	/* This counts pages in, or a child's rows, and their cost. */
	AjRate scan;

	/* This counts the latest rows read in, and those kept out. */
	AjRate recent;

	/* The input's turns as a stream have cost this much. */
	double reading_cost;

	/* The scan has cost this much so far, with its start-up. */
	double sunk_cost;

	/* A row that was kept is in the driving batch alone, or in the SteM, or retired. */
	double unstored;
	double stored;
	double retired;

	/* No other input is to be built first for the sake of filtering this one. */
	bool is_reduced;

	/* The rows are on disk, in partitions by these keys. */
	bool spilled;
	AjSet spill_keys;

	/* Lookups have cost this much since the scan last ended or started again. */
	double lookup_cost;

	/* So many tuples have been served by lookups under the present driver. */
	double arrivals;

	/* So many rescans in a row have not changed the input's parameters. */
	double reuses;

	/*
	 * The rest are estimates as of the last refresh.  The scan will keep "unread" more
	 * rows, and "rows" counts all that have not retired, read or not.
	 */
	double unread;
	double rows;

	/* As the driver it would send this many, since a top-N drops the others first. */
	double to_drive;

	/* Finishing the scan will cost this much. */
	double scan_cost;

	/* Finishing the SteM will cost this much, with the scan, and take so many more bytes. */
	double build_cost;
	double build_bytes;

	/* The executor has found no room for the next slice, and will spill if that is asked for again. */
	bool lacks_room;
} AjInputModel;

/*
 * All that an eddy has learnt.  It is part of the policy, and lives as long as the eddy.
 *
 * The executor relies on "plan", "facts" and "budget", so both those pointers and what
 * they point at are const.  The rest are statistics, which both the executor and the
 * policy write, and on which no result depends; see eddy/core/verdicts.h.
 */
typedef struct AjModel
{
	const AjPlan *const plan;
	const AjFacts *const facts;
	const AjBudget *const budget;

	AjClock clock;
	AjInputModel *inputs;

	/* There is a rate for each of the plan's conditions, which the executor first guesses. */
	AjRate *conditions;

	/* These are the paces of reading heap pages, storing rows, and B-tree lookups. */
	AjPace scanning;
	AjPace storing;
	AjPace fetching;

	/* This counts the calls of aj_model_refresh(). */
	uint64 refreshes;

	/* These inputs are left joins that no other step has any use for. */
	AjSet idle;

	/* So many rows have driven since the driver was chosen or the scan began. */
	double driven;

	/* This scan has had so many results in all, and so many before the present driver. */
	double emitted;
	double emitted_before;
} AjModel;

/* model.c */
extern void aj_model_init(AjModel *model, const AjPlan *plan,
						  const AjFacts *facts, const AjBudget *budget);
extern void aj_model_forget_driver(AjModel *model);
extern void aj_model_forget_retired(AjModel *model, int number, double stored);
extern void aj_model_forget_scan(AjModel *model, int number);
extern void aj_model_observe_probe(AjModel *model, AjProbeModel *probe,
								   double tuples, double matches);
extern void aj_model_observe_fetch(AjModel *model, AjProbeModel *probe,
								   double keys, AjClock since);
extern void aj_model_observe_skipped(AjModel *model, AjSet conditions,
									 double pairs, double matches);
extern void aj_model_observe_index_loop(AjModel *model, AjProbeModel *probe,
										double tuples, double matches,
										AjClock since);

/* probes.c */
extern AjProbeModel *aj_model_probe(AjModel *model, int input, AjSet keys);
extern AjProbeModel *aj_model_probe_from(AjModel *model, int input,
										 AjSet joined, AjSet known_keys);

/* sizes.c */
extern void aj_model_refresh_input(AjModel *model, int number);
extern void aj_model_refresh(AjModel *model);

/* fanout.c */
extern double aj_model_fanout(AjModel *model, AjProbeModel *probe);
extern double aj_model_pair_selectivity(const AjModel *model,
										const AjProbeModel *probe);

/* prices.c */
extern double aj_model_matching_cost(const AjModel *model,
									 const AjProbeModel *probe);
extern double aj_model_match_cost(const AjModel *model, int input,
								  AjIndexSpec spec);
extern double aj_model_param_scan_saving(const AjModel *model,
										 const AjProbeModel *probe);
extern double aj_model_hashing_cost(const AjModel *model,
									const AjProbeModel *probe);
extern double aj_model_spilling_cost(const AjModel *model,
									 const AjProbeModel *probe, double tuples);
extern bool aj_model_can_look_up(const AjModel *model,
								 const AjProbeModel *probe);
extern double aj_model_key_cost(const AjModel *model,
								const AjProbeModel *probe);
extern double aj_model_lookup_cost(const AjModel *model,
								   const AjProbeModel *probe, double tuples);
extern bool aj_probe_is_light(const AjModel *model, const AjProbeModel *probe);

static inline bool
aj_model_has_lookups(const AjModel *model, int input)
{
	return aj_set_has(model->facts->can_look_up, input);
}

static inline void
aj_rate_add(AjRate *rate, double in, double out, double cost, double memory)
{
	double keep = memory / (memory + in);

	rate->in = rate->in * keep + in;
	rate->out = rate->out * keep + out;
	rate->cost = rate->cost * keep + cost;
}

static inline void
aj_model_observe_pairs(AjProbeModel *probe, double pairs, double matches)
{
	probe->pairs += pairs;
	probe->matched_pairs += matches;
}

static inline double
aj_model_arrived_rows(const AjModel *model, int number)
{
	const AjInputModel *input = &model->inputs[number];

	return input->retired + input->stored + input->unstored;
}

static inline double
aj_model_all_rows(const AjModel *model, int input)
{
	return aj_model_arrived_rows(model, input) + model->inputs[input].unread;
}

/* Returns the number of rows that have a tuple's keys, by the planner's selectivity. */
static inline double
aj_probe_candidates(const AjModel *model, const AjProbeModel *probe)
{
	double rows = probe->selectivity * model->inputs[probe->input].rows;

	return probe->unique ? Min(rows, 1) : rows;
}

/* Returns a guessed rate, which weighs as much as a single tuple. */
static inline AjRate
aj_rate_guess(double out, double cost)
{
	return (AjRate){1, out, cost};
}

static inline double
aj_filtering_cost(const AjPlanInput *input)
{
	return Max(AJ_COST_KERNEL * list_length(input->filters),
			   input->filter_cost * AJ_COST_PLANNER_UNIT);
}

static inline double
aj_store_row_cost(const AjPlanInput *input)
{
	return AJ_COST_STORE_ROW + AJ_COST_STORE_BYTE * input->width;
}

static inline double
aj_probe_row_cost(const AjProbeModel *probe)
{
	return AJ_COST_HASH_ROW +
		   AJ_COST_HASH_PART * Max(aj_set_count(probe->keys) - 1, 0);
}

/*
 * May the parent stop the present driver early?  Not if its rows are out of the order
 * that is wanted, for they must all be found before they can be sorted.
 */
static inline bool
aj_model_wants_first_rows(const AjModel *model)
{
	return model->plan->first_rows &&
		   (model->plan->nsort_keys == 0 || model->facts->driver == 0);
}

static inline bool
aj_probe_is_cross_product(const AjModel *model, const AjProbeModel *probe)
{
	return aj_set_is_empty(probe->keys) && probe->param_scan == AJ_NONE &&
		   aj_set_has(model->plan->inner, probe->input);
}

/* Returns those of the plan's conditions that the probe's parameterised scan applies. */
static inline AjSet
aj_probe_enforced_conditions(const AjModel *model, const AjProbeModel *probe)
{
	return probe->param_scan != AJ_NONE &&
				   aj_set_has(model->plan->inner, probe->input) ?
			   model->plan->inputs[probe->input]
				   .param_scans[probe->param_scan]
				   .enforced :
			   AJ_EMPTY_SET;
}

/*
 * Returns the work that a LIMIT has yet to ask of the driver, as a multiple of what it
 * has done, or 0 if there is no telling.
 */
static inline double
aj_model_work_to_limit(const AjModel *model)
{
	double missing = model->plan->wanted_rows - model->emitted;
	double found = model->emitted - model->emitted_before;

	return missing > 0 && found > 0 && aj_model_wants_first_rows(model) ?
			   missing / found :
			   0;
}

#endif
