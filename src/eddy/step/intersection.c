/*-------------------------------------------------------------------------
 *
 * intersection.c
 *	  Expand the partners in a multiway join together, by intersecting their lists.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/input/input.h"
#include "eddy/step/step.h"

/* An input is hashed for an intersection only up to this multiple of its partners' rows. */
#define AJ_MOST_EXTRA_ROWS 2

/*
 * Returns the key that these choices' inputs share and the tuples do not know yet.
 * Returns AJ_NONE unless there is exactly one, and it is an integer.
 */
static int
common_key(const AjEddy *eddy, const AjReadySet *ready_set, AjSet choices)
{
	const AjSet known = aj_plan_known_keys(eddy->plan, ready_set->done);
	AjSet seen = AJ_EMPTY_SET;
	AjSet shared = AJ_EMPTY_SET;
	int key;

	aj_set_foreach(i, choices)
	{
		AjSet keys = aj_set_minus(
			eddy->plan->inputs[ready_set->choices[i].target].keys, known);

		shared = aj_set_union(shared, aj_set_intersect(seen, keys));
		seen = aj_set_union(seen, keys);
	}
	key = aj_set_next(&shared, -1);
	return aj_set_count(shared) == 1 &&
				   eddy->plan->keys[key].kind == AJ_VALUE_INT ?
			   key :
			   AJ_NONE;
}

/*
 * Returns a pending input's lists in the order of a key.  Returns NULL if they do not fit
 * in memory, or if a list repeats a value and so cannot be intersected.
 */
static AjSortedLists *
sorted_lists(AjEddy *eddy, const AjProbeModel *probe, int key)
{
	AjInput *input = &eddy->inputs[probe->input];
	const double rows = input->stem->store.nrows;
	AjSortedLists *lists = aj_sorted_lists_find(input->stem, input->index, key);

	if (lists == NULL && rows * AJ_SORTED_LIST_BYTES <=
							 Max(aj_budget_left(&eddy->budget), AJ_LEAST_ROOM))
	{
		lists = aj_sorted_lists_create(input->stem, probe->keys, input->index,
									   key, eddy->prober.scratch);
		aj_budget_measure(&eddy->budget);
		aj_eddy_lap_preparing(eddy, rows * AJ_COST_STORE_ROW);
	}
	return lists && !lists->has_repeats ? lists : NULL;
}

/*
 * Begins to intersect the lists of these choices, whose inputs must all be pending.
 * Returns false if that cannot be done, or the policy refuses.
 */
bool
aj_intersection_begin(AjEddy *eddy, AjFrame *frame, AjSet choices)
{
	AjReadySet *ready_set = &frame->route_state->ready_set;
	const int key = common_key(eddy, ready_set, choices);
	AjSet inputs = AJ_EMPTY_SET;
	int n = 0;

	if (key == AJ_NONE || !aj_ask_shortcut(eddy, true))
		return false;
	aj_set_foreach(i, choices)
	{
		const AjInput *input = &eddy->inputs[ready_set->choices[i].target];

		if (input->probed != input->stem || !input->scan->exhausted ||
			input->index->lists == NULL)
			return false;
		aj_set_add(&inputs, input->number);
	}
	if (frame->operands == NULL)
		frame->operands = palloc(sizeof(AjOperandList) * eddy->plan->ninputs);
	aj_set_foreach(i, choices)
	{
		frame->operands[n].groups =
			frame->batch.ids[ready_set->choices[i].target];
		frame->operands[n].lists =
			sorted_lists(eddy, ready_set->choices[i].probe, key);
		if (frame->operands[n++].lists == NULL)
			return false;
	}
	ready_set->choices[frame->choice].probe->intersected = true;
	aj_set_foreach(input, inputs)
		eddy->inputs[input].counts.intersections += frame->batch.size;
	frame->intersection =
		aj_route_intersection(eddy, frame->route_state, frame->choice, inputs);
	aj_frame_begin_step(frame, AJ_FRAME_INTERSECTING);
	return true;
}

/* This AjEnumerator intersects the lists, and gives each result a row of every input. */
const AjStep *
aj_intersection_next(AjEddy *eddy, AjFrame *frame, AjBatch *batch,
					 AjCandidates *results)
{
	const AjStep *step = frame->intersection;
	double candidates;
	int n = 0;

	aj_set_foreach(input, step->added)
	{
		frame->operands[n].dead = aj_stem_dead_rows(eddy->inputs[input].stem);
		frame->operands[n++].rows = aj_set_has(step->carried, input) ?
										aj_batch_add_input(batch, input) :
										NULL;
	}
	results->size =
		aj_intersect(frame->operands, n, &frame->expansion, frame->batch.size,
					 eddy->expansion_size, results->tuples, &candidates);
	aj_frame_choice(frame)->probe->enumerated += candidates;
	aj_eddy_lap(eddy, candidates * AJ_COST_MATCH);
	return step;
}

/*
 * Do unique indexes prove that the lists can be intersected, and is it time to do so?  It
 * is time when the partners would otherwise be hashed by one more key, or when such
 * probes have cost as much as sorting.
 */
bool
aj_intersection_is_due(AjEddy *eddy, const AjFrame *frame, AjSet partners,
					   double matches)
{
	AjModel *model = &eddy->policy.model;
	const AjReadySet *ready_set = &frame->route_state->ready_set;
	const AjProbeModel *own = ready_set->choices[frame->choice].probe;
	const int key =
		common_key(eddy, ready_set, aj_set_with(partners, frame->choice));
	const double own_rows = model->inputs[own->input].rows;
	bool is_due = true;
	double rows = 0;

	if (key == AJ_NONE ||
		!aj_eddy_allows(eddy, AJ_FEATURE_BUILD_TO_INTERSECT) ||
		!aj_model_probe(model, own->input, aj_set_with(own->keys, key))->unique)
		return false;
	aj_set_foreach(i, partners)
		rows += model->inputs[ready_set->choices[i].target].rows;
	if (own_rows > AJ_MOST_EXTRA_ROWS * rows)
		return false;
	aj_set_foreach(i, partners)
	{
		const AjProbeModel *probe = ready_set->choices[i].probe;
		AjProbeModel *check =
			aj_model_probe(model, probe->input, aj_set_with(probe->keys, key));

		if (!check->unique)
			return false;
		check->dispensable = true;
		if (check->hashed)
			is_due &= own->enumerated + matches > own_rows + rows;
		else if (!model->inputs[probe->input].exhausted)
			is_due &=
				aj_ask_hash(eddy, check, (int) Min(matches, PG_INT32_MAX));
	}
	return is_due;
}

/*
 * Builds a slice of the first unfinished SteM among these choices' inputs.  Returns false
 * if all are complete, or if that one is held or has no room.
 */
bool
aj_intersection_prepare(AjEddy *eddy, AjFrame *frame, AjSet choices)
{
	aj_set_foreach(i, choices)
	{
		const AjProbeModel *probe =
			frame->route_state->ready_set.choices[i].probe;
		AjInput *input = &eddy->inputs[probe->input];

		if (input->scan->exhausted)
			continue;
		if (input->plan->hold != AJ_HOLD_NONE ||
			!aj_memory_can_build(eddy, input, probe->keys))
			return false;
		aj_input_build(eddy, input);

		/* The tuples' lists are a cache's, so they must probe a finished SteM again. */
		aj_frame_end_step(frame,
						  input->scan->exhausted ?
							  aj_route_without(eddy, frame->route_state,
											   aj_set_of(input->number)) :
							  frame->route_state);
		return true;
	}
	return false;
}
