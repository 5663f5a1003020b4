/*-------------------------------------------------------------------------
 *
 * narrow.c
 *	  Decide when match lists are searched instead of being read through.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/route/frame.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/spill/memory.h"

/*
 * A finder may take this much of a share of the budget even if nothing is left, since
 * reading the lists through takes quadratic time.
 */
#define AJ_LEAST_FINDER_SHARE 0.5

static AjFinder *
find_finder(AjEddy *eddy, AjInput *input, AjNarrowing narrowing)
{
	ListCell *cell;

	foreach(cell, input->finders)
	{
		AjFinder *finder = lfirst(cell);

		if (finder->narrowing.first == narrowing.first &&
			finder->narrowing.second == narrowing.second)
			return finder;
	}
	input->finders = lappend(
		input->finders, aj_finder_create(input->plan, narrowing,
										 eddy->evaluator, eddy->batch_size));
	return llast(input->finders);
}

/*
 * An index is built once the lists that were read through have cost as much.  Without
 * keys, room was left for it.
 */
static bool
pays(AjEddy *eddy, AjInput *input, const AjProbeModel *probe,
	 AjNarrowing narrowing, int tuples, double matches)
{
	const AjModel *model = &eddy->policy.model;
	const double rows = input->stem->store.nrows;
	const double match_cost =
		aj_model_match_cost(model, probe->input, narrowing);

	/* Where the first match is enough, little of the lists may be read. */
	const double foreseen =
		aj_input_needs_one_match(input->plan, probe->keys) ? 0 : matches;

	if (matches * match_cost < tuples * AJ_COST_FIND)
		return false;
	return aj_stem_find_extra(input->stem, find_finder(eddy, input, narrowing),
							  input->index) != NULL ||
		   ((probe->enumerated + foreseen) * match_cost >
				rows * AJ_COST_SORT_ROW &&
			(aj_set_is_empty(probe->keys) || input->spill ||
			 rows * aj_memory_to_search(input) <
				 aj_budget_left(&eddy->budget)));
}

/*
 * aj_narrow
 *		Begin to search the lists that the frame's tuples have; NULL if it does not.
 *
 * "matches" is their total length.
 */
AjFinder *
aj_narrow(AjEddy *eddy, AjFrame *frame, AjProbeModel *probe, double matches)
{
	AjInput *input = &eddy->inputs[probe->input];
	const int n = frame->batch.size;
	AjNarrowing narrowing;
	AjFinder *finder;
	bool is_built;

	if (input->plan->nsearches == 0 || input->probed != input->stem ||
		!input->scan->exhausted || input->index->lists == NULL || n == 0)
		return NULL;
	narrowing = aj_plan_narrowing(input->plan, frame->stop->fork.done);
	if (narrowing.first == AJ_NONE ||
		!aj_policy_takes_shortcut(
			&eddy->policy, pays(eddy, input, probe, narrowing, n, matches)))
		return NULL;

	finder = find_finder(eddy, input, narrowing);
	is_built = aj_stem_find_extra(input->stem, finder, input->index) != NULL;
	finder->room = Max(aj_budget_left(&eddy->budget),
					   AJ_LEAST_FINDER_SHARE * eddy->budget.share);
	if (finder->failed ||
		!aj_finder_begin(finder, input->stem, probe->keys, input->index,
						 &frame->batch, frame->batch.ids[input->number]))
		return NULL;
	if (!is_built)
	{
		aj_budget_measure(&eddy->budget);
		aj_eddy_lap_preparing(eddy,
							  input->stem->store.nrows * AJ_COST_SORT_ROW);
		probe->searched = true;
	}
	aj_eddy_lap(eddy, n * AJ_COST_FIND);
	*(aj_search_is_or(&input->plan->searches[narrowing.first]) ?
		  &input->counts.or_searches :
		  &input->counts.range_searches) += n;
	return finder;
}
