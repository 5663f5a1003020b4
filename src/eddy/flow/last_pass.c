/*-------------------------------------------------------------------------
 *
 * last_pass.c
 *	  End a full join with the stored rows that have had no match.
 *
 * Until its driver has ended and all deferred tuples are back, a full join runs as a left
 * join.  Then the other input's rows are gone through once more, wherever they are kept, and
 * each one that is unmatched makes a tuple with a row of nulls for the driver.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/input/unmatched.h"

/* The places in which rows are kept, in the order in which the pass visits them. */
typedef enum AjPlace
{
	AJ_PLACE_STEM,
	AJ_PLACE_KEYLESS,
	AJ_PLACE_KEYLESS_TAPE,

	/* A spilled input's partitions are numbered from here on. */
	AJ_PLACE_PARTITIONS
} AjPlace;

/*
 * How far the last pass has come.  Only this file writes it, and it lives as long as the
 * eddy.
 */
typedef struct AjLastPass
{
	AjInput *input;

	/* This AjPlace is to be visited next. */
	int next_place;

	/* The rows come from this store, from "next_row" on.  It is NULL before the pass. */
	AjStore *store;
	uint32 next_row;

	/* If the present place is a tape, the store is "loaded", and is refilled from it. */
	AjTape *tape;
	AjStore loaded;

	/* This has no rows of the driver's, other than the row of nulls. */
	AjStore driver_nulls;
} AjLastPass;

/* Gives the eddy a last pass over this input. */
void
aj_last_pass_init(AjEddy *eddy, AjInput *input)
{
	AjLastPass *pass = palloc0(sizeof(AjLastPass));

	Assert(eddy->plan->ninputs == 2 && eddy->plan->keeps_driver);
	pass->input = input;
	aj_store_init(&pass->loaded, &input->schema->layout, CurrentMemoryContext);
	aj_store_init(&pass->driver_nulls, &aj_eddy_driver(eddy)->schema->layout,
				  CurrentMemoryContext);
	aj_unmatched_init(input);
	eddy->last_pass = pass;
}

/* Takes the pass back to its beginning, for a new scan. */
void
aj_last_pass_rewind(AjEddy *eddy)
{
	AjLastPass *pass = eddy->last_pass;

	pass->next_place = AJ_PLACE_STEM;
	pass->store = NULL;
	pass->tape = NULL;
}

/*
 * Takes one step towards storing an input that no tuple has probed.  Its rows are not
 * returned straight from the scan, since a rescan may have a use for the SteM.
 */
static void
store_input(AjEddy *eddy, AjInput *input)
{
	if (aj_wait_for_input(eddy, input))
		return;
	if (input->spill || aj_memory_can_build(eddy, input, input->plan->keys))
		aj_input_build(eddy, input);
	else
		aj_spill_begin(eddy, input, input->plan->keys);
}

/* Moves on to the next place; false if there is none. */
static bool
enter_place(AjLastPass *pass)
{
	AjInput *input = pass->input;
	const int place = pass->next_place;
	const int partition = place - AJ_PLACE_PARTITIONS;

	if (place >= AJ_PLACE_PARTITIONS &&
		(input->spill == NULL ||
		 partition == aj_partition_count(&input->spill->top)))
		return false;
	Assert(place >= AJ_PLACE_STEM);
	pass->next_place++;
	pass->next_row = 0;
	if (place == AJ_PLACE_STEM)
	{
		Assert(input->spill == NULL || input->stem->store.nrows == 0);
		pass->store = &input->stem->store;
	}
	else if (place == AJ_PLACE_KEYLESS)
		pass->store = &input->unmatched->keyless;
	else
	{
		pass->tape = place == AJ_PLACE_KEYLESS_TAPE ?
						 &input->unmatched->keyless_tape :
						 &input->spill->top.parts[partition].rows;
		pass->store = &pass->loaded;
		aj_tape_rewind(pass->tape);
		aj_store_clear(pass->store);
	}
	return true;
}

/* Sees to it that the store has rows to go through; false at the end of the pass. */
static bool
find_rows(AjEddy *eddy, AjLastPass *pass)
{
	while (pass->store == NULL || pass->next_row == pass->store->nrows)
	{
		if (pass->tape != NULL && pass->tape->unread > 0)
		{
			(void) aj_tape_read(eddy->spiller->deck, pass->tape, &pass->loaded);
			aj_eddy_lap(eddy, pass->loaded.nrows * AJ_COST_TAPE_ROW);
			pass->next_row = 0;
		}
		else if (!enter_place(pass))
			return false;
	}
	return true;
}

/*
 * aj_last_pass_next
 *		Put the next unmatched rows in flight.
 *
 * Returns their input, or NULL if the pass is over.  The new frame is at the driver's first
 * route state, though its tuples have both inputs already.  There is no frame if this turn has
 * found no such rows.
 */
AjInput *
aj_last_pass_next(AjEddy *eddy)
{
	AjLastPass *pass = eddy->last_pass;
	AjInput *input = pass->input;
	const int driver = aj_eddy_driver(eddy)->number;
	AjFrame *frame = aj_frame_next(eddy);
	AjBatch *batch = &frame->batch;
	uint32 null_row;
	uint32 *ids;
	int n;

	Assert(eddy->depth == 0 && !eddy->drive.active && !aj_is_draining(eddy));
	if (!input->scan->exhausted)
	{
		store_input(eddy, input);
		return input;
	}
	if (!find_rows(eddy, pass))
		return NULL;
	n = (int) Min(pass->store->nrows - pass->next_row,
				  (uint32) eddy->batch_size);
	aj_batch_load(batch, input->number, &pass->store->rows, pass->next_row, n);
	pass->next_row += n;
	aj_unmatched_select(input, batch, eddy->positions);
	aj_eddy_lap(eddy, n * AJ_COST_MATCH);
	if (batch->size == 0)
		return input;

	null_row = aj_store_null_row(&pass->driver_nulls);
	batch->rows[driver] = &pass->driver_nulls.rows;
	ids = aj_batch_add_input(batch, driver);
	for (int i = 0; i < batch->size; i++)
		ids[i] = null_row;
	input->counts.left_over += batch->size;
	frame->route_state = aj_route_start(eddy);
	frame->trail = NULL;
	frame->weight = 0;
	frame->station = input->number;
	aj_frame_push(eddy);
	return input;
}
