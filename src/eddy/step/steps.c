/*-------------------------------------------------------------------------
 *
 * steps.c
 *	  Choose a batch's next join step, and take it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/route/frame.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/step/step.h"
#include "eddy/symmetric/symmetric.h"

static void
begin_crossing(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
			   const AjStep *step)
{
	aj_frame_visit(eddy, frame, choice->target, frame->batch.size);
	if (step->end != AJ_NONE)
		aj_stairs_store(eddy, step->end, &frame->batch,
						frame->route_state->ready_set.done,
						aj_eddy_driver(eddy)->number);
	if (!eddy->on_tree)
		aj_chain_restore_rows(eddy, step->stair);
	aj_crossing_begin(eddy, &frame->crossing, step->stair, frame->route_state,
					  eddy->on_tree ? choice->probe : NULL);
	frame->matches = 0;
	frame->cost =
		aj_eddy_lap(eddy, frame->batch.size * aj_probe_row_cost(choice->probe));
}

static void
cross(AjEddy *eddy, AjFrame *frame)
{
	const AjShelfCursor *cursor = &frame->crossing.cursor;
	const int started = aj_cursor_is_done(cursor) ? 0 : cursor->expansion.tuple;
	AjFrame *child = aj_frame_next(eddy);
	const AjStep *step = aj_crossing_next(eddy, &frame->crossing, &frame->batch,
										  eddy->expansion_size, &child->batch);

	if (step == NULL)
	{
		aj_ready_set_observe(&frame->route_state->ready_set, frame->choice,
							 frame->batch.size, frame->matches,
							 frame->cost + aj_eddy_lap(eddy, 0));
		aj_frame_pop(eddy);
		return;
	}
	frame->matches += child->batch.size;
	frame->cost += aj_eddy_lap(eddy, child->batch.size * AJ_COST_MATCH);
	aj_frame_push_matches(eddy, frame, child, step,
						  cursor->expansion.tuple - started,
						  cursor->nmatched - started);
}

/*
 * A tuple is deferred only once it has met all streams, since they will have
 * grown by the time it comes back.  True if that changes the frame's choice.
 */
static bool
meet_streams_first(const AjEddy *eddy, AjFrame *frame)
{
	const AjReadySet *ready_set = &frame->route_state->ready_set;
	AjSet streams = aj_set_minus(eddy->policy.model.streams, ready_set->done);
	int best = AJ_NONE;

	if (eddy->inputs[ready_set->choices[frame->choice].target].spill == NULL ||
		aj_set_is_empty(streams))
		return false;
	for (int i = 0; i < ready_set->nchoices; i++)
	{
		if (aj_set_has(streams, ready_set->choices[i].target) &&
			(best == AJ_NONE || ready_set->choices[best].needless))
			best = i;
	}
	frame->choice = best;
	return true;
}

static int
choose(AjEddy *eddy, AjFrame *frame)
{
	int forced = frame->forced;

	frame->forced = AJ_NONE;
	if (forced == AJ_NONE && frame->settled != AJ_NONE &&
		aj_set_has(aj_route_remaining(eddy, frame->route_state),
				   frame->settled))
		forced = frame->settled;
	return forced != AJ_NONE ?
			   aj_route_choice_for(frame->route_state, forced) :
			   aj_policy_choose(&eddy->policy, &frame->route_state->ready_set,
								frame->batch.size);
}

/* Takes, or goes on with, the next step of a batch that has inputs to join. */
void
aj_frame_step(AjEddy *eddy, AjFrame *frame)
{
	bool fresh = frame->choice == AJ_NONE;
	const AjChoice *choice;
	AjStep *step;

	if (frame->folding)
	{
		aj_fold_resume(eddy, frame);
		return;
	}
	if (frame->dividing)
	{
		aj_multiway_next(eddy, frame);
		return;
	}
	if (fresh)
		frame->choice = choose(eddy, frame);
	if (unlikely(eddy->spiller != NULL))
		fresh |= meet_streams_first(eddy, frame);
	choice = aj_frame_choice(frame);
	step = aj_route_step(eddy, frame->route_state, frame->choice);

	if (choice->kind == AJ_CHOICE_LOOKUP)
		aj_frame_look_up(eddy, frame, choice, step);
	else if (choice->kind == AJ_CHOICE_EXPAND && fresh)
		aj_frame_begin_expansion(eddy, frame, true);
	else if (choice->kind == AJ_CHOICE_EXPAND)
		aj_frame_expand(eddy, frame, choice, step);
	else
	{
		if (fresh)
			begin_crossing(eddy, frame, choice, step);
		cross(eddy, frame);
	}
}
