/*-------------------------------------------------------------------------
 *
 * steps.c
 *	  Choose a batch's next join step, and take it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/step/step.h"

static void
begin_crossing(AjEddy *eddy, AjFrame *frame, const AjChoice *choice,
			   const AjStep *step)
{
	aj_frame_begin_step(frame, AJ_FRAME_CROSSING);
	aj_frame_visit(eddy, frame, choice->target, frame->batch.size);
	if (step->end != AJ_NONE)
		aj_stairs_store(eddy, step->end, &frame->batch,
						frame->route_state->ready_set.done,
						aj_eddy_driver(eddy)->number);
	if (!aj_is_on_tree(eddy))
		aj_chain_restore_rows(eddy, step->stair);
	aj_crossing_begin(eddy, &frame->crossing, step->stair, frame->route_state,
					  aj_is_on_tree(eddy) ? choice->probe : NULL);
	frame->matches = 0;
	frame->cost =
		aj_eddy_lap(eddy, frame->batch.size * aj_probe_row_cost(choice->probe));
}

/* Pushes a frame with the next matches from the STAIR, or pops this one at the end. */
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
 * A tuple is deferred only once it has met all streams, since they will have grown by the
 * time that it comes back.  Returns the choice to take in place of a spilled input's.
 */
static int
meet_streams_first(const AjEddy *eddy, const AjReadySet *ready_set, int choice)
{
	AjSet streams;
	int best = AJ_NONE;

	if (likely(eddy->inputs[ready_set->choices[choice].target].spill == NULL))
		return choice;
	streams = aj_set_minus(eddy->status->facts.streams, ready_set->done);
	for (int i = 0; i < ready_set->nchoices; i++)
	{
		if (aj_set_has(streams, ready_set->choices[i].target) &&
			(best == AJ_NONE || ready_set->choices[best].needless))
			best = i;
	}
	return best != AJ_NONE ? best : choice;
}

/* Returns the frame's next choice.  The policy decides, unless an input is forced. */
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
			   aj_ask_choice(eddy, &frame->route_state->ready_set,
							 frame->batch.size);
}

static void
begin_step(AjEddy *eddy, AjFrame *frame, int number)
{
	const AjChoice *choice;
	const AjStep *step;

	frame->choice =
		meet_streams_first(eddy, &frame->route_state->ready_set, number);
	choice = aj_frame_choice(frame);
	step = aj_frame_chosen_step(eddy, frame);
	Assert(aj_set_has(
		aj_plan_ready_inputs(eddy->plan, frame->route_state->ready_set.done),
		choice->target));
	if (choice->kind == AJ_CHOICE_LOOKUP)
	{
		aj_frame_begin_step(frame, AJ_FRAME_LOOKING_UP);
		aj_frame_look_up(eddy, frame);
	}
	else if (choice->kind == AJ_CHOICE_EXPAND)
		aj_frame_begin_expansion(eddy, frame, true);
	else
	{
		begin_crossing(eddy, frame, choice, step);
		cross(eddy, frame);
	}
}

/* Retries a lookup that had to wait.  Its input may have been spilled meanwhile. */
static void
resume_lookup(AjEddy *eddy, AjFrame *frame)
{
	const int choice = frame->choice;

	aj_frame_end_step(frame, frame->route_state);
	begin_step(eddy, frame, choice);
}

/* Takes, or goes on with, the next step of the top batch, which has inputs to join. */
void
aj_frame_step(AjEddy *eddy, AjFrame *frame)
{
	Assert(aj_frame_is_top(eddy, frame) && frame->batch.size > 0);
	switch (frame->state)
	{
		case AJ_FRAME_CHOOSING:
			begin_step(eddy, frame, choose(eddy, frame));
			break;
		case AJ_FRAME_LOOKING_UP:
			resume_lookup(eddy, frame);
			break;
		case AJ_FRAME_EXPANDING:
			aj_frame_expand(eddy, frame, aj_lists_next);
			break;
		case AJ_FRAME_USING_INDEX:
			aj_frame_expand(eddy, frame, aj_indexed_next);
			break;
		case AJ_FRAME_LOOPING:
			aj_frame_expand(eddy, frame, aj_index_loop_next);
			break;
		case AJ_FRAME_INTERSECTING:
			aj_frame_expand(eddy, frame, aj_intersection_next);
			break;
		case AJ_FRAME_DIVIDING:
			aj_multiway_next(eddy, frame);
			break;
		case AJ_FRAME_CROSSING:
			cross(eddy, frame);
			break;
		case AJ_FRAME_FOLDING:
			aj_fold_resume(eddy, frame);
			break;
	}
}
