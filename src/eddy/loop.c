/*-------------------------------------------------------------------------
 *
 * loop.c
 *	  The routing loop: aj_eddy_route(), at the end of this file.
 *
 * Each turn of the loop does one bounded thing: begin or retire a driving batch, take
 * the top batch one step on, or let the policy reconsider.  It can return to its caller
 * between any two.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "eddy/parallel/parallel.h"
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
	return (aj_has_queue(eddy) && aj_task_extend(eddy)) ||
		   (eddy->spiller != NULL && aj_drain_next(eddy));
}

/* Stores the driver's next rows while the policy asks; true if it had to wait. */
static bool
scout_driver(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	AjInput *driver = aj_eddy_driver(eddy);

	while (policy->switches_driver && !driver->scan->exhausted &&
		   !aj_memory_is_half_used(eddy) &&
		   policy->routing.scouts_driver(policy))
	{
		if (aj_wait_for_input(eddy, driver))
			return true;
		aj_input_build(eddy, driver);
	}
	return false;
}

/* A child plan applies the filters itself, so a row from there has been tested too. */
static void
release_tested_inputs(AjEddy *eddy)
{
	const AjSet held = eddy->plan->held;

	aj_set_foreach(number, held)
	{
		const AjInput *input = &eddy->inputs[number];

		if (input->plan->hold == AJ_HOLD_UNTIL_TESTED &&
			(input->is_tested || input->counts.lookup_passed > 0))
		{
			aj_plan_release(eddy->plan, number);
			aj_routes_forget(eddy);
			aj_review_soon(&eddy->policy);
		}
	}
}

/* Does what needs an empty stack; false if no driving batch is to follow yet. */
static bool
between_batches(AjEddy *eddy)
{
	release_tested_inputs(eddy);
	aj_routes_trim(eddy);
	if (eddy->spiller && aj_drain_is_due(eddy) && aj_drain_next(eddy))
		return false;
	if (scout_driver(eddy))
		return false;
	if (!eddy->stairs_full)
		aj_migrate(eddy);
	if (aj_has_streams(eddy))
		aj_streams_check_memory(eddy);
	return eddy->phase != AJ_PHASE_DONE && !aj_wait_before_batch(eddy);
}

static void
begin_batch(AjEddy *eddy)
{
	AjFrame *frame = aj_frame_next(eddy);

	if (!aj_drive_begin(eddy, &frame->batch))
	{
		if (!find_more_work(eddy))
			eddy->phase = AJ_PHASE_DONE;
	}
	else if (frame->batch.size > 0)
	{
		const int driver = aj_eddy_driver(eddy)->number;

		frame->route_state = aj_route_start(eddy);
		frame->trail = aj_trail_step(eddy->history.routes, driver);
		frame->weight = frame->batch.size;
		frame->station = AJ_FROM_SCAN(eddy->plan->ninputs, driver);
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

		if (input != AJ_NONE && !aj_set_has(eddy->plan->held, input) &&
			!aj_memory_is_half_used(eddy) &&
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

/*
 * aj_eddy_route
 *		Route batches until there is output, or a head start is over; false if done.
 */
bool
aj_eddy_route(AjEddy *eddy)
{
	while (eddy->phase == AJ_PHASE_RUN)
	{
		AjFrame *top = aj_frame_top(eddy);

		CHECK_FOR_INTERRUPTS();
		if (top == NULL && eddy->drive.active)
		{
			/* The driving batch has been through everything. */
			aj_drive_finish(eddy, &eddy->frames[0]->batch);
			if (aj_has_queue(eddy))
				eddy->next_poll = 0;
			if (eddy->output.nrows > 0)
				return true;
		}
		else if (top && top->batch.size == 0)
			aj_frame_pop(eddy);
		else if (top && top->route_state->ready_set.nchoices == 0)
		{
			/* Nothing is left to join, so these are results. */
			if (eddy->aggregator)
				aj_fold_deposit(eddy, top);
			else if (aj_output_add(eddy, top))
				return true;
		}
		else if (aj_eddy_now(eddy) >= eddy->next_poll)
		{
			if (aj_parallel_poll(eddy))
				return true;
		}
		else if (adapt(eddy))
			continue;
		else if (top)
			aj_frame_step(eddy, top);
		else if (between_batches(eddy))
			begin_batch(eddy);
	}
	return false;
}
