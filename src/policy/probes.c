/*-------------------------------------------------------------------------
 *
 * probes.c
 *	  Make the model of a probe, from the planner's figures.
 *
 * There is one for each input, set of keys and parameterised scan that has been asked
 * for.  It lasts as long as the eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "policy/model.h"

/* A lookup is taken to fetch this many rows before one passes all predicates. */
#define AJ_ROWS_TO_FIRST_MATCH 4.0

static bool
is_unique_on(const AjPlanInput *input, AjSet keys)
{
	for (int i = 0; i < input->nlookups; i++)
	{
		if (input->lookups[i].unique &&
			aj_set_within(input->lookups[i].keys, keys))
			return true;
	}
	return false;
}

/*
 * Returns the planner's estimate of how many values the keys take, in this input or in
 * one that it is joined to.
 */
static double
distinct_keys(const AjPlan *plan, int input, AjSet keys)
{
	double product = 1;
	double most_rows = 1;
	double unique_rows = 0;

	aj_set_foreach(key, keys)
	{
		double fewest = INFINITY;

		for (int i = 0; i < plan->keys[key].nmembers; i++)
		{
			if (plan->keys[key].members[i].input != input)
				fewest = Min(fewest, plan->keys[key].members[i].distinct);
		}
		product *= Max(fewest, aj_plan_member(plan, key, input)->distinct);
	}
	if (aj_set_count(keys) < 2)
		return product;

	/* The parts of a composite key are seldom independent. */
	for (int i = 0; i < plan->ninputs; i++)
	{
		if (!aj_set_within(keys, plan->inputs[i].keys))
			continue;
		most_rows = Max(most_rows, plan->inputs[i].tuples);
		if (is_unique_on(&plan->inputs[i], keys))
			unique_rows = Max(unique_rows, plan->inputs[i].tuples);
	}
	return unique_rows >= 1 ? unique_rows : Min(product, most_rows);
}

/*
 * Returns how many values the keys take in this input alone.  A lookup is priced as if it
 * finds one of them, since filters on the other side tend to keep just those.
 */
static double
own_keys(const AjPlan *plan, int input, AjSet keys)
{
	double product = 1;

	aj_set_foreach(key, keys)
		product *= aj_plan_member(plan, key, input)->distinct;
	return Min(product, distinct_keys(plan, input, keys));
}

/* Returns those of the keys that narrow the range of the index that is read. */
static AjSet
bounding_keys(const AjPlanLookup *lookup, AjSet keys)
{
	AjSet bounding = AJ_EMPTY_SET;

	for (int i = 0; i < lookup->nquals && lookup->quals[i].bounds; i++)
	{
		if (lookup->quals[i].key == AJ_NONE)
			continue;
		if (!aj_set_has(keys, lookup->quals[i].key))
			break;
		aj_set_add(&bounding, lookup->quals[i].key);
	}
	return bounding;
}

/* Returns the cheapest B-tree for the probe, or AJ_NONE, and notes its cost. */
static int
choose_lookup(const AjModel *model, AjProbeModel *probe)
{
	const AjPlan *plan = model->plan;
	const AjPlanInput *input = &plan->inputs[probe->input];
	int best = AJ_NONE;

	for (int i = 0; i < input->nlookups; i++)
	{
		const AjPlanLookup *lookup = &input->lookups[i];
		double distinct;
		double entries = 1;
		double rows = 1;
		double all_rows;
		double cost;

		if (!aj_set_has(probe->keys, lookup->first_key))
			continue;
		distinct = distinct_keys(plan, probe->input,
								 aj_set_intersect(probe->keys, lookup->keys));

		/* An estimate of no rows must not beat a guarantee of one. */
		if (!lookup->unique || !aj_set_within(lookup->keys, probe->keys))
		{
			entries +=
				lookup->rows / own_keys(plan, probe->input,
										bounding_keys(lookup, probe->keys));
			rows += lookup->rows /
					own_keys(plan, probe->input,
							 aj_set_intersect(probe->keys, lookup->keys));
		}
		/* A key's later rows are not fetched unless they are wanted. */
		all_rows = rows;
		if (aj_input_needs_one_match(input, probe->keys))
			rows = Min(rows, AJ_ROWS_TO_FIRST_MATCH);
		else if (plan->first_rows)
			rows = Min(rows, AJ_LONG_KEY_ROWS);
		entries *= rows / all_rows;
		cost = AJ_COST_DESCENT + entries * AJ_COST_INDEX_ENTRY +
			   rows * ((lookup->index_only ?
							AJ_COST_INDEX_ENTRY :
							AJ_COST_HEAP_FETCH +
								model->inputs[probe->input].miss_cost) +
					   aj_filtering_cost(input) + aj_store_row_cost(input));
		if (best == AJ_NONE || cost < probe->key_cost)
		{
			best = i;
			probe->lookup_keys = distinct;
			probe->key_cost = cost;
		}
	}
	return best;
}

static AjProbeModel *
make_probe(const AjModel *model, int input, AjSet keys, int param_scan)
{
	const AjPlan *plan = model->plan;
	AjProbeModel *probe = palloc(sizeof(AjProbeModel));

	memcpy(probe, &(AjProbeModel){input, keys, AJ_NONE, param_scan},
		   sizeof(AjProbeModel));
	probe->unique = is_unique_on(&plan->inputs[input], keys) ||
					(aj_role_is_distinct(plan->inputs[input].role) &&
					 aj_set_equal(keys, plan->inputs[input].keys));
	probe->selectivity = 1 / distinct_keys(plan, input, keys);
	aj_set_foreach(key, keys)
	{
		for (int i = 0; i < plan->keys[key].nmembers; i++)
			probe->selectivity *= 1 - plan->keys[key].members[i].null_fraction;
	}
	probe->uses_index_loop = param_scan != AJ_NONE;
	if (param_scan == AJ_NONE)
		*unconstify(int *, &probe->lookup) = choose_lookup(model, probe);
	else
		probe->key_cost = plan->inputs[input].param_scans[param_scan].cost;
	return probe;
}

static AjProbeModel *
find_probe(AjModel *model, int input, AjSet keys, int param_scan)
{
	AjProbeModel *probe;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, model->inputs[input].probes)
	{
		probe = lfirst(cell);
		if (probe->input == input && aj_set_equal(probe->keys, keys) &&
			probe->param_scan == param_scan)
			return probe;
	}

	caller = MemoryContextSwitchTo(model->budget->context);
	probe = make_probe(model, input, keys, param_scan);
	model->inputs[input].probes = lappend(model->inputs[input].probes, probe);
	MemoryContextSwitchTo(caller);
	return probe;
}

/* Returns the probe by some keys, for tuples that use no parameterised scan. */
AjProbeModel *
aj_model_probe(AjModel *model, int input, AjSet keys)
{
	return find_probe(model, input, keys, AJ_NONE);
}

/*
 * aj_model_probe_from
 *		Returns the probe for tuples that have joined some inputs, and so know some
 *		keys.
 *
 * A B-tree lookup beats a parameterised scan, unless that scan enforces a condition as
 * well.  An index loop cannot tell a distinct input's rows apart, and so must know all of
 * its keys.
 */
AjProbeModel *
aj_model_probe_from(AjModel *model, int input, AjSet joined, AjSet known_keys)
{
	const AjPlanInput *plan = &model->plan->inputs[input];
	AjSet keys = aj_set_intersect(known_keys, plan->keys);
	AjProbeModel *probe = aj_model_probe(model, input, keys);
	int best = AJ_NONE;

	if (plan->nparam_scans == 0 || aj_set_has(model->facts->streams, input) ||
		!aj_input_allows_index_loop(plan, keys))
		return probe;
	for (int i = 0; i < plan->nparam_scans; i++)
	{
		const AjPlanParamScan *param_scan = &plan->param_scans[i];

		if (aj_set_within(param_scan->after, joined) &&
			(probe->lookup == AJ_NONE ||
			 (!probe->unique && !aj_set_is_empty(param_scan->enforced))) &&
			(best == AJ_NONE ||
			 param_scan->cost < plan->param_scans[best].cost))
			best = i;
	}
	return best == AJ_NONE ? probe : find_probe(model, input, keys, best);
}
