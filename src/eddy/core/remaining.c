/*-------------------------------------------------------------------------
 *
 * remaining.c
 *	  Keep track of which rows of an input have yet to be joined.
 *
 * Everyone else has only a pointer to const, which the functions here write through.  They
 * also keep the model's counts of stored and retired rows in step.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/core/retired_values.h"

/*
 * Lookups into an input that has driven are a mere chance, so they are given up if its
 * retired TIDs need more than this fraction of a share of the budget.
 */
#define AJ_RETIRED_TIDS_SHARE 0.25

static inline AjRemaining *
writable(const AjInput *input)
{
	return unconstify(AjRemaining *, input->remaining);
}

static void
forget_retired(AjInput *input)
{
	AjRemaining *remaining = writable(input);

	aj_retired_clear(&remaining->retired);
	remaining->retired.in_order =
		input->child == NULL && !remaining->is_shuffled;
	if (remaining->values)
		aj_retired_values_free(remaining->values);
	remaining->values = NULL;
}

/* Makes all rows of a new input remain.  It must have its SteM and any child plan. */
void
aj_remaining_create(AjEddy *eddy, AjInput *input)
{
	input->remaining = palloc0(sizeof(AjRemaining));
	aj_remaining_reset(eddy, input, false);
}

/*
 * Makes all rows remain again.  Either the SteM still has every row that the scan has
 * returned, or both have been started afresh.
 */
void
aj_remaining_reset(AjEddy *eddy, AjInput *input, bool keeps_stem)
{
	AjRemaining *remaining = writable(input);

	Assert(input->stem->nremoved == 0);
	Assert(keeps_stem || input->stem->store.nrows == 0);
	remaining->is_shuffled &= keeps_stem;
	remaining->has_retired = false;
	remaining->next_row = remaining->hidden_rows = 0;
	forget_retired(input);

	/* A stream is probed for just the rows that have arrived, which no index knows. */
	aj_status_allow_lookups(eddy->status, input->number,
							input->plan->nlookups + input->plan->nparam_scans >
									0 &&
								!aj_is_stream(eddy, input));
	aj_model_forget_retired(&eddy->policy.model, input->number,
							input->stem->store.nrows);
}

/* Lets a stream's stored rows drive again.  They have driven, but have not retired. */
void
aj_remaining_rewind(AjEddy *eddy, AjInput *input)
{
	Assert(aj_is_stream(eddy, input) && input->remaining->hidden_rows == 0);
	writable(input)->next_row = 0;
	aj_model_forget_retired(&eddy->policy.model, input->number,
							input->stem->store.nrows);
}

/* Ends the input's lookups for this scan, so it need not know its retired rows. */
void
aj_remaining_end_lookups(AjEddy *eddy, AjInput *input)
{
	forget_retired(input);
	aj_status_allow_lookups(eddy->status, input->number, false);
}

/* Keeps lookups from returning the batch's rows; false if that is not possible. */
static bool
remember_retired(AjEddy *eddy, AjInput *input, const AjBatch *batch)
{
	AjRemaining *remaining = writable(input);

	if (input->plan->has_tids)
	{
		aj_retired_add(
			&remaining->retired,
			batch->rows[input->number]->columns[input->plan->tid_column].values,
			batch->ids[input->number], batch->size);
		return aj_retired_bytes(&remaining->retired) <=
			   Max(AJ_RETIRED_TIDS_SHARE * eddy->budget.share, AJ_LEAST_ROOM);
	}

	/* With marks or a twin, the scan and a lookup may not store the same row alike. */
	if (input->plan->nmarks > 0 || aj_input_has_twin(input->plan))
		return false;
	if (remaining->values == NULL)
		remaining->values = aj_retired_values_create(eddy->batch_size);
	return aj_retired_values_add(remaining->values, eddy, input, batch);
}

/*
 * Notes that the batch's rows have retired.  A driver that cannot change is never looked
 * up, so its rows need not be remembered.
 */
static void
retire_batch(AjEddy *eddy, AjInput *input, const AjBatch *batch)
{
	Assert(input == aj_eddy_driver(eddy));
	writable(input)->has_retired = true;
	if (batch->size > 0 && aj_input_can_look_up(eddy, input) &&
		aj_eddy_allows(eddy, AJ_FEATURE_NEW_DRIVER) &&
		!remember_retired(eddy, input, batch))
		aj_remaining_end_lookups(eddy, input);
}

/*
 * aj_remaining_advance
 *		Retire the driver's next rows, which came from its SteM or from its scan.
 *
 * The batch has those of them that it did not lose on the way.  The others are in no
 * result, so it does no harm if lookups return them.
 */
void
aj_remaining_advance(AjEddy *eddy, AjInput *input, const AjBatch *batch,
					 int rows, bool from_store)
{
	if (from_store)
	{
		writable(input)->next_row += rows;
		Assert(input->remaining->next_row <= input->stem->store.nrows);
		input->model->stored = Max(input->model->stored - rows, 0);
	}
	retire_batch(eddy, input, batch);
	input->model->unstored = 0;
	input->model->retired += rows;
}

/* Moves the driver past stored rows that other processes have taken. */
void
aj_remaining_skip_removed(AjInput *input)
{
	AjRemaining *remaining = writable(input);

	while (input->stem->nremoved > 0 && aj_has_rows_to_drive(input) &&
		   input->stem->dead[remaining->next_row])
	{
		remaining->next_row++;
		input->model->stored = Max(input->model->stored - 1, 0);
	}
}

/* Retires the driver's stored rows from "first" to "end" - 1, ahead of their turn. */
void
aj_remaining_retire(AjEddy *eddy, AjInput *input, uint32 first, uint32 end)
{
	Assert(input->remaining->next_row <= first && first < end);
	Assert(end <= input->stem->store.nrows);
	writable(input)->retired.in_order = false;
	for (uint32 row = first; row < end;)
	{
		row += aj_stem_read(input->stem, row,
							(int) Min(end - row, eddy->batch_size),
							&eddy->reading, eddy->positions);
		retire_batch(eddy, input, &eddy->reading);
	}
	for (uint32 row = first; row < end; row++)
		aj_stem_remove(input->stem, row);
}

/* Takes the rows that have driven out of the SteM's lists, before it is probed again. */
void
aj_remaining_hide_retired(AjInput *input)
{
	AjRemaining *remaining = writable(input);

	while (remaining->hidden_rows < remaining->next_row)
		aj_stem_remove(input->stem, remaining->hidden_rows++);
}

/* Empties the SteM, whose rows must all have retired or been written to disk. */
void
aj_remaining_clear_stem(AjInput *input)
{
	Assert(input->spill != NULL || !aj_has_rows_to_drive(input));
	aj_stem_clear(input->stem);
	writable(input)->next_row = writable(input)->hidden_rows = 0;
	input->next_try = 0;
}

/* Notes that rows are being stored out of the order of their TIDs. */
void
aj_remaining_shuffle(AjInput *input)
{
	writable(input)->is_shuffled = true;
	writable(input)->retired.in_order = false;
}

/* Makes lookups leave out the rows up to one TID, and those from some page on. */
static void
retire_outside(AjEddy *eddy, AjInput *input, uint64 last_tid, uint64 end_page)
{
	AjRemaining *remaining = writable(input);

	remaining->has_retired = true;
	if (!input->plan->has_tids || remaining->is_shuffled)
		aj_remaining_end_lookups(eddy, input);
	remaining->retired.last = last_tid;
	remaining->retired.end =
		aj_tid_number((BlockNumber) end_page, InvalidOffsetNumber);
}

/* Retires the unread pages from "end_page" on, which other processes have taken. */
void
aj_remaining_restrict(AjEddy *eddy, AjInput *input, uint64 end_page)
{
	Assert(aj_scan_has_pages(input->scan));
	input->scan->methods->limit(input->scan, AJ_NO_PAUSE, end_page);
	retire_outside(eddy, input, input->remaining->retired.last, end_page);
}

/*
 * Makes some pages of another process's scan all that remains of the input.  The arguments
 * are those of the scan's seek method.
 */
void
aj_remaining_adopt_pages(AjEddy *eddy, AjInput *input, const BlockNumber *sizes,
						 AjPageRange range, uint64 last_tid)
{
	const uint64 page_start =
		aj_tid_number((BlockNumber) range.first, InvalidOffsetNumber);

	Assert(aj_scan_has_pages(input->scan) && !aj_has_rows_to_drive(input));
	input->scan->methods->seek(input->scan, sizes, range, last_tid);
	retire_outside(eddy, input, Max(last_tid, page_start), range.end);
}

/*
 * Makes the rows that another process has put into the input's SteM or files all that
 * remains of it.  "has_retired" says that they are not all of the input's rows.
 */
void
aj_remaining_adopt_stored(AjEddy *eddy, AjInput *input, bool has_retired)
{
	Assert(input->remaining->next_row == 0);
	input->scan->exhausted = input->model->exhausted = true;
	writable(input)->has_retired = has_retired;
	if (has_retired)
		aj_remaining_end_lookups(eddy, input);
}
