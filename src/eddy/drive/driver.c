/*-------------------------------------------------------------------------
 *
 * driver.c
 *	  Begin, retire and drop driving batches, and change the driver.
 *
 * The driver's rows come first from its SteM, if any were stored before it
 * drove, and then straight from its scan.  Both are in the scan's order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/parallel/parallel.h"
#include "eddy/drive/drive.h"
#include "eddy/input/input.h"
#include "eddy/route/frame.h"
#include "eddy/shortcut/shortcut.h"
#include "eddy/symmetric/symmetric.h"

/* A driver whose batches are quick at this size is no longer on trial. */
#define AJ_PROVEN_BATCH_SIZE 256

/* Stored rows that are all retired only take up room.  The scan must not be exhausted. */
void
aj_drive_forget_retired(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);

	if (input->next_row > 0 && input->next_row == input->stem->store.nrows &&
		!aj_has_streams(eddy))
	{
		aj_stem_clear(input->stem);
		input->next_row = input->marked_rows = input->next_try = 0;
	}
}

/* Passes over stored rows that other processes have; returns the size of the next batch. */
static int
skip_taken_rows(AjEddy *eddy, AjInput *input)
{
	const AjStem *stem = input->stem;
	int size = eddy->drive.size;

	if (aj_is_offering(eddy, input, AJ_OFFER_ROWS))
		size = aj_offer_reserve_rows(eddy, size);
	while (eddy->parallel && stem->nremoved > 0 &&
		   input->next_row < stem->store.nrows && stem->dead[input->next_row])
	{
		input->next_row++;
		input->model->stored = Max(input->model->stored - 1, 0);
	}
	return size;
}

/* Loads the next driving batch, which may be empty; false if none is left. */
bool
aj_drive_begin(AjEddy *eddy, AjBatch *batch)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	const int size = skip_taken_rows(eddy, input);

	drive->from_store =
		aj_has_rows_to_drive(input) || aj_streams_take_turn(eddy);
	input = aj_eddy_driver(eddy);
	eddy->policy.batch_started = aj_eddy_now(eddy);
	if (drive->from_store)
	{
		drive->rows = aj_stem_read(input->stem, input->next_row, size, batch,
								   eddy->positions);
		aj_eddy_lap(eddy, drive->rows * AJ_COST_MATCH);
	}
	else if (input->scan->exhausted)
		return false;
	else
	{
		aj_drive_forget_retired(eddy);
		aj_set_add(&eddy->consumed, input->number);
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

/*
 * aj_drive_finish
 *		Retire the batch's rows.
 *
 * Those that it lost on the way are in no result, so lookups may return them.
 */
void
aj_drive_finish(AjEddy *eddy, AjBatch *batch)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	if (drive->from_store)
	{
		input->next_row += drive->rows;
		input->model->stored = Max(input->model->stored - drive->rows, 0);
	}
	aj_retire_rows(eddy, input, batch);
	input->has_retired = true;
	input->model->unstored = 0;
	input->model->retired += drive->rows;
	input->counts.driven += drive->rows;

	drive->active = false;
	drive->least_age /= 2;
	drive->size = aj_eddy_next_size(
		eddy, drive->size,
		aj_eddy_now(eddy) - eddy->policy.batch_started - drive->preparation);
}

/*
 * Is the batch's output to be held back, so that the batch can still be
 * dropped?
 */
bool
aj_drive_holds_output(const AjEddy *eddy)
{
	return eddy->policy.switches_driver &&
		   !aj_model_wants_first_rows(&eddy->policy.model) &&
		   !eddy->drive.released && eddy->drive.size < AJ_PROVEN_BATCH_SIZE;
}

/*
 * Each dropped batch must have run twice as long as the one before, so the work
 * lost is at most a small multiple of that of the batch that finally ends.
 */
bool
aj_drive_can_drop(const AjEddy *eddy)
{
	return !eddy->drive.released &&
		   aj_eddy_now(eddy) - eddy->policy.batch_started >=
			   eddy->drive.least_age;
}

/*
 * Puts the batch's rows back among those to be joined, and forgets its output.
 */
void
aj_drive_drop(AjEddy *eddy, AjBatch *batch)
{
	AjInput *input = aj_eddy_driver(eddy);
	AjDrive *drive = &eddy->drive;

	drive->active = false;
	drive->size = 1;
	drive->least_age = 2 * (aj_eddy_now(eddy) - eddy->policy.batch_started);
	eddy->depth = 0;
	eddy->history.dropped_batches++;
	eddy->history.results -= eddy->output.nrows;
	aj_store_clear(&eddy->output);
	aj_folds_forget(eddy);
	input->model->unstored = 0;
	if (drive->from_store)
		return;

	/* Rows that were cut off the batch are stored already, ahead of these. */
	if (aj_has_rows_to_drive(input))
		aj_retire_out_of_order(input);
	aj_input_store(eddy, input, batch);
}

/* Puts the rows at some positions of the driving batch into the SteM. */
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

	if (eddy->depth == 0 || frame->choice == AJ_NONE ||
		aj_frame_choice(frame)->kind != AJ_CHOICE_EXPAND || frame->folding ||
		frame->dividing || frame->intersection || kept >= frame->batch.size)
		return;
	if (eddy->drive.from_store)
		eddy->drive.rows =
			(int) (frame->batch.ids[input->number][kept] - input->next_row);
	else
		store_again(eddy, input, &frame->batch, kept);
	frame->weight *= 1.0 / (frame->batch.size - frame->expansion.tuple);
	frame->batch.size = kept;
	eddy->drive.size = 1;
}

/* No batch may be active. */
static void
switch_driver(AjEddy *eddy, int driver)
{
	AjInput *old = aj_eddy_driver(eddy);

	if (aj_has_queue(eddy))
	{
		aj_offer_close(eddy);
		eddy->parallel->remaining = eddy->parallel->task_remaining =
			InvalidDsaPointer;
	}
	aj_sharing_forget(&eddy->policy.sharing);
	aj_history_switch(&eddy->history,
					  (AjSwitch){AJ_SWITCH_DRIVER, old->number, driver,
								 eddy->policy.model.driven});

	/*
	 * From now on the old driver is probed, which must not find retired rows.
	 */
	while (old->marked_rows < old->next_row)
		aj_stem_remove(old->stem, old->marked_rows++);
	if (old->has_retired)
		aj_lookup_forget(old);
	aj_scan_release(old->scan);

	aj_folds_forget(eddy);
	aj_migrate_release(eddy, driver);
	aj_model_set_driver(&eddy->policy.model, driver);
	aj_model_refresh_input(&eddy->policy.model, old->number);
	eddy->drive.size = 1;
}

/* Lets the policy reconsider the route, and acts on its verdict. */
void
aj_drive_review(AjEddy *eddy, bool may_switch)
{
	double started = aj_eddy_now(eddy);
	AjVerdict verdict = eddy->policy.routing.review(&eddy->policy, may_switch);
	bool switches = verdict.driver != aj_eddy_driver(eddy)->number;
	AjFrame *top = aj_frame_top(eddy);

	eddy->drive.preparation += aj_eddy_now(eddy) - started;
	if (top && (switches || verdict.restart))
		aj_drive_drop(eddy, &eddy->frames[0]->batch);
	else if (top && top->choice != AJ_NONE &&
			 aj_frame_choice(top)->kind == AJ_CHOICE_LOOKUP)
		top->choice = AJ_NONE; /* it was waiting for a build */
	if (switches)
		switch_driver(eddy, verdict.driver);
	else if (verdict.overtaken != verdict.overtaker)
		aj_history_switch(&eddy->history,
						  (AjSwitch){AJ_SWITCH_ROUTE, verdict.overtaken,
									 verdict.overtaker,
									 eddy->policy.model.driven});
}
