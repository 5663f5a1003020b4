/*-------------------------------------------------------------------------
 *
 * streams.c
 *	  Read inputs in turn, so that results flow before any has ended.
 *
 * Each arrival is stored in its SteM and then drives, against whatever the
 * other streams have delivered so far.  Its batch ends before anything else is
 * read, so a probe sees only rows older than the prober, and the output is
 * always the join of the prefixes that have been read.  Inputs that are not
 * streams are probed whole, as in the driven way.
 *
 * Once a single stream is left, nothing can probe it, and it drives unstored.
 *
 * If the streams outgrow memory, the join starts again in the driven way, which
 * can spill.  The rows read so far are *old*, and their join has been returned,
 * so a tuple is dropped if it has old rows of all the former streams.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"

/*
 * Makes the next stream the driver.  If other streams are still open, stores its next
 * rows and returns true.
 */
bool
aj_streams_take_turn(AjEddy *eddy)
{
	AjPolicy *policy = &eddy->policy;
	AjSet open = aj_streams_open(eddy);
	AjInput *input;
	double started;

	if (aj_set_is_empty(open))
		return false;
	Assert(!aj_has_rows_to_drive(aj_eddy_driver(eddy)));
	aj_status_set_driver(eddy->status, aj_wait_for_stream(eddy, open));
	input = aj_eddy_driver(eddy);
	if (aj_set_count(open) == 1)
	{
		if (input->turn_size > 0)
			aj_drive_resize(eddy, input->turn_size);
		input->turn_size = 0;
		return false;
	}

	started = aj_eddy_now(eddy);
	aj_input_note_consumed(eddy, input);
	aj_input_read(eddy, input, &eddy->reading, input->turn_size, true);
	aj_input_store(eddy, input, &eddy->reading);
	input->model->reading_cost += aj_eddy_now(eddy) - started;
	input->turn_size =
		aj_ask_batch_size(eddy, input->turn_size, aj_eddy_now(eddy) - started);
	aj_model_refresh_input(&policy->model, input->number);
	return true;
}

/* Between two batches, goes over to the driven way if the streams have outgrown memory. */
void
aj_streams_check_memory(AjEddy *eddy)
{
	AjModel *model = &eddy->policy.model;
	const AjInput *last = aj_eddy_driver(eddy);
	AjSet open = aj_streams_open(eddy);
	int largest = AJ_NONE;

	Assert(aj_has_streams(eddy) && eddy->depth == 0);
	if (aj_has_rows_to_drive(last) || aj_set_is_empty(open) ||
		!(eddy->status->mode == AJ_MODE_TREE_FULL ||
		  (aj_set_count(open) > 1 && aj_memory_is_half_used(eddy))))
		return;
	aj_model_refresh(model);
	aj_set_foreach(input, open)
	{
		if (largest == AJ_NONE || model->inputs[input].build_bytes >
									  model->inputs[largest].build_bytes)
			largest = input;
	}
	aj_history_switch(&eddy->history, (AjSwitch){AJ_SWITCH_TO_DRIVEN, largest,
												 largest, model->driven});
	aj_stairs_demote_all(eddy);
	aj_set_foreach(number, eddy->status->facts.streams)
	{
		eddy->inputs[number].schema->rows_are_new = true;
		aj_remaining_rewind(eddy, &eddy->inputs[number]);
	}
	aj_status_set_mode(eddy->status, AJ_MODE_OUTGROWN);
	aj_status_set_driver(eddy->status, largest);
	aj_policy_end_streams(&eddy->policy);
	aj_budget_measure(&eddy->budget);
	aj_drive_resize(eddy, 1);
}

/*
 * Drops the tuples that have old rows of all former streams, since their results are out.
 */
void
aj_streams_drop_old(AjEddy *eddy, AjBatch *batch)
{
	uint32 *is_new = eddy->positions;
	int nkept = 0;

	if (batch->size == 0)
		return;
	memset(is_new, 0, sizeof(uint32) * batch->size);
	aj_set_foreach(input, eddy->status->former_streams)
	{
		const Datum *marks =
			aj_rows_column(batch->rows[input],
						   eddy->inputs[input].schema->newness_column)
				->values;

		for (int i = 0; i < batch->size; i++)
			is_new[i] |= DatumGetBool(marks[batch->ids[input][i]]);
	}
	for (int i = 0; i < batch->size; i++)
	{
		if (is_new[i])
			eddy->positions[nkept++] = i;
	}
	aj_batch_keep(batch, eddy->positions, nkept);
}

/* Returns to the first mode for a new scan, which reads any former streams again. */
void
aj_streams_resume(AjEddy *eddy)
{
	const AjStatus *status = eddy->status;

	if (status->mode == status->first_mode)
		return;
	if (!aj_has_streams(eddy))
	{
		aj_set_foreach(input, status->first_streams)
		{
			eddy->inputs[input].schema->rows_are_new = false;
			aj_input_note_consumed(eddy, &eddy->inputs[input]);
		}
		aj_routes_forget(eddy);
	}
	aj_status_set_mode(status, status->first_mode);
}

/* Goes over to one driver for a task, in which all other inputs are complete. */
void
aj_streams_suspend(AjEddy *eddy)
{
	if (eddy->status->mode == AJ_MODE_DRIVEN ||
		eddy->status->mode == AJ_MODE_STREAM_TASK)
		return;
	aj_streams_resume(eddy);
	aj_stairs_clear(eddy);
	aj_status_set_mode(eddy->status, AJ_MODE_STREAM_TASK);
}
