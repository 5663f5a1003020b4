/*-------------------------------------------------------------------------
 *
 * driving_batch.c
 *	  Begin, retire, drop and cut the driving batch.
 *
 * The driver's rows come first from its SteM, if any were stored before it drove, and then
 * straight from its scan.  Both are in the scan's order.  An active batch is always in the
 * first frame, even after that has been popped.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"

/* A driver whose batches are quick at this size is no longer on trial. */
#define AJ_PROVEN_BATCH_SIZE 256

/* Frees the driver's stored rows once they have all retired.  Its scan must go on. */
void
aj_drive_forget_retired(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);

	Assert(!input->scan->exhausted && !eddy->drive.active);
	if (input->remaining->next_row > 0 && !aj_has_rows_to_drive(input) &&
		!aj_has_streams(eddy))
		aj_remaining_clear_stem(input);
}

/*
 * Loads the next driving batch, which may be empty; false if none is left.  It has up to
 * "stored_rows" rows from the driver's SteM, or comes from the scan if that is 0.
 */
bool
aj_drive_begin(AjEddy *eddy, AjBatch *batch, int stored_rows)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	Assert(!drive->active && eddy->depth == 0 && !aj_is_draining(eddy));
	Assert(input->spill == NULL &&
		   aj_set_has(eddy->plan->inner, input->number));
	drive->from_store = stored_rows > 0;
	eddy->policy.batch_started = aj_eddy_now(eddy);
	if (drive->from_store)
	{
		drive->rows = aj_stem_read(input->stem, input->remaining->next_row,
								   stored_rows, batch, eddy->positions);
		aj_eddy_lap(eddy, drive->rows * AJ_COST_MATCH);
	}
	else if (input->scan->exhausted)
		return false;
	else
	{
		aj_drive_forget_retired(eddy);
		aj_input_note_consumed(eddy, input);
		aj_input_read(eddy, input, batch, drive->size, false);
		drive->rows = batch->size;
		input->model->unstored = batch->size;
	}
	drive->active = true;
	drive->released = false;
	drive->earlier_preparation += drive->preparation;
	drive->preparation = 0;
	eddy->policy.model.driven += drive->rows;
	return true;
}

/* Retires the batch's rows, once all of their tuples have been through everything. */
void
aj_drive_finish(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	Assert(drive->active && eddy->depth == 0);
	aj_remaining_advance(eddy, input, &eddy->frames[0]->batch, drive->rows,
						 drive->from_store);
	input->counts.driven += drive->rows;
	drive->active = false;
	drive->least_age /= 2;
	drive->size = aj_ask_batch_size(
		eddy, drive->size,
		aj_eddy_now(eddy) - eddy->policy.batch_started - drive->preparation);
}

/* Is the batch's output to be held back, so that the batch can still be dropped? */
bool
aj_drive_holds_output(const AjEddy *eddy)
{
	return aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		   !aj_model_wants_first_rows(&eddy->policy.model) &&
		   !eddy->drive.released && eddy->drive.size < AJ_PROVEN_BATCH_SIZE;
}

/* Notes that the sink can no longer take the batch's results back. */
void
aj_drive_release(AjEddy *eddy)
{
	eddy->drive.released = true;
}

/*
 * May the active batch be dropped?  Each dropped batch must have run twice as long as the
 * one before, so the work lost is at most a small multiple of that of the batch that
 * ends.
 */
bool
aj_drive_can_drop(const AjEddy *eddy)
{
	Assert(eddy->drive.active);
	return !eddy->drive.released &&
		   aj_eddy_now(eddy) - eddy->policy.batch_started >=
			   eddy->drive.least_age;
}

/* Forgets all tuples in flight, for a scan that will not go on. */
void
aj_drive_cancel(AjEddy *eddy)
{
	eddy->drive.active = false;
	aj_frames_clear(eddy);
}

/* Puts the batch's rows back among those to be joined, and forgets its output. */
void
aj_drive_drop(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	Assert(drive->active && !drive->released);
	Assert(aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER));
	aj_drive_cancel(eddy);
	drive->size = 1;
	drive->least_age = 2 * (aj_eddy_now(eddy) - eddy->policy.batch_started);
	eddy->history.dropped_batches++;
	aj_sink_discard(eddy->sink);
	aj_folds_forget(eddy);
	input->model->unstored = 0;
	if (drive->from_store)
		return;

	/* Rows that were cut off the batch are stored already, ahead of these. */
	if (aj_has_rows_to_drive(input))
		aj_remaining_shuffle(input);
	aj_input_store(eddy, input, &eddy->frames[0]->batch);
}

/* Puts the driving batch's rows from position "first" on into the SteM. */
static void
store_again(AjEddy *eddy, AjInput *input, const AjBatch *batch, int first)
{
	const uint32 *ids = batch->ids[input->number];
	AjKeys keys = aj_input_keys(eddy, input, input->plan->keys, batch);
	int n = 0;

	for (int i = first; i < batch->size; i++)
	{
		eddy->positions[n] = ids[i];
		n += !aj_key_is_null(&keys, i);
	}
	pfree(keys.parts);
	aj_stem_append(input->stem, batch->rows[input->number], eddy->positions, n);
	input->model->stored += n;
	input->model->unstored -= n;
	eddy->drive.rows -= n;
}

/* Puts the rows that the batch has not begun to expand back among those to be joined. */
void
aj_drive_cut(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjFrame *frame = eddy->frames[0];
	const int kept = frame->expansion.tuple + 1;

	Assert(eddy->drive.active);
	if (eddy->depth == 0 || !aj_frame_can_be_cut(frame) ||
		kept >= frame->batch.size)
		return;
	if (eddy->drive.from_store)
		eddy->drive.rows = (int) (frame->batch.ids[input->number][kept] -
								  input->remaining->next_row);
	else
		store_again(eddy, input, &frame->batch, kept);
	frame->weight *= 1.0 / (frame->batch.size - frame->expansion.tuple);
	frame->batch.size = kept;
	eddy->drive.size = 1;
}

/* Sets the number of rows that the next batch is to have. */
void
aj_drive_resize(AjEddy *eddy, int size)
{
	Assert(size > 0 && size <= eddy->batch_size);
	eddy->drive.size = size;
}
