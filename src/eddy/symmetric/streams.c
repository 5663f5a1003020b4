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

#include "eddy/input/input.h"
#include "eddy/route/route.h"
#include "eddy/spill/memory.h"
#include "eddy/symmetric/symmetric.h"

AjSet
aj_streams_open(const AjEddy *eddy)
{
	AjSet open = AJ_EMPTY_SET;

	aj_set_foreach(input, eddy->policy.model.streams)
	{
		if (!eddy->inputs[input].scan->exhausted)
			aj_set_add(&open, input);
	}
	return open;
}

/*
 * Makes the next stream the driver; true if others remain, and its next rows
 * are stored.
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
	policy->model.driver = aj_wait_for_stream(eddy, open);
	input = aj_eddy_driver(eddy);
	if (aj_set_count(open) == 1)
	{
		if (input->turn_size > 0)
			eddy->drive.size = input->turn_size;
		input->turn_size = 0;
		return false;
	}

	started = aj_eddy_now(eddy);
	aj_set_add(&eddy->consumed, input->number);
	aj_input_read(eddy, input, &eddy->reading, input->turn_size, true);
	aj_input_store(eddy, input, &eddy->reading);
	input->model->reading_cost += aj_eddy_now(eddy) - started;
	input->turn_size =
		aj_eddy_next_size(eddy, input->turn_size, aj_eddy_now(eddy) - started);
	aj_model_refresh_input(&policy->model, input->number);
	return true;
}

/* No batch may be in flight. */
void
aj_streams_check_memory(AjEddy *eddy)
{
	AjModel *model = &eddy->policy.model;
	const AjInput *last = aj_eddy_driver(eddy);
	AjSet open = aj_streams_open(eddy);
	int largest = AJ_NONE;

	if (aj_has_rows_to_drive(last) || aj_set_is_empty(open) ||
		!(eddy->stairs_full ||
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
	eddy->on_tree = eddy->stairs_full = false;
	eddy->former_streams = model->streams;
	aj_set_foreach(number, eddy->former_streams)
	{
		AjInput *input = &eddy->inputs[number];

		input->schema->rows_are_new = true;
		input->next_row = 0;
		aj_model_forget_retired(model, number, input->stem->store.nrows);
	}
	aj_policy_end_streams(&eddy->policy, largest);
	aj_budget_measure(&eddy->budget);
	eddy->drive.size = 1;
}

void
aj_streams_drop_old(AjEddy *eddy, AjBatch *batch)
{
	uint32 *is_new = eddy->positions;
	int nkept = 0;

	if (batch->size == 0)
		return;
	memset(is_new, 0, sizeof(uint32) * batch->size);
	aj_set_foreach(input, eddy->former_streams)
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

/* For a rescan, which reads all former streams again. */
void
aj_streams_resume(AjEddy *eddy)
{
	eddy->stairs_full = false;
	if (aj_set_is_empty(eddy->former_streams))
		return;
	aj_set_foreach(input, eddy->former_streams)
		eddy->inputs[input].schema->rows_are_new = false;
	eddy->consumed = aj_set_union(eddy->consumed, eddy->former_streams);
	eddy->policy.model.streams = eddy->former_streams;
	eddy->former_streams = AJ_EMPTY_SET;
	eddy->on_tree = eddy->uses_tree;
	aj_routes_forget(eddy);
}
