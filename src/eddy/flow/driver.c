/*-------------------------------------------------------------------------
 *
 * driver.c
 *	  Put the driver's next rows in flight, and change the driver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/hooks.h"
#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"

/* Begins a driving batch, and pushes its frame unless it is empty; false if none is left. */
bool
aj_driver_next_batch(AjEddy *eddy)
{
	AjFrame *frame = aj_frame_next(eddy);
	const int size = eddy->hooks ?
						 eddy->hooks->before_batch(eddy, eddy->drive.size) :
						 eddy->drive.size;
	const bool from_store = aj_has_rows_to_drive(aj_eddy_driver(eddy)) ||
							aj_streams_take_turn(eddy);
	const int driver = aj_eddy_driver(eddy)->number;

	Assert(size > 0);
	if (!aj_drive_begin(eddy, &frame->batch, from_store ? size : 0))
		return false;
	if (frame->batch.size == 0)
		return true;
	frame->route_state = aj_route_start(eddy);
	frame->trail = aj_trail_step(eddy->history.routes, driver);
	frame->weight = frame->batch.size;
	frame->station = AJ_FROM_SCAN(eddy->plan->ninputs, driver);
	aj_frame_push(eddy);
	return true;
}

/* Stores the driver's next rows while the policy asks; true if it had to wait for them. */
bool
aj_driver_scout(AjEddy *eddy)
{
	AjInput *driver = aj_eddy_driver(eddy);

	while (!aj_memory_is_half_used(eddy) && aj_ask_scouts_driver(eddy))
	{
		if (aj_wait_for_input(eddy, driver))
			return true;
		aj_input_build(eddy, driver);
	}
	return false;
}

static void
switch_driver(AjEddy *eddy, int driver)
{
	AjInput *old = aj_eddy_driver(eddy);

	Assert(aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER));
	Assert(!eddy->drive.active && eddy->depth == 0);
	if (eddy->hooks)
		eddy->hooks->before_switch(eddy);
	aj_sharing_forget(&eddy->policy.sharing);
	aj_history_switch(&eddy->history,
					  (AjSwitch){AJ_SWITCH_DRIVER, old->number, driver,
								 eddy->policy.model.driven});

	/* From now on the old driver is probed, which must not find its retired rows. */
	aj_remaining_hide_retired(old);
	if (old->remaining->has_retired)
		aj_lookup_forget(old);
	aj_scan_release(old->scan);

	/* Memos and chains hold their inputs' rows as they were, so they cannot see any retire. */
	aj_folds_forget(eddy);
	if (aj_set_has(eddy->stairs.chained, driver))
		aj_stairs_demote_all(eddy);
	aj_status_set_driver(eddy->status, driver);
	aj_model_forget_driver(&eddy->policy.model);
	aj_model_refresh_input(&eddy->policy.model, old->number);
	aj_drive_resize(eddy, 1);
}

/* Lets the policy reconsider the route, and acts on its verdict. */
void
aj_driver_review(AjEddy *eddy, bool may_switch)
{
	const double started = aj_eddy_now(eddy);
	const AjVerdict verdict = aj_ask_review(eddy, may_switch);
	const bool switches = verdict.driver != aj_eddy_driver(eddy)->number;
	AjFrame *top = aj_frame_top(eddy);

	aj_eddy_count_preparation(eddy, aj_eddy_now(eddy) - started);
	if (top && (switches || verdict.restart))
		aj_drive_drop(eddy);
	else if (top && top->state == AJ_FRAME_LOOKING_UP)
	{
		/* It waits for a build, which the new route may not need. */
		aj_frame_end_step(top, top->route_state);
	}
	if (switches)
		switch_driver(eddy, verdict.driver);
	else if (verdict.overtaken != verdict.overtaker)
		aj_history_switch(&eddy->history,
						  (AjSwitch){AJ_SWITCH_ROUTE, verdict.overtaken,
									 verdict.overtaker,
									 eddy->policy.model.driven});
}

/* In an eddy that has just started again for a task, makes the task's input the driver. */
void
aj_driver_adopt(AjEddy *eddy, int driver)
{
	AjPolicy *policy = &eddy->policy;

	Assert(!eddy->drive.active && !aj_has_streams(eddy));
	aj_status_set_driver(eddy->status, driver);
	aj_model_forget_driver(&policy->model);

	/* The route of a policy that makes none may not begin with the driver. */
	if (eddy->status->mode == AJ_MODE_STREAM_TASK)
		aj_policy_end_streams(policy);
	else if (policy->route.order[0] == driver)
		aj_review_evaluate_route(policy);
}
