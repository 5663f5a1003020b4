/*-------------------------------------------------------------------------
 *
 * start.c
 *	  Start an eddy: at first, for a rescan, or for another process's task.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/parallel/parallel.h"
#include "eddy/drive/drive.h"
#include "eddy/eddy.h"
#include "eddy/input/input.h"
#include "eddy/loop.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/spill/spill.h"
#include "eddy/symmetric/symmetric.h"

/* Tests the conditions that read no input, and takes stock of the SteMs. */
void
aj_eddy_start(AjEddy *eddy)
{
	ListCell *cell;

	eddy->phase = AJ_PHASE_RUN;
	foreach(cell, eddy->gates)
	{
		NullableDatum open = aj_expr_constant(lfirst(cell));

		if (open.isnull || !DatumGetBool(open.value))
		{
			eddy->phase = AJ_PHASE_DONE;
			return;
		}
	}

	if (eddy->on_tree)
		aj_stairs_start(eddy);

	/* Some SteMs may have outlasted a rescan. */
	for (int key = 0; key < eddy->plan->nkeys; key++)
		eddy->filter_sources[key] = AJ_NONE;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (eddy->inputs[i].scan->exhausted)
			aj_input_publish(eddy, &eddy->inputs[i]);
	}
}

static bool
has_changed(const AjInput *input, Bitmapset *changed_params)
{
	if (input->child && input->child->state->chgParam != NULL)
		return true;
	return input->has_subplans ? changed_params != NULL :
								 bms_overlap(input->params, changed_params);
}

/* "stale" has the inputs whose rows would now be different, or more. */
static void
rescan_input(AjEddy *eddy, AjInput *input, AjSet stale)
{
	AjInputModel *model = input->model;

	if (aj_set_overlap(input->shaped_by, stale))
	{
		eddy->budget.shared -= input->stem->borrowed_bytes;
		aj_prune_forget(input);
		aj_scan_restart(input->scan);
		aj_stem_clear(input->stem);
		if (input->distinct)
			aj_distinct_forget(input);
		input->next_try = 0;
		input->may_spill = input->is_shuffled = false;
		aj_lookup_forget(input);
		aj_model_forget_scan(&eddy->policy.model, input->number);
		input->shaped_by = aj_set_of(input->number);
		input->keys_fetched = 0;
		eddy->complete[input->number] = NULL;
	}
	else
	{
		aj_stem_revive(input->stem);
		if (input->has_retired)
			aj_lookup_forget(input);
		aj_lookup_revive(input);
	}
	aj_retire_forget(input);
	input->has_retired = input->is_recounted = false;
	input->turn_size = 1;
	input->next_row = input->marked_rows = 0;

	aj_model_forget_retired(&eddy->policy.model, input->number,
							input->stem->store.nrows);
	model->reuses =
		aj_set_has(eddy->changed, input->number) ? 0 : model->reuses + 1;
}

/* The inputs in "stale" start again, with all that they have shaped. */
static void
restart(AjEddy *eddy, AjSet stale)
{
	for (int i = 0; i < eddy->plan->ninputs; i++)
		rescan_input(eddy, &eddy->inputs[i], stale);
	if (eddy->on_tree || !aj_set_is_empty(eddy->chained))
		aj_stairs_clear(eddy);
	aj_folds_forget(eddy);
	aj_policy_rescan(&eddy->policy);
	eddy->consumed = AJ_EMPTY_SET;
	eddy->phase = AJ_PHASE_START;
	eddy->depth = 0;
	eddy->drive.active = false;
}

/* Forgets all rows but those in some complete SteMs.  The groups stay as they are. */
void
aj_eddy_restart(AjEddy *eddy, AjSet kept)
{
	aj_spill_end(eddy);
	aj_set_foreach(i, kept)
		eddy->inputs[i].shaped_by = aj_set_of(i);
	eddy->changed = aj_set_minus(aj_set_first(eddy->plan->ninputs), kept);
	restart(eddy, eddy->changed);
}

/*
 * aj_eddy_rescan
 *		Start again, keeping each SteM and cache that is still whole and right.
 *
 * The children must have been told of the changed parameters.  Routes and
 * statistics are kept too.
 */
void
aj_eddy_rescan(AjEddy *eddy, Bitmapset *changed_params)
{
	const bool has_shared = eddy->parallel && eddy->parallel->has_shared;
	AjSet stale;

	aj_budget_measure(&eddy->budget);
	aj_spill_end(eddy);
	if (eddy->parallel)
		aj_parallel_reset(eddy);
	aj_streams_resume(eddy);
	if (eddy->aggregator)
		aj_aggregator_reset(eddy->aggregator);
	eddy->changed = AJ_EMPTY_SET;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (has_shared || has_changed(&eddy->inputs[i], changed_params))
			aj_set_add(&eddy->changed, i);
	}
	stale = aj_set_union(eddy->changed, eddy->consumed);
	for (int i = 0; i < eddy->plan->ninputs && eddy->phase != AJ_PHASE_START;
		 i++)
		eddy->inputs[i].counts.restarts +=
			aj_set_overlap(eddy->inputs[i].shaped_by, stale);
	eddy->rescanned |= eddy->phase != AJ_PHASE_START;
	restart(eddy, stale);
	aj_evaluator_rescan(eddy->evaluator);
	if (eddy->plan->first_rows)
		eddy->drive.size = eddy->expansion_size = 1;
}
