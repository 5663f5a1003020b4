/*-------------------------------------------------------------------------
 *
 * loop.c
 *	  The routing loop.
 *
 * Each turn of the loop does one bounded thing: begin or retire a driving
 * batch, take the top batch one step on, or let the policy reconsider.  It can
 * return to its caller between any two.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/crew/crew.h"
#include "eddy/drive/drive.h"
#include "eddy/input/input.h"
#include "eddy/loop.h"
#include "eddy/route/frame.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/spill/memory.h"
#include "eddy/spill/spill.h"
#include "eddy/step/step.h"
#include "eddy/symmetric/symmetric.h"

/* The driver has ended; false unless there is other work. */
static bool
find_more_work(AjEddy *eddy)
{
	return (aj_has_board(eddy) && aj_task_extend(eddy)) ||
		   (eddy->spiller != NULL && aj_drain_next(eddy));
}

static void
begin_batch(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	AjFrame *frame = aj_frame_next(eddy);

	aj_stops_trim(eddy);
	if (eddy->spiller && aj_drain_is_due(eddy) && aj_drain_next(eddy))
		return;
	while (policy->switches_driver && !aj_eddy_driver(eddy)->scan->exhausted &&
		   !aj_memory_is_half_used(eddy) &&
		   policy->routing.scouts_driver(policy))
	{
		if (aj_overlap_wait(eddy, aj_eddy_driver(eddy)))
			return;
		aj_input_build(eddy, aj_eddy_driver(eddy));
	}
	if (!eddy->stairs_full)
		aj_migrate(eddy);
	if (!aj_set_is_empty(policy->model.streams))
		aj_streams_check_memory(eddy);
	if (eddy->phase == AJ_PHASE_DONE || aj_overlap_delays_batch(eddy))
		return;
	if (!aj_drive_begin(eddy, &frame->batch))
	{
		if (!find_more_work(eddy))
			eddy->phase = AJ_PHASE_DONE;
	}
	else if (frame->batch.size > 0)
	{
		frame->stop = aj_route_start(eddy);
		frame->trail =
			aj_trail_step(eddy->history.routes, aj_eddy_driver(eddy)->number);
		frame->weight = frame->batch.size;
		frame->station =
			AJ_FROM_SCAN(eddy->plan->ninputs, aj_eddy_driver(eddy)->number);
		eddy->depth++;
	}
}

/* Gives the policy its turn if that is due; true if it took one. */
static inline bool
adapt(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	double now = aj_eddy_now(eddy);

	if (now >= policy->next_full_review &&
		(!eddy->drive.active || aj_drive_can_drop(eddy)))
		aj_drive_review(eddy, true);
	else if (now >= policy->next_review)
		aj_drive_review(eddy, false);
	else if (now >= policy->next_scout)
	{
		int input = policy->routing.choose_scout(policy);

		if (input != AJ_NONE && !aj_memory_is_half_used(eddy) &&
			aj_input_is_ready(eddy, &eddy->inputs[input]))
		{
			aj_input_build(eddy, &eddy->inputs[input]);
			aj_review_scouted(policy, aj_eddy_now(eddy) - now);
		}
	}
	else
		return false;
	return true;
}

/* True if it has output, or a head start is over; false if it is done. */
bool
aj_eddy_route(AjEddy *eddy)
{
	while (eddy->phase == AJ_PHASE_RUN)
	{
		AjFrame *top = eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;

		CHECK_FOR_INTERRUPTS();
		if (top == NULL && eddy->drive.active)
		{
			aj_drive_finish(eddy, &eddy->frames[0]->batch);
			if (aj_has_board(eddy))
				eddy->next_poll = 0;
			if (eddy->output.nrows > 0)
				return true;
		}
		else if (top && top->batch.size == 0)
			aj_frame_pop(eddy);
		else if (top && top->stop->fork.nchoices == 0)
		{
			if (eddy->aggregator)
				aj_fold_deposit(eddy, top);
			else if (aj_output_add(eddy, top))
				return true;
		}
		else if (aj_eddy_now(eddy) >= eddy->next_poll)
		{
			if (aj_crew_poll(eddy))
				return true;
		}
		else if (adapt(eddy))
			continue;
		else if (top)
			aj_frame_step(eddy, top);
		else
			begin_batch(eddy);
	}
	return false;
}
