/*-------------------------------------------------------------------------
 *
 * multiway.c
 *	  Expand each tuple's shortest match list, where several lead to the same key.
 *
 * In a cycle a tuple can learn a new key from several inputs, the partners in a multiway
 * join.  Whichever is expanded, the others are then looked up by that key and can only drop
 * tuples.  With the shortest list every time, the work stays within the largest result that
 * inputs of these sizes could have, which no fixed order can promise.
 *
 * In general the batch is divided by the partner that each tuple picks.  Lists of unique
 * integers in complete SteMs are intersected in one step instead.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/step/step.h"

/* Lists that are shorter than this on average leave too little to gain. */
#define AJ_LONG_LIST 4

/* Shorter lists are expected to save this share of the matches. */
#define AJ_EXPECTED_SAVING 0.5

/* A batch is divided only if that saves this share of the matches. */
#define AJ_LEAST_SAVING 0.1

/* Returns the other choices whose inputs have a key that this input would add. */
static AjSet
find_partners(const AjEddy *eddy, const AjRouteState *route_state, int input)
{
	const AjPlan *plan = eddy->plan;
	const AjSet new_keys =
		aj_set_minus(plan->inputs[input].keys,
					 aj_plan_known_keys(plan, route_state->ready_set.done));
	AjSet partners = AJ_EMPTY_SET;

	for (int i = 0; i < route_state->ready_set.nchoices; i++)
	{
		const AjChoice *choice = &route_state->ready_set.choices[i];

		if (choice->target != input && choice->kind != AJ_CHOICE_STAIR &&
			!aj_set_is_empty(choice->probe->keys) &&
			aj_set_overlap(plan->inputs[choice->target].keys, new_keys) &&
			(choice->kind == AJ_CHOICE_EXPAND ||
			 aj_probe_is_light(&eddy->policy.model, choice->probe)))
			aj_set_add(&partners, i);
	}
	return partners;
}

/* Have long lists cost as much as the indexes that only a multiway join needs? */
static bool
pays(AjEddy *eddy, const AjFrame *frame, AjSet partners, double matches)
{
	AjModel *model = &eddy->policy.model;
	const AjChoice *choices = frame->route_state->ready_set.choices;
	const AjProbeModel *probe = choices[frame->choice].probe;
	double price = model->inputs[probe->input].rows * AJ_INSERT_PROBES *
				   (AJ_COST_HASH_ROW + AJ_COST_HASH_PART);

	if (probe->intersected || matches < AJ_LONG_LIST * frame->batch.size)
		return probe->intersected;
	aj_set_foreach(i, partners)
	{
		double cost = aj_model_hashing_cost(model, choices[i].probe);

		if (aj_model_can_look_up(model, choices[i].probe))
			cost = Min(cost, aj_model_lookup_cost(model, choices[i].probe,
												  frame->batch.size));
		price += choices[i].kind == AJ_CHOICE_LOOKUP ? cost : 0;
	}
	return AJ_EXPECTED_SAVING * (probe->enumerated + matches) *
			   (AJ_COST_MATCH + AJ_COST_HASH_ROW + AJ_COST_HASH_PART) >
		   price;
}

/* Gives each tuple the choice with its shortest list, and returns their total length. */
static double
pick_shortest(AjEddy *eddy, AjFrame *frame, AjSet partners)
{
	const AjBatch *batch = &frame->batch;
	uint32 *lengths = eddy->tuples;
	uint64 total = 0;
	int choice = frame->choice;

	if (frame->picks == NULL)
		frame->picks = palloc(sizeof(uint32) * eddy->batch_size);
	memset(lengths, 0xFF, sizeof(uint32) * batch->size);
	for (int next = -1; choice >= 0;
		 choice = next = aj_set_next(&partners, next))
	{
		const AjInput *input =
			&eddy->inputs[frame->route_state->ready_set.choices[choice].target];
		const uint32 *groups = batch->ids[input->number];

		for (int i = 0; i < batch->size; i++)
		{
			uint32 length = aj_group_size(input->index, groups[i]);

			frame->picks[i] = length < lengths[i] ? choice : frame->picks[i];
			lengths[i] = Min(length, lengths[i]);
		}
	}
	for (int i = 0; i < batch->size; i++)
		total += lengths[i];
	return (double) total;
}

/*
 * aj_multiway_begin
 *		Begin a multiway join in place of the expansion that the frame has chosen.
 *
 * "matches" is the total length of its lists.  The frame may first be sent to build or look
 * up a partner.  Returns false if it is to expand after all.
 */
bool
aj_multiway_begin(AjEddy *eddy, AjFrame *frame, double matches)
{
	const AjChoice *choices = frame->route_state->ready_set.choices;
	const AjChoice *chosen = &choices[frame->choice];
	AjSet partners;

	if (frame->settled == chosen->target ||
		!aj_set_has(eddy->plan->inner, chosen->target))
		return false;
	partners = find_partners(eddy, frame->route_state, chosen->target);
	if (aj_set_is_empty(partners))
		return false;
	if (aj_intersection_is_due(eddy, frame, partners, matches))
	{
		if (aj_intersection_prepare(eddy, frame,
									aj_set_with(partners, frame->choice)))
			return true;
	}
	else if (!aj_ask_shortcut(eddy, pays(eddy, frame, partners, matches)))
		return false;
	aj_set_foreach(i, partners)
	{
		if (choices[i].kind == AJ_CHOICE_LOOKUP)
		{
			aj_frame_redirect(frame, choices[i].target);
			return true;
		}
	}
	if (aj_intersection_begin(eddy, frame,
							  aj_set_with(partners, frame->choice)))
		return true;
	/* A division would change the order of the tuples. */
	if (eddy->plan->nsort_keys > 0 && aj_eddy_driver(eddy)->number == 0)
		return false;
	if (pick_shortest(eddy, frame, partners) > (1 - AJ_LEAST_SAVING) * matches)
		return false;
	chosen->probe->enumerated += matches;
	aj_frame_begin_step(frame, AJ_FRAME_DIVIDING);
	frame->divided = aj_set_with(partners, frame->choice);
	aj_ready_set_observe(&frame->route_state->ready_set, frame->choice,
						 frame->batch.size, matches,
						 aj_eddy_lap(eddy, frame->batch.size * AJ_COST_MATCH));
	return true;
}

/*
 * Sends on the tuples that have picked the next partner.  They stay in this frame too,
 * since the first frame's tuples are those that will retire.
 */
void
aj_multiway_next(AjEddy *eddy, AjFrame *frame)
{
	const int choice = aj_set_next(&frame->divided, -1);
	const AjBatch *batch = &frame->batch;
	AjFrame *child;
	int n = 0;

	if (choice < 0)
	{
		frame->weight = 0;
		aj_frame_pop(eddy);
		return;
	}
	aj_set_remove(&frame->divided, choice);
	for (int i = 0; i < batch->size; i++)
	{
		eddy->positions[n] = i;
		n += frame->picks[i] == choice;
	}
	child = aj_frame_push_some(
		eddy, aj_route_without(eddy, frame->route_state, frame->outdated),
		batch->live, eddy->positions, n);
	child->settled = frame->route_state->ready_set.choices[choice].target;
	child->trail = frame->trail;
	child->weight = frame->weight * n / batch->size;
	if (choice != frame->choice)
		eddy->inputs[child->settled].counts.shortest_lists += n;
}
