/*-------------------------------------------------------------------------
 *
 * model.c
 *	  Record what an eddy observes, and forget what no longer holds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "policy/model.h"

/* One table is taken to have at most this share of the shared buffers. */
#define AJ_CACHE_SHARE 0.5

/*
 * Returns the left joins that no other step has any use for.  An input comes after all
 * that it depends on, so one pass backwards will do.
 */
static AjSet
find_idle_inputs(const AjModel *model)
{
	const AjPlan *plan = model->plan;
	AjSet wanted = AJ_EMPTY_SET;
	AjSet idle = AJ_EMPTY_SET;

	for (int i = plan->ninputs; i-- > 0;)
	{
		if (aj_role_keeps_all(plan->inputs[i].role) && !aj_set_has(wanted, i) &&
			model->inputs[i].conditions == NIL)
			aj_set_add(&idle, i);
		else
			wanted = aj_set_union(wanted, plan->inputs[i].after);
	}
	return idle;
}

/*
 * Returns what a page of the input costs on average for not being in a cache.  That goes
 * by sizes, and not by what is cached just now, so it is the same in every run.
 */
static double
miss_cost(const AjPlanInput *input, double disk_cost)
{
	const double pages = Max(input->pages, 1);

	return Max(1 - AJ_CACHE_SHARE * NBuffers / pages, 0) * AJ_COST_MISS +
		   Max(1 - effective_cache_size / pages, 0) * disk_cost *
			   AJ_COST_PLANNER_UNIT;
}

void
aj_model_init(AjModel *model, const AjPlan *plan, const AjFacts *facts,
			  const AjBudget *budget)
{
	memcpy(model, &(AjModel){plan, facts, budget}, sizeof(AjModel));
	model->inputs = palloc0(sizeof(AjInputModel) * plan->ninputs);
	for (int i = 0; i < plan->ninputs; i++)
	{
		const AjPlanInput *input = &plan->inputs[i];

		model->inputs[i] = (AjInputModel){
			.plan = input,
			.page_cost = AJ_COST_PAGE + miss_cost(input, seq_page_cost),
			.miss_cost = miss_cost(input, random_page_cost),
			.pages = input->pages,
			.expected = input->rows};
	}
	model->conditions = palloc(sizeof(AjRate) * plan->nconditions);
	for (int c = 0; c < plan->nconditions; c++)
	{
		aj_set_foreach(i, plan->conditions[c].inputs)
			model->inputs[i].conditions =
				lappend_int(model->inputs[i].conditions, c);
	}
	model->idle = find_idle_inputs(model);
}

/* Resets the counts that are kept for each driver. */
void
aj_model_forget_driver(AjModel *model)
{
	model->driven = 0;
	model->emitted_before = model->emitted;
	for (int i = 0; i < model->plan->ninputs; i++)
	{
		ListCell *cell;

		model->inputs[i].arrivals = 0;
		foreach(cell, model->inputs[i].probes)
		{
			AjProbeModel *probe = lfirst(cell);

			probe->tuples = probe->hashing_stake = 0;
		}
	}
}

/* Notes that no row of the input is retired, and that its SteM has "stored" rows. */
void
aj_model_forget_retired(AjModel *model, int number, double stored)
{
	AjInputModel *input = &model->inputs[number];

	input->stored = stored;
	input->unstored = input->retired = 0;
}

/* Notes that the input's scan starts again, and that its SteM is empty. */
void
aj_model_forget_scan(AjModel *model, int number)
{
	AjInputModel *input = &model->inputs[number];
	ListCell *cell;

	if (input->exhausted)
		input->expected = Max(input->read, 1);
	input->exhausted = input->spilled = input->is_reduced = false;
	input->pages_read = input->read = input->kept = 0;
	input->lookup_cost = input->reading_cost = input->sunk_cost = 0;
	foreach(cell, input->probes)
	{
		AjProbeModel *probe = lfirst(cell);

		probe->hashed = probe->has_condition_index = probe->intersected = false;
		probe->enumerated = probe->hashing_stake = 0;
	}
}

/* Records a probe's matches, scaled up as if no row of the input had retired. */
void
aj_model_observe_probe(AjModel *model, AjProbeModel *probe, double tuples,
					   double matches)
{
	const AjInputModel *input = &model->inputs[probe->input];

	if (aj_set_has(model->facts->streams, probe->input))
	{
		aj_model_observe_pairs(
			probe, tuples * aj_model_arrived_rows(model, probe->input),
			matches);
		return;
	}
	probe->tuples += tuples;
	if (input->retired > 0)
		matches *= (input->rows + input->retired) / Max(input->rows, 1);
	aj_rate_add(&probe->matches, tuples, matches, 0, AJ_JOIN_MEMORY);
	probe->observed_at = model->clock.total;
}

/* Counts the lookups since an earlier state of the clock. */
void
aj_model_observe_fetch(AjModel *model, AjProbeModel *probe, double keys,
					   AjClock since)
{
	aj_rate_add(&probe->fetches, 0, keys, model->clock.nominal - since.nominal,
				AJ_FILTER_MEMORY);
	aj_pace_add(&probe->pace, &model->clock, since);
	if (probe->param_scan == AJ_NONE)
		aj_pace_add(&model->fetching, &model->clock, since);
	model->inputs[probe->input].lookup_cost += model->clock.total - since.total;
}

/*
 * Records that only "matches" of some pairs satisfy these conditions, though they were
 * not applied to each.  Pairs that were never formed count as having failed the first.
 */
void
aj_model_observe_skipped(AjModel *model, AjSet conditions, double pairs,
						 double matches)
{
	aj_set_foreach(c, conditions)
	{
		AjRate *rate = &model->conditions[c];

		aj_rate_add(rate, pairs, matches, pairs * rate->cost / rate->in,
					AJ_JOIN_MEMORY);
		pairs = matches;
	}
}

void
aj_model_observe_index_loop(AjModel *model, AjProbeModel *probe, double tuples,
							double matches, AjClock since)
{
	AjInputModel *input = &model->inputs[probe->input];
	AjSet enforced = aj_probe_enforced_conditions(model, probe);
	double pairs = Max(tuples * aj_probe_candidates(model, probe), matches);

	aj_rate_add(&probe->fetches, tuples, 0, 0, AJ_FILTER_MEMORY);
	aj_model_observe_fetch(model, probe, tuples, since);
	input->lookup_cost = Max(
		input->lookup_cost - tuples * aj_model_param_scan_saving(model, probe),
		0);
	if (aj_set_is_empty(enforced))
		aj_model_observe_probe(model, probe, tuples, matches);
	aj_model_observe_skipped(model, enforced, pairs, matches);
}
