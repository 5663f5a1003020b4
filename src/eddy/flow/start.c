/*-------------------------------------------------------------------------
 *
 * start.c
 *	  Start and stop a scan: at first, for a rescan, or for another process's task.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/flow/flow.h"
#include "eddy/input/input.h"

/* Tests the conditions that read no input, and takes stock of the SteMs. */
void
aj_eddy_start(AjEddy *eddy)
{
	ListCell *cell;

	Assert(eddy->status->phase == AJ_PHASE_START);
	aj_status_set_phase(eddy->status, AJ_PHASE_RUN);
	foreach(cell, eddy->gates)
	{
		NullableDatum open = aj_expr_constant(lfirst(cell));

		if (open.isnull || !DatumGetBool(open.value))
		{
			aj_status_set_phase(eddy->status, AJ_PHASE_DONE);
			return;
		}
	}
	if (aj_is_on_tree(eddy))
		aj_stairs_start(eddy);
	aj_inputs_publish(eddy);
}

/* Forgets the tuples in flight and closes all files.  The eddy can then only be restarted. */
void
aj_eddy_stop(AjEddy *eddy)
{
	aj_drive_cancel(eddy);
	aj_spill_end(eddy);
}

/*
 * Prepares a new scan.  The inputs in "stale" are read again, as are all that they
 * shaped.
 */
static void
restart(AjEddy *eddy, AjSet stale)
{
	Assert(eddy->depth == 0 && !eddy->drive.active && eddy->spiller == NULL);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		aj_input_restart(eddy, input, aj_set_overlap(input->shaped_by, stale));
		input->is_recounted = false;
		input->turn_size = 1;
		input->model->reuses =
			aj_set_has(eddy->changed, i) ? 0 : input->model->reuses + 1;
	}
	if (aj_is_on_tree(eddy) || !aj_set_is_empty(eddy->stairs.chained))
		aj_stairs_clear(eddy);
	aj_folds_forget(eddy);
	if (eddy->last_pass)
		aj_last_pass_rewind(eddy);

	/* Each scan must try again for the order of the first input. */
	if (eddy->plan->nsort_keys > 0)
		aj_status_set_driver(eddy->status, 0);
	aj_policy_rescan(&eddy->policy);
	eddy->consumed = AJ_EMPTY_SET;
	aj_status_set_phase(eddy->status, AJ_PHASE_START);
}

/*
 * Prepares a stopped eddy for a rescan, in which the rows of some inputs have changed.
 * Each SteM and cache that is still whole and right is kept, as are routes and statistics.
 */
void
aj_eddy_restart(AjEddy *eddy, AjSet changed)
{
	const bool has_begun = eddy->status->phase != AJ_PHASE_START;
	AjSet stale;

	aj_streams_resume(eddy);
	eddy->changed = changed;
	eddy->rescanned |= has_begun;
	stale = aj_set_union(changed, eddy->consumed);
	for (int i = 0; i < eddy->plan->ninputs && has_begun; i++)
		eddy->inputs[i].counts.restarts +=
			aj_set_overlap(eddy->inputs[i].shaped_by, stale);
	restart(eddy, stale);
}

/* Prepares a stopped eddy for a task, forgetting all rows but those in some complete SteMs. */
void
aj_eddy_restart_keeping(AjEddy *eddy, AjSet kept)
{
	aj_streams_suspend(eddy);
	aj_set_foreach(i, kept)
		eddy->inputs[i].shaped_by = aj_set_of(i);
	eddy->changed = aj_set_minus(aj_set_first(eddy->plan->ninputs), kept);
	restart(eddy, eddy->changed);
}
