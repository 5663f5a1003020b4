/*-------------------------------------------------------------------------
 *
 * rescan.c
 *	  Start an eddy again for its parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/eddy.h"
#include "eddy/flow/flow.h"
#include "eddy/parallel/parallel.h"

static bool
has_changed(const AjInput *input, Bitmapset *changed_params)
{
	if (input->child && input->child->state->chgParam != NULL)
		return true;
	return input->has_subplans ? changed_params != NULL :
								 bms_overlap(input->params, changed_params);
}

/*
 * Prepares the eddy for a new scan.  The child plans must have been told of the changed
 * parameters.
 */
void
aj_eddy_rescan(AjEddy *eddy, Bitmapset *changed_params)
{
	AjSet changed = AJ_EMPTY_SET;
	bool has_shared;

	aj_budget_measure(&eddy->budget);
	aj_eddy_stop(eddy);
	has_shared = eddy->parallel && aj_parallel_reset(eddy);
	aj_sink_reset(eddy->sink);
	eddy->was_restricted = false;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (has_shared || has_changed(&eddy->inputs[i], changed_params))
			aj_set_add(&changed, i);
	}
	aj_eddy_restart(eddy, changed);
	aj_evaluator_rescan(eddy->evaluator);
	if (eddy->plan->first_rows)
	{
		aj_drive_resize(eddy, 1);
		eddy->expansion_size = 1;
	}
}
