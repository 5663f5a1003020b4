/*-------------------------------------------------------------------------
 *
 * search.c
 *	  Find the join order with the least work left.
 *
 * This is a beam search over left-deep orders.  It runs in mid-query, again and again,
 * so it must be cheap more than it must be exact.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "policy/search.h"

/* The beam's width is this over the number of inputs, which is nearly exact up to six. */
#define AJ_BEAM_BUDGET 40
#define AJ_MAX_BEAM 8

/* This is the nominal cost of extending one route by one input; see clock.h. */
#define AJ_COST_SEARCH_STEP 60.0

/* An input this small is worth trying in a cross product by choice. */
#define AJ_TINY_INPUT_ROWS 64

/* This limit keeps products of wrong estimates finite and comparable. */
#define AJ_MAX_TUPLES 1e100

/*
 * The first steps of a route.  Each prefix describes its last step and points at the
 * prefix before it.  It lives only during one search or evaluation.
 */
typedef struct AjPrefix
{
	const struct AjPrefix *previous;

	/* The last step is this probe, after which a tuple has these inputs and keys. */
	AjProbeModel *probe;
	AjSet inputs;
	AjSet keys;

	/* So many tuples come to the last step, and so many go on outside all branches. */
	double arrivals;
	double tuples;

	double cost;

	/* The last step has this many results for each tuple, after its conditions. */
	double fanout;

	/* Under an aggregate it may begin this branch, which can have so many different keys. */
	AjSet branch;
	double most_askers;

	/* This step began the nearest branch around the last one. */
	const struct AjPrefix *within;

	/* Every route with this driver has this part of the cost sooner or later. */
	double fixed_cost;

	/* The beam keeps the prefixes of least rank. */
	double rank;
} AjPrefix;

static int
beam_width(int ninputs)
{
	return Max(1, Min(AJ_BEAM_BUDGET / ninputs, AJ_MAX_BEAM));
}

/* Returns about what it costs to search the routes of one driver. */
double
aj_route_search_cost(int ninputs)
{
	return AJ_COST_SEARCH_STEP * beam_width(ninputs) * ninputs * ninputs / 4;
}

void
aj_route_init(AjRoute *route, int ninputs)
{
	route->order = palloc(sizeof(int) * ninputs);
	route->probes = palloc0(sizeof(AjProbeModel *) * ninputs);
	route->tuples = palloc0(sizeof(double) * ninputs);
	for (int i = 0; i < ninputs; i++)
		route->order[i] = i;
}

static AjPrefix
begin_route(const AjSearch *search, int driver)
{
	const AjInputModel *input = &search->model->inputs[driver];
	double share = aj_search_share(search, driver);

	return (AjPrefix){
		.inputs = aj_set_of(driver),
		.keys = aj_plan_known_keys(search->model->plan, aj_set_of(driver)),
		.tuples = input->to_drive * share,
		.cost = (input->scan_cost + input->stored * AJ_COST_MATCH) * share,
	};
}

/* Returns the cost of building the probe's condition index, unless it has one already. */
static double
sorting_cost(const AjModel *model, const AjProbeModel *probe)
{
	return probe->has_condition_index ?
			   0 :
			   model->inputs[probe->input].rows * AJ_COST_SORT_ROW;
}

static void
charge_access(const AjModel *model, AjPrefix *prefix)
{
	const AjProbeModel *probe = prefix->probe;
	const AjInputModel *input = &model->inputs[probe->input];
	double spilling = aj_model_spilling_cost(model, probe, prefix->arrivals);

	/* An input that has outlived some rescans will outlive as many again. */
	double uses = spilling > 0 ? 1 : 1 + input->reuses;
	double cost = aj_model_hashing_cost(model, probe) / uses + spilling;

	if (aj_model_can_look_up(model, probe))
		cost = Min(input->plan->hold == AJ_HOLD_NONE ? cost : INFINITY,
				   aj_model_lookup_cost(model, probe, prefix->arrivals));
	else if (!aj_model_has_lookups(model, probe->input))
		prefix->fixed_cost +=
			input->build_cost / uses + aj_model_spilling_cost(model, probe, 0);
	prefix->cost +=
		cost + prefix->arrivals * (aj_probe_row_cost(probe) +
								   aj_model_matching_cost(model, probe));
}

/*
 * Returns the tuples that come to an input after a prefix, or to the output for AJ_NONE.
 * A branch that the input is not in cannot multiply them, but drops them if its steps up
 * to "last" find too few results.
 */
static double
tuples_after(const AjPrefix *prefix, int input, const AjPrefix *last)
{
	const AjPrefix *first = NULL;
	double tuples;
	double results = 1;

	if (prefix->previous == NULL)
		return prefix->tuples;

	/* Find the outermost branch that has this step's input, but not "input". */
	for (const AjPrefix *step =
			 aj_set_is_empty(prefix->branch) ? prefix->within : prefix;
		 step && (input == AJ_NONE || !aj_set_has(step->branch, input));
		 step = step->within)
		first = step;
	tuples = tuples_after(prefix->previous, input, last);
	if (first == NULL)
		return Min(Min(tuples, prefix->most_askers) * prefix->fanout,
				   AJ_MAX_TUPLES);
	if (first != prefix)
		return tuples;
	if (aj_set_equal(first->branch, aj_set_of(first->probe->input)))
		return tuples * Min(first->fanout, 1);
	for (const AjPrefix *step = last; step != first->previous;
		 step = step->previous)
		results *=
			aj_set_has(first->branch, step->probe->input) ? step->fanout : 1;
	return tuples * Min(results, 1);
}

/* Does the last step only count the rows between bounds?  If so, this charges for it. */
static bool
counts_ranges(const AjModel *model, AjPrefix *prefix)
{
	const AjProbeModel *probe = prefix->probe;
	const AjSet joined = prefix->previous->inputs;

	if (!aj_plan_counts_ranges(model->plan, joined, probe->input))
		return false;
	prefix->branch = aj_set_of(probe->input);
	prefix->cost +=
		sorting_cost(model, probe) + prefix->arrivals * AJ_COST_CONDITION_INDEX;
	return true;
}

/* Returns the tuples whose match lists the last step will enumerate. */
static double
plan_fold(AjSearch *search, AjPrefix *prefix)
{
	const AjPlan *plan = search->model->plan;
	const AjProbeModel *probe = prefix->probe;
	const AjPrefix *previous = prefix->previous;

	prefix->branch = AJ_EMPTY_SET;
	prefix->most_askers = AJ_MAX_TUPLES;
	for (prefix->within = previous;
		 prefix->within && !aj_set_has(prefix->within->branch, probe->input);)
		prefix->within = prefix->within->previous;
	search->work += AJ_COST_SEARCH_STEP * aj_set_count(previous->inputs) / 4;
	if (probe->unique || probe->distinct ||
		aj_input_needs_one_match(&plan->inputs[probe->input], probe->keys))
		return prefix->arrivals;
	search->work += AJ_COST_SEARCH_STEP;
	prefix->branch = aj_plan_branch(plan, previous->inputs, probe->input);
	if (aj_set_is_empty(prefix->branch))
		return counts_ranges(search->model, prefix) ? 0 : prefix->arrivals;
	if (aj_plan_only_counts(plan, previous->inputs, probe->input))
		return 0;

	/* With no other keys, each of the input's rows is enumerated only once. */
	if (aj_set_equal(probe->keys,
					 aj_set_intersect(previous->keys,
									  aj_plan_own_keys(plan, prefix->branch))))
		prefix->most_askers =
			search->model->inputs[probe->input].rows / Max(prefix->fanout, 1);
	prefix->cost += prefix->arrivals * AJ_COST_MEMO_PROBE;
	return Min(prefix->arrivals, prefix->most_askers);
}

/* Charges for the last step's matches, of which the conditions drop some. */
static void
charge_matches(const AjModel *model, AjPrefix *prefix, double tuples)
{
	const AjProbeModel *probe = prefix->probe;
	const AjInputModel *input = &model->inputs[probe->input];
	const AjSet indexed =
		input->plan->nindexables == 0 || !aj_role_is_plain(input->plan->role) ?
			AJ_EMPTY_SET :
			aj_index_spec_clauses(
				input->plan,
				aj_plan_index_spec(input->plan, prefix->previous->inputs));
	double found = tuples * prefix->fanout;
	double cost = probe->distinct ? 0 : found * AJ_COST_MATCH;
	double row_cost = AJ_COST_MATCH;
	ListCell *cell;

	foreach(cell, input->conditions)
	{
		const AjRate *rate = &model->conditions[lfirst_int(cell)];

		if (!aj_set_within(model->plan->conditions[lfirst_int(cell)].inputs,
						   prefix->inputs))
			continue;
		cost += tuples * prefix->fanout * rate->cost / rate->in;
		prefix->fanout *= rate->out / rate->in;
		if (aj_set_has(indexed, lfirst_int(cell)))
			found *= rate->out / rate->in;
		else
			row_cost += rate->cost / rate->in;
	}
	if (!aj_set_is_empty(indexed))
		cost =
			Min(cost, sorting_cost(model, probe) +
						  tuples * AJ_COST_CONDITION_INDEX + found * row_cost);
	prefix->cost += cost;
}

static AjPrefix
extend_route(AjSearch *search, const AjPrefix *previous, int number)
{
	AjModel *model = search->model;
	const AjPlan *plan = model->plan;
	const bool folds =
		plan->has_aggregation && aj_set_is_empty(model->facts->streams);
	AjPrefix prefix = *previous;

	prefix.previous = previous;
	prefix.probe =
		aj_model_probe_from(model, number, previous->inputs, previous->keys);
	aj_set_add(&prefix.inputs, number);
	prefix.keys =
		aj_set_union(aj_set_union(prefix.keys, plan->inputs[number].keys),
					 aj_plan_spanned_keys(plan, prefix.inputs));
	prefix.arrivals =
		folds ? tuples_after(previous, number, previous) : previous->tuples;
	prefix.fanout = aj_model_fanout(model, prefix.probe);

	charge_access(model, &prefix);
	charge_matches(model, &prefix,
				   folds ? plan_fold(search, &prefix) : prefix.arrivals);
	prefix.tuples = folds ? tuples_after(&prefix, AJ_NONE, &prefix) :
							Min(prefix.arrivals * prefix.fanout, AJ_MAX_TUPLES);
	search->work += AJ_COST_SEARCH_STEP;
	return prefix;
}

/* Fills in the rest of a route from its order. */
void
aj_route_evaluate(AjSearch *search, AjRoute *route)
{
	const int ninputs = search->model->plan->ninputs;
	AjPrefix *steps = palloc(sizeof(AjPrefix) * ninputs);
	AjPrefix prefix;

	steps[0] = begin_route(search, route->order[0]);
	for (int i = 1; i < ninputs; i++)
	{
		int input = route->order[i];

		steps[i] = extend_route(search, &steps[i - 1], input);
		route->probes[input] = steps[i].probe;
		route->tuples[input] = steps[i].arrivals;
	}
	prefix = steps[ninputs - 1];
	pfree(steps);
	route->cost = prefix.cost;
	if (search->model->plan->nsort_keys > 0)
		route->cost = route->order[0] == 0 ?
						  Max(route->cost, search->least_ordered) :
						  Max(route->cost + prefix.tuples * AJ_COST_SORT_ROW,
							  search->least_unordered);
}

static bool
has_ready_param_scan(const AjPlanInput *input, AjSet joined)
{
	for (int i = 0; i < input->nparam_scans; i++)
	{
		if (aj_set_within(input->param_scans[i].after, joined))
			return true;
	}
	return false;
}

/*
 * Returns the inputs that are worth trying next.  Idle left joins drop no tuple, so they
 * wait until the end, and then keep the planner's order.
 */
static AjSet
candidates(const AjModel *model, const AjPrefix *prefix)
{
	const AjPlan *plan = model->plan;
	AjSet ready = aj_plan_ready_inputs(plan, prefix->inputs);
	AjSet useful = aj_set_minus(ready, model->idle);
	AjSet connected = aj_set_minus(useful, plan->inner);
	AjSet unconnected = aj_set_intersect(useful, plan->inner);
	AjSet tiny = AJ_EMPTY_SET;
	bool any_inner = false;

	if (aj_set_is_empty(useful))
		return aj_set_of(aj_set_next(&ready, -1));
	aj_set_foreach(input, unconnected)
	{
		if (aj_set_overlap(plan->inputs[input].keys, prefix->keys) ||
			has_ready_param_scan(&plan->inputs[input], prefix->inputs) ||
			aj_plan_index_spec(&plan->inputs[input], prefix->inputs).first !=
				AJ_NONE)
		{
			aj_set_add(&connected, input);
			any_inner = true;
		}
		else if (model->inputs[input].rows <= AJ_TINY_INPUT_ROWS)
			aj_set_add(&tiny, input);
	}
	return any_inner ? aj_set_union(connected, tiny) : useful;
}

static AjSet
next_inputs(const AjSearch *search, const AjPrefix *prefix)
{
	const AjSet useful = candidates(search->model, prefix);
	AjSet first;

	if (aj_set_within(search->first, prefix->inputs))
		return useful;
	first = aj_set_intersect(
		aj_plan_ready_inputs(search->model->plan, prefix->inputs),
		search->first);
	if (aj_set_overlap(useful, first))
		return aj_set_intersect(useful, first);
	return aj_set_is_empty(first) ? useful : first;
}

/* Keeps the best prefixes, and no two over the same inputs. */
static void
offer(AjPrefix *beam, int *size, int width, const AjPrefix *prefix)
{
	int worst = 0;

	for (int i = 0; i < *size; i++)
	{
		if (aj_set_equal(beam[i].inputs, prefix->inputs))
		{
			if (prefix->rank < beam[i].rank)
				beam[i] = *prefix;
			return;
		}
		if (beam[i].rank > beam[worst].rank)
			worst = i;
	}
	if (*size < width)
		beam[(*size)++] = *prefix;
	else if (prefix->rank < beam[worst].rank)
		beam[worst] = *prefix;
}

/* Finds a good route for one driver, by the model as last refreshed. */
void
aj_route_search(AjSearch *search, int driver, AjRoute *route)
{
	const int ninputs = search->model->plan->ninputs;
	const int width = beam_width(ninputs);
	AjPrefix *beams = palloc(sizeof(AjPrefix) * width * ninputs);
	AjPrefix *beam = beams;
	const AjPrefix *best;
	int size = 1;

	beam[0] = begin_route(search, driver);
	for (int remaining = ninputs - 2; remaining >= 0; remaining--)
	{
		int next_size = 0;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < size; i++)
		{
			AjSet inputs = next_inputs(search, &beam[i]);

			aj_set_foreach(input, inputs)
			{
				AjPrefix prefix = extend_route(search, &beam[i], input);

				/*
				 * The prefix's tuples have at least a hash probe ahead for each input
				 * left.
				 */
				prefix.rank = prefix.cost - prefix.fixed_cost +
							  prefix.tuples * remaining *
								  (AJ_COST_HASH_ROW + AJ_COST_MATCH);
				offer(beam + width, &next_size, width, &prefix);
			}
		}
		beam += width;
		size = next_size;
	}

	best = beam;
	route->order[0] = driver;
	for (int i = ninputs - 1; i > 0; i--, best = best->previous)
		route->order[i] = best->probe->input;
	pfree(beams);
	aj_route_evaluate(search, route);
}
