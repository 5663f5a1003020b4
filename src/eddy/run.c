/*-------------------------------------------------------------------------
 *
 * run.c
 *	  The calls by which a node runs its eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/parallel/parallel.h"
#include "eddy/eddy.h"
#include "eddy/input/input.h"
#include "eddy/loop.h"

typedef struct AjCall
{
	MemoryContext caller;
	int64 began;
	int64 charged;
} AjCall;

/* The nanoseconds that this process has charged to any eddy. */
static int64 charged_time;

static AjCall
enter(AjEddy *eddy)
{
	return (AjCall){MemoryContextSwitchTo(eddy->budget.context),
					aj_nanoseconds(), charged_time};
}

/* Eddies in child plans have been charged their own time meanwhile. */
static void
leave(AjEddy *eddy, AjCall call)
{
	const int64 time =
		aj_nanoseconds() - call.began - (charged_time - call.charged);

	eddy->history.time += (double) time;
	charged_time += time;
	MemoryContextSwitchTo(call.caller);
}

/* Only the first run tells whether the query has been asked for all of its rows at once. */
static void
expect_interruptions(AjEddy *eddy)
{
	aj_plan_for_interruptions(eddy->plan);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (eddy->plan->inputs[i].is_remote)
			aj_model_forget_retired(&eddy->policy.model, i, 0);
	}
}

static bool
run(AjEddy *eddy)
{
	if (eddy->phase == AJ_PHASE_START)
	{
		if (eddy->history.scans++ == 0 &&
			eddy->estate != aj_uninterrupted_query)
			expect_interruptions(eddy);
		aj_eddy_start(eddy);
	}
	while (eddy->phase != AJ_PHASE_END && !aj_eddy_route(eddy))
	{
		/* The node may not be ended for a long time yet. */
		AjScan *driver = aj_eddy_driver(eddy)->scan;

		aj_scan_release(driver);
		if (!aj_has_queue(eddy) ||
			!aj_task_await(eddy, eddy->phase == AJ_PHASE_DONE))
			eddy->phase = AJ_PHASE_END;
	}
	return eddy->phase != AJ_PHASE_END;
}

static bool
resume(AjEddy *eddy)
{
	bool goes_on;

	aj_clock_resume(&eddy->policy.model.clock);
	if (eddy->parallel == NULL || eddy->phase == AJ_PHASE_END)
		return run(eddy);
	aj_parallel_enter(eddy);
	goes_on = run(eddy);
	aj_parallel_exit(eddy);
	return goes_on;
}

/*
 * aj_eddy_run
 *		Replace the rows in eddy->output by the next ones; false at the end.
 *
 * The values in the output are good until the next call.
 */
bool
aj_eddy_run(AjEddy *eddy)
{
	const AjCall call = enter(eddy);
	bool found;

	aj_store_clear(&eddy->output);
	found =
		resume(eddy) || (eddy->aggregator &&
						 aj_aggregator_next(eddy->aggregator, &eddy->output));
	aj_wait_for_replies(eddy);
	leave(eddy, call);
	return found;
}

/* The same for a partial aggregate: returns the next parcel of groups, or NULL. */
bytea *
aj_eddy_run_partial(AjEddy *eddy)
{
	const AjCall call = enter(eddy);
	bytea *parcel;

	resume(eddy);
	parcel = eddy->keeps_groups ? NULL : aj_aggregator_pack(eddy->aggregator);
	leave(eddy, call);
	return parcel;
}

/*
 * aj_eddy_keep_groups
 *		Make a partial eddy keep its groups, for the caller to add others' to and finish.
 *
 * "outputs" replaces that field of the aggregator, which is returned.
 */
AjAggregator *
aj_eddy_keep_groups(AjEddy *eddy, int *outputs)
{
	eddy->keeps_groups = true;
	eddy->aggregator->outputs = outputs;
	return eddy->aggregator;
}

/*
 * aj_eddy_run_alone
 *		Give a parallel eddy that aggregates a head start, before there are workers.
 *
 * Returns false as soon as they seem to be worth the time that launching them takes.
 * The process then has the whole of what is left, and must join the board first.
 */
bool
aj_eddy_run_alone(AjEddy *eddy, double launch_time)
{
	const AjCall call = enter(eddy);
	bool goes_on;

	eddy->parallel->alone_since = aj_nanoseconds();
	eddy->parallel->launch_time = launch_time;
	goes_on = resume(eddy);
	eddy->parallel->alone_since = 0;
	eddy->parallel->has_head_start = goes_on;
	leave(eddy, call);
	return !goes_on;
}
