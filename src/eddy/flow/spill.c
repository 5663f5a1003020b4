/*-------------------------------------------------------------------------
 *
 * spill.c
 *	  Move an input to disk, and defer the tuples that probe it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/hooks.h"
#include "eddy/core/remaining.h"
#include "eddy/core/sizes.h"
#include "eddy/flow/flow.h"

/* Makes an input a spilled one, with empty partitions by these keys. */
AjSpill *
aj_spill_create(AjEddy *eddy, AjInput *input, AjSet keys, int bits)
{
	AjSpill *spill =
		MemoryContextAllocZero(aj_spiller(eddy)->context, sizeof(AjSpill));

	Assert(input->spill == NULL);
	spill->keys = keys;
	aj_partitions_init(eddy, &spill->top, 0, bits);
	input->spill = spill;
	aj_input_note_consumed(eddy, input);
	aj_remaining_end_lookups(eddy, input);
	if (!aj_is_draining(eddy))
		aj_status_set_spilling(eddy->status, AJ_SPILLING_INPUTS);
	aj_policy_spilled(&eddy->policy, input->number, keys);
	return spill;
}

/*
 * Moves the input's SteM to partitions by these keys, where the rest of its scan goes
 * too.
 */
void
aj_spill_begin(AjEddy *eddy, AjInput *input, AjSet keys)
{
	AjStem *stem = input->stem;
	AjSpill *spill;
	double bytes;

	Assert(input != aj_eddy_driver(eddy) && !aj_is_stream(eddy, input));
	aj_model_refresh_input(&eddy->policy.model, input->number);
	bytes =
		aj_memory_to_hash(input, keys, input->model->rows,
						  (double) stem->store.block_bytes *
							  input->model->rows / Max(stem->store.nrows, 1));
	spill = aj_spill_create(eddy, input, keys, aj_partition_bits(eddy, bytes));
	if (eddy->hooks)
		eddy->hooks->before_spill(eddy, &spill->top);
	for (uint32 first = 0; first < stem->store.nrows;)
	{
		first += aj_stem_read(stem, first, eddy->batch_size, &eddy->reading,
							  eddy->positions);
		aj_partition_rows(eddy, &spill->top, input, keys, &eddy->reading);
	}
	aj_remaining_clear_stem(input);
	aj_history_switch(&eddy->history,
					  (AjSwitch){AJ_SWITCH_SPILL, input->number, input->number,
								 input->model->stored});
	aj_budget_measure(&eddy->budget);
}

/* Returns the number of the shape for the frame's tuples, and adds it if it is new. */
static int
find_shape(AjEddy *eddy, const AjFrame *frame, const AjInput *input,
		   bool has_keys)
{
	AjSpiller *spiller = eddy->spiller;
	AjSet done = frame->route_state->ready_set.done;
	MemoryContext caller;
	AjShape *shape;
	ListCell *cell;

	foreach(cell, spiller->shapes)
	{
		shape = lfirst(cell);
		if (shape->input == input->number && aj_set_equal(shape->done, done))
			return foreach_current_index(cell);
	}
	caller = MemoryContextSwitchTo(spiller->context);
	shape = palloc(sizeof(AjShape));
	*shape = (AjShape){done,		 aj_route_carried(eddy, NULL, done),
					   NULL,		 input->number,
					   frame->trail, frame->station};
	if (has_keys)
		shape->probe =
			aj_probe_create(&eddy->prober, done, AJ_NONE,
							aj_set_of(input->number), input->spill->keys);
	spiller->shapes = lappend(spiller->shapes, shape);
	MemoryContextSwitchTo(caller);
	return list_length(spiller->shapes) - 1;
}

/*
 * Defers the top frame's tuples at a spilled input, and pops the frame.  "keys" has those
 * of the input's keys that the tuples know.
 */
void
aj_spill_defer(AjEddy *eddy, AjFrame *frame, AjInput *input, AjSet keys)
{
	AjSpiller *spiller = eddy->spiller;
	AjSpill *spill = input->spill;
	bool has_keys = aj_set_within(spill->keys, keys);
	int shape = find_shape(eddy, frame, input, has_keys);

	Assert(aj_frame_is_top(eddy, frame) && input->scan->exhausted);

	/* The streams will have grown by the time that the tuples come back. */
	Assert(aj_set_within(eddy->status->facts.streams,
						 frame->route_state->ready_set.done));
	if (has_keys)
		aj_partition_tuples(eddy, &spill->top, shape, &frame->batch);
	else
		aj_write_tuples(eddy, &spill->strays, shape, &frame->batch);

	/* A drain may have to read all of the input again. */
	if (spiller->waiting == 0)
		spiller->due =
			aj_eddy_now(eddy) + input->model->stored * AJ_COST_SPILL_ROW;
	spill->waiting += frame->batch.size;
	spiller->waiting += frame->batch.size;
	input->counts.deferred += frame->batch.size;
	aj_frame_pop(eddy);
}
