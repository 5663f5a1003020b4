/*-------------------------------------------------------------------------
 *
 * frame.c
 *	  The stack of batches in flight.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/frame.h"

/* An expansion may come after a fold and a division of the batch. */
#define AJ_FRAMES_PER_INPUT 3

void
aj_frames_init(AjEddy *eddy)
{
	eddy->frames =
		palloc0(sizeof(AjFrame *) * AJ_FRAMES_PER_INPUT * eddy->plan->ninputs);
}

/* Returns the frame above the top one, for the caller to fill and push. */
AjFrame *
aj_frame_next(AjEddy *eddy)
{
	AjFrame *frame;

	Assert(eddy->depth < AJ_FRAMES_PER_INPUT * eddy->plan->ninputs);
	frame = eddy->frames[eddy->depth];
	if (frame == NULL)
	{
		frame = eddy->frames[eddy->depth] = palloc0(sizeof(AjFrame));
		aj_batch_init(&frame->batch, aj_entry_place(eddy) + 1, eddy->batch_size,
					  eddy->rows);
	}
	frame->state = AJ_FRAME_CHOOSING;
	frame->choice = frame->forced = frame->settled = AJ_NONE;
	frame->outdated = AJ_EMPTY_SET;
	if (eddy->depth > 0)
		frame->station = eddy->frames[eddy->depth - 1]->station;
	return frame;
}

/* Pushes a frame with some inputs of the top frame's tuples at these positions. */
AjFrame *
aj_frame_push_some(AjEddy *eddy, AjRouteState *route_state, AjSet inputs,
				   const uint32 *positions, int n)
{
	const AjBatch *from = &eddy->frames[eddy->depth - 1]->batch;
	AjFrame *child = aj_frame_next(eddy);

	Assert(aj_set_within(inputs, from->live));
	child->batch.live = AJ_EMPTY_SET;
	child->batch.size = n;
	aj_set_foreach(input, inputs)
		aj_gather_ids(aj_batch_add_input(&child->batch, input),
					  from->ids[input], positions, n);
	child->route_state = route_state;
	aj_frame_push(eddy);
	return child;
}

void
aj_frame_pop(AjEddy *eddy)
{
	const AjFrame *frame = aj_frame_top(eddy);

	Assert(frame != NULL);
	aj_trail_end(frame->trail, frame->weight);
	eddy->depth--;
}
