/*-------------------------------------------------------------------------
 *
 * run.c
 *	  The calls by which a node runs its eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/eddy.h"
#include "eddy/flow/flow.h"
#include "eddy/loop.h"
#include "eddy/parallel/parallel.h"

/* This process has charged so many nanoseconds to all of its eddies. */
static int64 charged_time;

/* Begins a call from the node, and returns the caller's memory context. */
static MemoryContext
enter(AjEddy *eddy)
{
	eddy->call_began = aj_nanoseconds();
	eddy->charged_before_call = charged_time;
	return MemoryContextSwitchTo(eddy->budget.context);
}

/*
 * Charges the eddy for the present call, if there is one, less what eddies in child plans
 * were charged meanwhile.  After a cancel, those must therefore be stopped first.
 */
void
aj_eddy_stop_timing(AjEddy *eddy)
{
	int64 time;

	if (eddy->call_began == 0)
		return;
	time = aj_nanoseconds() - eddy->call_began -
		   (charged_time - eddy->charged_before_call);
	eddy->history.time += (double) time;
	charged_time += time;
	eddy->call_began = 0;
}

static void
leave(AjEddy *eddy, MemoryContext caller)
{
	aj_eddy_stop_timing(eddy);
	MemoryContextSwitchTo(caller);
}

/*
 * Restricts the plan for a query between whose rows other statements may run.  Only the
 * first run tells whether the query has been asked for all of its rows at once.
 */
static void
expect_interruptions(AjEddy *eddy)
{
	aj_plan_for_interruptions(eddy->plan);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (eddy->plan->inputs[i].is_remote)
			aj_remaining_reset(eddy, &eddy->inputs[i], false);
	}
}

static bool
run(AjEddy *eddy)
{
	if (eddy->status->phase == AJ_PHASE_START)
	{
		if (eddy->history.scans++ == 0 &&
			eddy->estate != aj_uninterrupted_query)
			expect_interruptions(eddy);
		aj_eddy_start(eddy);
	}
	while (eddy->status->phase != AJ_PHASE_END && !aj_eddy_route(eddy))
	{
		/* The node may not be ended for a long time yet, so no page stays pinned. */
		aj_scan_release(aj_eddy_driver(eddy)->scan);
		if (aj_has_queue(eddy) &&
			aj_task_await(eddy, eddy->status->phase == AJ_PHASE_DONE))
			continue;
		aj_status_set_phase(eddy->status, AJ_PHASE_END);
		aj_sink_finish(eddy->sink);
	}
	return eddy->status->phase != AJ_PHASE_END;
}

static bool
resume(AjEddy *eddy)
{
	bool goes_on;

	aj_clock_resume(&eddy->policy.model.clock);
	if (eddy->parallel == NULL || eddy->status->phase == AJ_PHASE_END)
		return run(eddy);
	aj_parallel_enter(eddy);
	goes_on = run(eddy);
	aj_parallel_exit(eddy);
	return goes_on;
}

/*
 * aj_eddy_run
 *		Replace the rows in the sink's output by the next ones; false at the end.
 *
 * The values in the output are good until the next call.
 */
bool
aj_eddy_run(AjEddy *eddy)
{
	MemoryContext caller = enter(eddy);
	bool found;

	aj_store_clear(&eddy->sink->output);
	found = resume(eddy) || aj_sink_next(eddy->sink);
	Assert(found == (eddy->sink->output.nrows > 0));
	aj_wait_for_replies(eddy);
	leave(eddy, caller);
	return found;
}

/*
 * aj_eddy_run_alone
 *		Give a parallel eddy that aggregates a head start, before there are workers.
 *
 * Returns false as soon as they seem to be worth the time that launching them takes.
 * The process then has the whole of what is left, and must join the work queue first.
 */
bool
aj_eddy_run_alone(AjEddy *eddy, double launch_time)
{
	MemoryContext caller = enter(eddy);
	bool goes_on;

	aj_parallel_begin_head_start(eddy, launch_time);
	goes_on = resume(eddy);
	aj_parallel_end_head_start(eddy, goes_on);
	leave(eddy, caller);
	return !goes_on;
}
