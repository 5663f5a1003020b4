/*-------------------------------------------------------------------------
 *
 * frame.c
 *	  The stack of batches in flight.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/route/frame.h"

/* The frame above the top one, for the caller to fill and push. */
AjFrame *
aj_frame_next(AjEddy *eddy)
{
	AjFrame **frame = &eddy->frames[eddy->depth];

	if (*frame == NULL)
	{
		*frame = palloc0(sizeof(AjFrame));
		aj_batch_init(&(*frame)->batch, aj_entry_place(eddy) + 1,
					  eddy->batch_size, eddy->rows);
	}
	(*frame)->choice = (*frame)->forced = (*frame)->settled = AJ_NONE;
	(*frame)->dividing = false;
	(*frame)->cond_index = NULL;
	(*frame)->intersection = NULL;
	(*frame)->folding = NULL;
	(*frame)->walking = false;
	(*frame)->outdated = AJ_EMPTY_SET;
	if (eddy->depth > 0)
		(*frame)->station = eddy->frames[eddy->depth - 1]->station;
	return *frame;
}

/* Pushes a frame with some inputs of the top frame's tuples at these positions. */
AjFrame *
aj_frame_push_some(AjEddy *eddy, AjRouteState *route_state, AjSet inputs,
				   const uint32 *positions, int n)
{
	const AjBatch *from = &eddy->frames[eddy->depth - 1]->batch;
	AjFrame *child = aj_frame_next(eddy);

	child->batch.live = AJ_EMPTY_SET;
	child->batch.size = n;
	aj_set_foreach(input, inputs)
		aj_gather_ids(aj_batch_add_input(&child->batch, input),
					  from->ids[input], positions, n);
	child->route_state = route_state;
	eddy->depth++;
	return child;
}

void
aj_frame_pop(AjEddy *eddy)
{
	AjFrame *frame = eddy->frames[--eddy->depth];

	aj_trail_end(frame->trail, frame->weight);
}
