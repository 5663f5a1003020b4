/*-------------------------------------------------------------------------
 *
 * eddy.c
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

#include "eddy/crew.h"
#include "eddy/fold.h"
#include "eddy/overlap.h"

/* Held-back output is released when it reaches either. */
#define AJ_MAX_HELD_ROWS 2048
#define AJ_MAX_HELD_BYTES ((Size) 256 * 1024)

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

/* Adds a finished batch to the output; true if the output is to leave now. */
static bool
emit(AjEddy *eddy, AjFrame *frame)
{
	AjStore *output = &eddy->output;
	const AjBatch *batch = &frame->batch;
	bool hold = eddy->depth > 1 && aj_drive_holds_output(eddy);
	uint32 first = aj_store_grow(output, batch->size);

	for (int i = 0; i < eddy->output_layout.ncolumns; i++)
	{
		AjColumnRef ref = eddy->evaluator->refs[eddy->output_places[i]];

		aj_store_fill(output, i, first, aj_batch_column(batch, ref),
					  batch->ids[ref.input], batch->size, hold);
	}
	aj_eddy_lap(eddy, batch->size * eddy->output_layout.ncolumns);
	eddy->policy.model.emitted += batch->size;
	eddy->history.results += batch->size;
	aj_frame_visit(eddy, frame, AJ_TO_RESULT(eddy->plan->ninputs), batch->size);
	eddy->output_in_order =
		aj_eddy_driver(eddy)->number == 0 &&
		aj_set_is_empty(eddy->policy.model.streams) &&
		aj_set_is_empty(eddy->former_streams) &&
		(eddy->spiller == NULL || eddy->spiller->waiting == 0);
	aj_frame_pop(eddy);
	eddy->drive.released = !hold || output->nrows >= AJ_MAX_HELD_ROWS ||
						   output->block_bytes >= AJ_MAX_HELD_BYTES;
	return eddy->drive.released;
}

static void
review(AjEddy *eddy, bool may_switch)
{
	double started = aj_eddy_now(eddy);
	AjVerdict verdict = eddy->policy.routing.review(&eddy->policy, may_switch);
	bool switches = verdict.driver != aj_eddy_driver(eddy)->number;
	AjFrame *top = eddy->depth > 0 ? eddy->frames[eddy->depth - 1] : NULL;

	eddy->drive.preparation += aj_eddy_now(eddy) - started;
	if (top && (switches || verdict.restart))
		aj_drive_drop(eddy, &eddy->frames[0]->batch);
	else if (top && top->choice != AJ_NONE &&
			 top->stop->fork.choices[top->choice].kind == AJ_CHOICE_LOOKUP)
		top->choice = AJ_NONE; /* it was waiting for a build */
	if (switches)
		aj_drive_switch(eddy, verdict.driver);
	else if (verdict.overtaken != verdict.overtaker)
		aj_history_switch(&eddy->history,
						  (AjSwitch){AJ_SWITCH_ROUTE, verdict.overtaken,
									 verdict.overtaker,
									 eddy->policy.model.driven});
}

/* Gives the policy its turn if that is due; true if it took one. */
static inline bool
adapt(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	double now = aj_eddy_now(eddy);

	if (now >= policy->next_full_review &&
		(!eddy->drive.active || aj_drive_can_drop(eddy)))
		review(eddy, true);
	else if (now >= policy->next_review)
		review(eddy, false);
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
			else if (emit(eddy, top))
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
