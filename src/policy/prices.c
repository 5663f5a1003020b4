/*-------------------------------------------------------------------------
 *
 * prices.c
 *	  Estimate what it costs to serve a probe, by lookups or by hashing.
 *
 * All costs are in the clock's units, by the sizes as last refreshed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "policy/model.h"

/* A tuple that lacks a spilled input's keys must meet about this many partitions. */
#define AJ_STRAY_PASSES 64

/* It is worth this much, about an eddy's start, to do without a lookup that may stall. */
#define AJ_STALL_PREMIUM 200000.0

/* Returns the cost, for each tuple, of testing a dependent input's match lists. */
double
aj_model_matching_cost(const AjModel *model, const AjProbeModel *probe)
{
	double prior = aj_probe_candidates(model, probe) *
				   model->inputs[probe->input].match_cost;

	if (model->inputs[probe->input].plan->match_conditions == NIL)
		return 0;
	if (model->inputs[probe->input].plan->nindexables > 0)
		prior = Min(prior, 2 * AJ_COST_CONDITION_INDEX);
	return (probe->matching.cost + AJ_PRIOR_TUPLES * prior) /
		   (probe->matching.in + AJ_PRIOR_TUPLES);
}

/* Returns the cost of enumerating one row of a list and applying the spec's condition. */
double
aj_model_match_cost(const AjModel *model, int input, AjIndexSpec spec)
{
	const AjPlanInput *plan = model->inputs[input].plan;
	const AjPlanIndexable *indexable = &plan->indexables[spec.first];
	const AjPlanTerm *term = indexable->terms;

	return AJ_COST_MATCH + (!aj_indexable_is_or(indexable) &&
									IsA(term->own, Var) &&
									IsA(term->other, Var) ?
								AJ_COST_KERNEL :
								AJ_COST_EXPR);
}

/*
 * Returns what a parameterised scan saves each tuple by returning only rows that pass
 * conditions.  That is nothing if a condition index on the SteM could serve those too.
 */
double
aj_model_param_scan_saving(const AjModel *model, const AjProbeModel *probe)
{
	const AjPlanInput *plan = model->inputs[probe->input].plan;
	const AjRate *rate;

	if (probe->param_scan == AJ_NONE ||
		aj_set_within(
			plan->param_scans[probe->param_scan].enforced,
			aj_index_spec_clauses(
				plan, aj_plan_index_spec(
						  plan, plan->param_scans[probe->param_scan].after))))
		return 0;
	if (aj_role_is_dependent(plan->role))
		return aj_model_matching_cost(model, probe);
	rate = &model->conditions[aj_set_next(
		&plan->param_scans[probe->param_scan].enforced, -1)];
	return aj_probe_candidates(model, probe) *
		   (AJ_COST_MATCH + rate->cost / rate->in);
}

/* Returns the cost of what remains to be done before the probe can use a complete SteM. */
double
aj_model_hashing_cost(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];
	double row_cost = AJ_INSERT_PROBES * aj_probe_row_cost(probe);

	/* The SteM would need a condition index to do what the parameterised scan does. */
	if (probe->param_scan != AJ_NONE && input->plan->nindexables > 0)
		row_cost += AJ_COST_SORT_ROW;
	return probe->hashed ? 0 : input->build_cost + input->rows * row_cost;
}

/*
 * Returns what a spill adds to the cost of hashing for so many tuples, or 0 if the input
 * fits.
 */
double
aj_model_spilling_cost(const AjModel *model, const AjProbeModel *probe,
					   double tuples)
{
	const AjInputModel *input = &model->inputs[probe->input];

	if (input->spilled)
		return tuples * AJ_COST_SPILL_ROW *
			   (aj_set_within(input->spill_keys, probe->keys) ?
					1 :
					AJ_STRAY_PASSES);
	if (!input->lacks_room &&
		input->build_bytes <= Max(aj_budget_left(model->budget), AJ_LEAST_ROOM))
		return 0;

	/* Deferred tuples come out only when the driver has ended, and stock's probes may stop long before. */
	if (model->plan->nsort_keys > 0 &&
		input->plan->stock_access == AJ_STOCK_PROBES)
		tuples = Max(tuples, model->inputs[0].rows) * AJ_COST_DESCENT /
				 AJ_COST_SPILL_ROW;
	return (tuples + input->rows) * AJ_COST_SPILL_ROW +
		   input->rows * input->plan->width * AJ_COST_STORE_BYTE;
}

/* Are lookups possible for the probe, and still of any use? */
bool
aj_model_can_look_up(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];

	return (probe->lookup != AJ_NONE || probe->param_scan != AJ_NONE) &&
		   aj_model_has_lookups(model, probe->input) &&
		   (!input->exhausted || (probe->dispensable && !probe->hashed) ||
			aj_model_param_scan_saving(model, probe) > 0);
}

static double
opening_cost(const AjModel *model, const AjProbeModel *probe)
{
	const AjPlanInput *plan = model->inputs[probe->input].plan;

	if (probe->opened)
		return 0;
	return probe->param_scan != AJ_NONE &&
				   plan->param_scans[probe->param_scan].may_stall ?
			   AJ_STALL_PREMIUM :
			   AJ_COST_INDEX_OPEN;
}

/* Returns the cost of looking one more key up. */
double
aj_model_key_cost(const AjModel *model, const AjProbeModel *probe)
{
	const AjRate *seen = &probe->fetches;

	return (seen->cost + AJ_PRIOR_TUPLES * probe->key_cost) /
		   (seen->out + AJ_PRIOR_TUPLES) *
		   aj_pace(&model->clock, probe->pace,
				   aj_pace(&model->clock, model->fetching, 1));
}

/*
 * Returns the cost of serving so many more tuples by lookups, less what those save after
 * the probe.  The result can therefore be negative.
 */
double
aj_model_lookup_cost(const AjModel *model, const AjProbeModel *probe,
					 double tuples)
{
	const AjRate *seen = &probe->fetches;
	double misses = tuples * (seen->out + 1) / (seen->in + 1);
	double key_cost = aj_model_key_cost(model, probe);

	return opening_cost(model, probe) +
		   (probe->uses_index_loop ?
				tuples * (key_cost - aj_model_param_scan_saving(model, probe)) :
				Min(misses, probe->lookup_keys) * key_cost);
}

/* Does a lookup leave the tuples where they are, neither expanded nor deferred? */
bool
aj_probe_is_light(const AjModel *model, const AjProbeModel *probe)
{
	const AjInputModel *input = &model->inputs[probe->input];

	return !probe->uses_index_loop && !input->spilled &&
		   (aj_model_can_look_up(model, probe) ||
			aj_model_spilling_cost(model, probe, 0) == 0);
}
