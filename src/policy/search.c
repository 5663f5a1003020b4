/*-------------------------------------------------------------------------
 *
 * search.c
 *	  Find the join order with the least work left.
 *
 * A beam search over left-deep orders.  It runs in mid-query, again and again,
 * so it must be cheap more than it must be exact.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "policy/search.h"

/* The beam is this wide over the number of inputs: nearly exact up to six. */
#define AJ_BEAM_BUDGET 40
#define AJ_MAX_BEAM 8

#define AJ_COST_SEARCH_STEP 60.0

/* An input this small is worth trying in a cross product by choice. */
#define AJ_TINY_INPUT_ROWS 64

/* Keeps products of wrong estimates finite and comparable. */
#define AJ_MAX_TUPLES 1e100

/* The first steps of a route. */
typedef struct AjPrefix
{
	const struct AjPrefix *previous;
	AjProbeModel *probe; /* the last step */
	AjSet inputs;
	AjSet keys;
	double tuples;
	double cost;

	/*
	 * The part of the cost that every route with this driver has sooner or
	 * later.
	 */
	double fixed_cost;
	double rank;
} AjPrefix;

static int
beam_width(int ninputs)
{
	return Max(1, Min(AJ_BEAM_BUDGET / ninputs, AJ_MAX_BEAM));
}

/* About what it costs to search the routes of one driver. */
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
		.tuples = input->rows * share,
		.cost = (input->scan_cost + input->stored * AJ_COST_MATCH) * share,
	};
}

static void
charge_access(const AjModel *model, AjPrefix *prefix)
{
	const AjProbeModel *probe = prefix->probe;
	const AjInputModel *input = &model->inputs[probe->input];
	double spilling = aj_model_spilling_cost(model, probe, prefix->tuples);

	/* An input that has outlived some rescans will outlive as many again. */
	double uses = spilling > 0 ? 1 : 1 + input->reuses;
	double cost = aj_model_hashing_cost(model, probe) / uses + spilling;

	if (aj_model_can_look_up(model, probe))
		cost = Min(cost, aj_model_lookup_cost(model, probe, prefix->tuples));
	else if (!input->can_look_up)
		prefix->fixed_cost +=
			input->build_cost / uses + aj_model_spilling_cost(model, probe, 0);
	prefix->cost +=
		cost + prefix->tuples * (aj_probe_row_cost(probe) +
								 aj_model_matching_cost(model, probe));
}

static AjPrefix
extend_route(AjSearch *search, const AjPrefix *previous, int number)
{
	AjModel *model = search->model;
	const AjPlan *plan = model->plan;
	const AjInputModel *input = &model->inputs[number];

	AjPrefix prefix = *previous;
	ListCell *cell;

	prefix.previous = previous;
	prefix.probe =
		aj_model_probe_from(model, number, previous->inputs, previous->keys);
	aj_set_add(&prefix.inputs, number);
	prefix.keys = aj_set_union(aj_set_union(prefix.keys, input->plan->keys),
							   aj_plan_spanned_keys(plan, prefix.inputs));

	charge_access(model, &prefix);
	prefix.tuples = Min(prefix.tuples * aj_model_fanout(model, prefix.probe),
						AJ_MAX_TUPLES);
	if (!prefix.probe->distinct)
		prefix.cost += prefix.tuples * AJ_COST_MATCH;
	foreach(cell, input->conditions)
	{
		const AjRate *rate = &model->conditions[lfirst_int(cell)];

		if (aj_set_within(plan->conditions[lfirst_int(cell)].inputs,
						  prefix.inputs))
		{
			prefix.cost += prefix.tuples * rate->cost / rate->in;
			prefix.tuples *= rate->out / rate->in;
		}
	}
	search->work += AJ_COST_SEARCH_STEP;
	return prefix;
}

/* Fills in the rest of a route from its order. */
void
aj_route_evaluate(AjSearch *search, AjRoute *route)
{
	AjPrefix prefix = begin_route(search, route->order[0]);

	for (int i = 1; i < search->model->plan->ninputs; i++)
	{
		int input = route->order[i];
		AjPrefix previous = prefix;

		prefix = extend_route(search, &previous, input);
		route->probes[input] = prefix.probe;
		route->tuples[input] = previous.tuples;
	}
	route->cost = prefix.cost;
	if (search->model->plan->nsort_keys > 0)
		route->cost = route->order[0] == 0 ?
						  Max(route->cost, search->least_ordered) :
						  Max(route->cost + prefix.tuples * AJ_COST_SORT_ROW,
							  search->least_unordered);
}

static bool
has_ready_loop(const AjPlanInput *input, AjSet joined)
{
	for (int i = 0; i < input->nloops; i++)
	{
		if (aj_set_within(input->loops[i].after, joined))
			return true;
	}
	return false;
}

/*
 * The inputs that are worth trying next.  Idle left joins drop no tuple, so they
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
			has_ready_loop(&plan->inputs[input], prefix->inputs))
		{
			aj_set_add(&connected, input);
			any_inner = true;
		}
		else if (model->inputs[input].rows <= AJ_TINY_INPUT_ROWS)
			aj_set_add(&tiny, input);
	}
	return any_inner ? aj_set_union(connected, tiny) : useful;
}

/* Keeps the best prefixes, and no two over the same inputs. */
static void
offer(AjPrefix *beam, int *size, int width, const AjPrefix *prefix)
{
	int rival = 0;

	for (int i = 0; i < *size; i++)
	{
		if (aj_set_equal(beam[i].inputs, prefix->inputs))
		{
			if (prefix->rank < beam[i].rank)
				beam[i] = *prefix;
			return;
		}
		if (beam[i].rank > beam[rival].rank)
			rival = i;
	}
	if (*size < width)
		beam[(*size)++] = *prefix;
	else if (prefix->rank < beam[rival].rank)
		beam[rival] = *prefix;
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
			AjSet inputs = candidates(search->model, &beam[i]);

			aj_set_foreach(input, inputs)
			{
				AjPrefix prefix = extend_route(search, &beam[i], input);

				/*
				 * Its tuples have at least a hash probe ahead for each input.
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
