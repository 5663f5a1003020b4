/*-------------------------------------------------------------------------
 *
 * indexed.c
 *	  Decide when a condition index is used instead of reading match lists through.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/step/step.h"

/*
 * A condition index may take this fraction of one share of the budget even if nothing is
 * left, since reading the lists through takes quadratic time.
 */
#define AJ_LEAST_INDEX_SHARE 0.5

static AjConditionIndex *
find_condition_index(AjEddy *eddy, AjInput *input, AjIndexSpec spec)
{
	ListCell *cell;

	foreach(cell, input->condition_indexes)
	{
		AjConditionIndex *cond_index = lfirst(cell);

		if (cond_index->spec.first == spec.first &&
			cond_index->spec.second == spec.second)
			return cond_index;
	}
	input->condition_indexes =
		lappend(input->condition_indexes,
				aj_condition_index_create(input->plan, spec, eddy->evaluator,
										  eddy->batch_size));
	return llast(input->condition_indexes);
}

/*
 * Is a condition index worth using for these tuples?  One is built once reading lists
 * through has cost as much, and if it fits.  Room has been left for it if the SteM is
 * probed without keys, or is part of a spilled input.
 */
static bool
pays(AjEddy *eddy, AjInput *input, const AjProbeModel *probe, AjIndexSpec spec,
	 int tuples, double matches)
{
	const AjModel *model = &eddy->policy.model;
	const double rows = input->stem->store.nrows;
	const double match_cost = aj_model_match_cost(model, probe->input, spec);

	/* Where the first match is enough, little of the lists may be read. */
	const double foreseen =
		aj_input_needs_one_match(input->plan, probe->keys) ? 0 : matches;

	if (matches * match_cost < tuples * AJ_COST_CONDITION_INDEX)
		return false;
	return aj_stem_find_extra(input->stem,
							  find_condition_index(eddy, input, spec),
							  input->index) != NULL ||
		   ((probe->enumerated + foreseen) * match_cost >
				rows * AJ_COST_SORT_ROW &&
			(aj_set_is_empty(probe->keys) || input->spill ||
			 rows * aj_memory_to_index(input) < aj_budget_left(&eddy->budget)));
}

/*
 * aj_frame_use_index
 *		Begin to use a condition index on the lists that the frame's tuples have.
 *
 * "matches" is their total length.  Returns NULL if they are to be read through instead.
 */
AjConditionIndex *
aj_frame_use_index(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe,
				   double matches)
{
	AjInput *input = &eddy->inputs[probe->input];
	const int n = frame->batch.size;
	AjIndexSpec spec;
	AjConditionIndex *cond_index;
	bool is_built;

	if (input->plan->nindexables == 0 || input->probed != input->stem ||
		!input->scan->exhausted || input->index->lists == NULL || n == 0)
		return NULL;
	spec = aj_plan_index_spec(input->plan, frame->route_state->ready_set.done);
	if (spec.first == AJ_NONE ||
		!aj_ask_shortcut(eddy, pays(eddy, input, probe, spec, n, matches)))
		return NULL;

	cond_index = find_condition_index(eddy, input, spec);
	is_built =
		aj_stem_find_extra(input->stem, cond_index, input->index) != NULL;
	cond_index->room = Max(aj_budget_left(&eddy->budget),
						   AJ_LEAST_INDEX_SHARE * eddy->budget.share);
	if (cond_index->failed ||
		!aj_condition_index_begin(cond_index, input->stem, probe->keys,
								  input->index, &frame->batch,
								  frame->batch.ids[input->number]))
		return NULL;
	if (!is_built)
	{
		aj_budget_measure(&eddy->budget);
		aj_eddy_lap_preparing(eddy,
							  input->stem->store.nrows * AJ_COST_SORT_ROW);
		probe->has_condition_index = true;
	}
	aj_eddy_lap(eddy, n * AJ_COST_CONDITION_INDEX);
	*(aj_indexable_is_or(&input->plan->indexables[spec.first]) ?
		  &input->counts.or_searches :
		  &input->counts.range_searches) += n;
	return cond_index;
}
