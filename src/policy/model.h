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

/* Tuples into and out of an operator, and their cost; older ones count less. */
typedef struct AjRate
{
	double in;
	double out;
	double cost;
} AjRate;

/*
 * About how many tuples a rate remembers.  A filter is cheap to misjudge and
 * should follow drift; joins meet longer runs of similar keys.
 */
#define AJ_FILTER_MEMORY 2048.0
#define AJ_JOIN_MEMORY 32768.0

/* The planner's fan-out, and its costs of a probe, weigh as much as this many tuples. */
#define AJ_PRIOR_TUPLES 4.0

/* A key with this many rows is walked, if not all of them may be wanted. */
#define AJ_LONG_KEY_ROWS 64

/*
 * Probing one input by one set of keys.  For a dependent input, "matches" are
 * whatever its join returns.
 */
typedef struct AjProbeModel
{
	/* These say which probe this is, and never change. */
	const int input;
	const AjSet keys;

	/* It has the best B-tree for the keys, or a parameterised scan; the other is AJ_NONE. */
	const int lookup;
	const int param_scan;

	double selectivity; /* the planner's: the share of the rows that match */
	bool unique;
	AjRate matches;			  /* tuples in, matches out */
	double observed_at;		  /* on the clock */
	double tuples;			  /* under this driver */
	bool hashed;			  /* the input's complete SteM has this index */
	bool distinct;			  /* and no two of its rows share a key */
	bool has_condition_index; /* and it has been searched */
	bool intersected;
	bool dispensable;  /* intersections are to take its place */
	double enumerated; /* rows of match lists, in all */

	/*
	 * While the input is still arriving: the pairs tried, and those that
	 * matched.
	 */
	double pairs;
	double matched_pairs;

	/* For a dependent input: tuples in, and the cost of testing their lists. */
	AjRate matching;

	bool uses_index_loop; /* it is asked for one tuple at a time */
	double lookup_keys;	  /* how many different ones there may be */
	double key_cost;
	AjRate fetches; /* tuples in, keys fetched out, and their nominal cost */
	AjPace pace;
	bool opened;

	/* Estimates as of the last aj_model_refresh(). */
	uint64 refreshed;
	double fanout;
} AjProbeModel;

typedef struct AjInputModel
{
	const AjPlanInput *plan;
	List *probes;
	List *conditions; /* numbers of those that read this input */

	/* The scan.  Rows are "read" before the eddy's filters, "kept" after. */
	bool exhausted;
	double pages; /* for heap pages only */
	double pages_read;
	double expected; /* for a child only: the rows that it will return */
	double startup_cost;
	double read;
	double kept;
	AjRate scan;		 /* pages or a child's rows in, and cost */
	AjRate recent;		 /* rows read in, and kept out */
	double reading_cost; /* of its turns as a stream */
	double sunk_cost;	 /* of the scan so far, with its start-up */

	double unstored; /* kept rows that are in the driving batch alone */
	double stored;	 /* not retired */
	double retired;

	bool is_reduced; /* no other input is to be built for its sake */
	bool spilled;
	AjSet spill_keys;

	double lookup_cost; /* since the SteM was last cleared */
	double arrivals;	/* for lookups, under this driver */

	double reuses; /* rescans in a row that did not change its parameters */

	/* Estimates as of the last aj_model_refresh(). */
	double unread; /* that will be kept */
	double rows;   /* not retired */
	double scan_cost;
	double build_cost;
	double build_bytes;
} AjInputModel;

typedef struct AjModel
{
	/* These are the executor's, and cannot be changed through the model. */
	const AjPlan *const plan;
	const AjFacts *const facts;
	const AjBudget *const budget;

	AjClock clock;
	AjInputModel *inputs;
	AjRate *conditions;
	AjPace scanning;
	AjPace storing;
	AjPace fetching;
	uint64 refreshes;

	AjSet idle;		/* left joins that no other step has any use for */
	double driven;	/* rows, since it became the driver or the scan began */
	double emitted; /* in this scan */
	double emitted_before; /* that driver */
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

/* The rows that have a tuple's keys, by the planner's selectivity. */
static inline double
aj_probe_candidates(const AjModel *model, const AjProbeModel *probe)
{
	double rows = probe->selectivity * model->inputs[probe->input].rows;

	return probe->unique ? Min(rows, 1) : rows;
}

/* A guess, as if from a single tuple. */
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

/* Rows that are not in the order that is wanted must all be found to be sorted. */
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

/* Those of the plan's conditions that the probe's nested loop applies. */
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
 * The work that a LIMIT has yet to ask of the driver, as a multiple of what it has
 * done; or 0 if there is no telling.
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
