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

#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/loop.h"
#include "eddy/parallel/parallel.h"
#include "eddy/step/step.h"

/* Brings the next deferred tuples back from disk; false if none is waiting. */
static bool
resume_deferred(AjEddy *eddy)
{
	AjInput *loaded = aj_drain_next(eddy);

	if (eddy->depth > 0)
	{
		aj_frame_look_up_loaded(eddy, aj_frame_top(eddy), loaded);
		aj_budget_measure(&eddy->budget);
	}
	return loaded != NULL;
}

/* Takes a full join's last pass one step on; false if it is over. */
static bool
resume_last_pass(AjEddy *eddy)
{
	AjInput *input = aj_last_pass_next(eddy);

	if (eddy->depth > 0)
		aj_frame_skip_probe(eddy, aj_frame_top(eddy), input);
	return input != NULL;
}

/*
 * Ends the hold on each input whose awaited filter has been applied to some row.  A child
 * plan applies the filters itself, so a row from there has been tested too.
 */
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
	if (eddy->spiller && aj_drain_is_due(eddy) && resume_deferred(eddy))
		return false;
	if (aj_driver_scout(eddy))
		return false;
	aj_migrate(eddy);
	if (aj_has_streams(eddy))
		aj_streams_check_memory(eddy);
	return eddy->status->phase != AJ_PHASE_DONE && !aj_wait_before_batch(eddy);
}

/*
 * Begins the next driving batch.  Once the driver has ended, there may be another task,
 * then deferred tuples, and then a last pass.
 */
static void
begin_batch(AjEddy *eddy)
{
	if (!aj_driver_next_batch(eddy) &&
		!(aj_has_queue(eddy) && aj_task_extend(eddy)) &&
		!(eddy->spiller && resume_deferred(eddy)) &&
		!(eddy->last_pass && resume_last_pass(eddy)))
		aj_status_set_phase(eddy->status, AJ_PHASE_DONE);
}

/* Do results now come in the order of the first input's scan? */
static bool
keeps_order(const AjEddy *eddy)
{
	return aj_eddy_driver(eddy)->number == 0 &&
		   aj_eddy_allows(eddy, AJ_FEATURE_ORDERED_OUTPUT) &&
		   (eddy->spiller == NULL || eddy->spiller->waiting == 0 ||
			eddy->plan->is_paced);
}

/* Gives the top frame's tuples to the sink; true if its output is to leave now. */
static bool
deliver(AjEddy *eddy, AjFrame *frame)
{
	AjSink *sink = eddy->sink;
	const int size = frame->batch.size;

	/* The first frame is the driving batch itself, which is about to retire. */
	const bool may_hold = eddy->depth > 1 && aj_drive_holds_output(eddy);
	AjIntake intake;

	Assert(aj_set_is_empty(aj_route_remaining(eddy, frame->route_state)));
	Assert(aj_set_within(aj_set_minus(sink->inputs, frame->route_state->folded),
						 frame->batch.live));
	intake = sink->methods->consume(sink, &frame->batch,
									frame->route_state->factors, may_hold);
	Assert(intake != AJ_INTAKE_HELD || may_hold);
	aj_eddy_lap(eddy, size * sink->tuple_cost);
	aj_frame_visit(eddy, frame, AJ_TO_RESULT(eddy->plan->ninputs), size);
	aj_frame_pop(eddy);
	if (intake != AJ_INTAKE_HELD)
		aj_drive_release(eddy);
	if (intake != AJ_INTAKE_ABSORBED)
	{
		eddy->policy.model.emitted += size;
		sink->is_in_order = keeps_order(eddy);
	}
	return intake == AJ_INTAKE_READY;
}

/* Reads ahead in an input whose size the policy would like to know. */
static void
scout(AjEddy *eddy)
{
	const double started = aj_eddy_now(eddy);
	const int input = aj_ask_scout(eddy);

	if (input == AJ_NONE || aj_memory_is_half_used(eddy) ||
		!aj_input_is_ready(eddy, &eddy->inputs[input]))
		return;
	aj_input_build(eddy, &eddy->inputs[input]);
	aj_review_scouted(&eddy->policy, aj_eddy_now(eddy) - started);
}

/* Gives the policy its turn if that is due; true if it took one. */
static inline bool
adapt(AjEddy *eddy)
{
	const AjPolicy *policy = &eddy->policy;
	const double now = aj_eddy_now(eddy);

	if (now >= policy->next_full_review &&
		aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		(!eddy->drive.active || aj_drive_can_drop(eddy)))
		aj_driver_review(eddy, true);
	else if (now >= policy->next_review)
		aj_driver_review(eddy, false);
	else if (now >= policy->next_scout &&
			 aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER))
		scout(eddy);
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
	while (eddy->status->phase == AJ_PHASE_RUN)
	{
		AjFrame *top = aj_frame_top(eddy);

		CHECK_FOR_INTERRUPTS();
		aj_watch_tick(eddy->watch);
		if (top == NULL && eddy->drive.active)
		{
			/* The driving batch has been through everything. */
			aj_drive_finish(eddy);
			if (aj_has_queue(eddy))
				aj_parallel_poll_soon(eddy);
			if (aj_sink_peek(eddy->sink))
				return true;
		}
		else if (top && top->batch.size == 0)
			aj_frame_pop(eddy);
		else if (top && top->route_state->ready_set.nchoices == 0)
		{
			/* Nothing is left to join, so these are results of a branch or of the whole. */
			if (top->route_state->scope)
				aj_fold_deposit(eddy, top);
			else if (deliver(eddy, top))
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
