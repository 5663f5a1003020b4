/*-------------------------------------------------------------------------
 *
 * build.c
 *	  Move an input's scan on, to drive with its rows or to store them.
 *
 * An input has one cursor for both.  A SteM is built a slice at a time, so the
 * eddy can change its mind in between without losing anything.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "eddy/core/hooks.h"
#include "eddy/core/remaining.h"
#include "eddy/input/input.h"
#include "eddy/input/unmatched.h"

/* A child or a costly filter may be slow, so its slices start this small and double. */
#define AJ_FIRST_SLICE_ROWS 16

/*
 * A connection's first run accesses some more buffers for catalogs, mostly as a child
 * begins.  So fewer than these do not count, and more only to the next power of two.
 */
#define AJ_LEAST_FIRST_BUFFERS 256
#define AJ_LEAST_BUFFERS 8

/*
 * The recent pass rate covers about this many rows, since it is to foretell only the near
 * future of a scan.
 */
#define AJ_SCAN_MEMORY (AJ_JOIN_MEMORY / 4)

/*
 * Returns the nominal cost of the rows that a child has put into the chunk.  Finding them
 * has cost "least", or more if the child has accessed many buffers.  "is_first" says that
 * it has not run before.
 */
double
aj_child_cost(const AjScanChunk *chunk, double least, bool is_first)
{
	if (chunk->pages >= (is_first ? AJ_LEAST_FIRST_BUFFERS : AJ_LEAST_BUFFERS))
		least = Max(least,
					(double) pg_nextpower2_64(chunk->pages) * AJ_COST_BUFFER);
	return least + chunk->nrows * (chunk->is_supplied ? AJ_COST_HEAP_ROW :
														AJ_COST_CHILD_ROW);
}

/*
 * Reads the next rows into the batch, and leaves those that pass the filters.
 * Unless they are "to_join" in this process, a distinct input keeps its duplicates.
 */
static void
read_rows(AjEddy *eddy, AjInput *input, AjBatch *batch, int wanted,
		  bool to_store, bool to_join)
{
	AjInputModel *model = input->model;
	AjScan *scan = input->scan;
	AjModel *whole = &eddy->policy.model;
	AjClock started = whole->clock;
	double pages = scan->pages_read;
	int read;

	if (input->scan_filters == NULL)
		input->scan_filters = aj_filter_set_for_input(eddy, input, true);
	if (input->plan->nlevels > 0)
		aj_prune(eddy, input, to_store);
	if (input->child != NULL && input->child->branches != NULL)
		aj_key_filters_hand_down(eddy, input, to_store);
	aj_scan_read(scan, batch, wanted);
	if (scan->is_rotated)
		aj_remaining_shuffle(input);
	read = batch->size;
	pages = scan->pages_read - pages;
	aj_eddy_lap(eddy, input->child ?
						  aj_child_cost(scan->chunk, 0, model->read == 0) :
						  pages * model->page_cost + read * AJ_COST_HEAP_ROW);
	if (aj_distinct_is_rereading(input))
		read = 0;
	else
	{
		int passed =
			aj_filter_set_run(eddy, input->scan_filters, batch, to_store);

		input->counts.scan_passed += input->is_recounted ? 0 : passed;
	}
	if (input->distinct && to_join)
		aj_distinct_filter(eddy, input, batch);

	/* The first read is mostly start-up, which says nothing about the rest. */
	if (model->read > 0)
	{
		model->scan.in += input->child ? read : pages;
		model->scan.cost += input->child ? whole->clock.total - started.total :
										   aj_pace_add(&whole->scanning,
													   &whole->clock, started);
	}
	model->sunk_cost += whole->clock.total - started.total;
	model->exhausted = input->scan->exhausted;
	model->pages = scan->pages;
	model->pages_read = scan->pages_read;
	model->read += read;
	model->kept += batch->size;
	aj_rate_add(&model->recent, read, batch->size, 0, AJ_SCAN_MEMORY);
	input->counts.scanned += read;
}

/* Reads and filters the next rows for another process, which drops any duplicates. */
void
aj_input_read_for_parcel(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	read_rows(eddy, input, batch, eddy->batch_size, true, false);
}

/*
 * Reads the next rows for this process, and leaves those that pass the filters.
 * "to_store" says that they go into the SteM.
 */
void
aj_input_read(AjEddy *eddy, AjInput *input, AjBatch *batch, int wanted,
			  bool to_store)
{
	/* The rows of an active driving batch may still be in the scan's chunk. */
	Assert(input != aj_eddy_driver(eddy) || !eddy->drive.active);
	if (eddy->hooks)
		eddy->hooks->before_read(eddy, input, wanted);
	read_rows(eddy, input, batch, wanted, to_store, true);
}

/*
 * Offers a complete SteM's keys as filters, and ends the join if it is empty and every
 * result needs one of its rows.  A paced driver goes on, as in stock's nested loop.
 */
static void
publish(AjEddy *eddy, AjInput *input)
{
	/* A stream's rows stay in the join after they have driven. */
	uint32 retired = aj_is_stream(eddy, input) ? 0 : input->remaining->next_row;

	Assert(input->scan->exhausted);

	/* Deferred tuples have driving rows that the SteM has not. */
	if (input->spill || (eddy->spiller && input == aj_eddy_driver(eddy)))
		return;
	if (retired == input->stem->store.nrows && !eddy->plan->is_paced &&
		!aj_role_keeps_unmatched(input->plan->role))
		aj_status_set_phase(eddy->status, AJ_PHASE_DONE);
	eddy->complete[input->number] = &input->stem->store;

	if (!aj_eddy_allows(eddy, AJ_FEATURE_KEY_FILTERS) ||
		aj_role_is_dependent(input->plan->role))
		return;

	aj_set_foreach(key, input->plan->filter_keys)
		eddy->filter_sources[key] = input->number;

	aj_set_foreach(key, input->plan->keys)
	{
		int incumbent = eddy->filter_sources[key];

		/* A SteM whose rows have passed the incumbent's filter is at least as strict. */
		if (incumbent == AJ_NONE || aj_set_has(input->shaped_by, incumbent) ||
			input->stem->store.nrows <
				eddy->inputs[incumbent].stem->store.nrows)
			eddy->filter_sources[key] = input->number;
	}
}

/* At the start of a scan, publishes the SteMs that are complete from an earlier one. */
void
aj_inputs_publish(AjEddy *eddy)
{
	for (int key = 0; key < eddy->plan->nkeys; key++)
		eddy->filter_sources[key] = AJ_NONE;
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (eddy->inputs[i].scan->exhausted)
			publish(eddy, &eddy->inputs[i]);
	}
}

static void
complete_input(AjEddy *eddy, AjInput *input)
{
	if (eddy->hooks)
		eddy->hooks->after_build(eddy, input);
	if (input->spill)
		return;

	/* An index that is made in one go can be denser than one that has grown. */
	if (input->plan->read_lazily && !aj_is_stream(eddy, input))
		input->stem->indexes = NIL;
	input->model->lookup_cost = 0;
	publish(eddy, input);
	aj_review_soon(&eddy->policy);
}

/* Moves the rows that were last read from the batch to the SteM. */
void
aj_input_store(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	AjModel *model = &eddy->policy.model;
	AjClock started = model->clock;

	if (input->unmatched)
		aj_unmatched_add(eddy, input, batch);
	if (input->spill)
		aj_spill_rows(eddy, input, batch);
	else
		aj_stem_add(input->stem, batch, eddy->positions);
	aj_scan_release(input->scan);
	input->model->stored += batch->size;
	input->counts.stored += batch->size;
	aj_budget_measure(&eddy->budget);
	aj_eddy_lap(eddy, batch->size * aj_store_row_cost(input->plan));
	aj_pace_add(&model->storing, &model->clock, started);
	if (input->scan->exhausted)
		complete_input(eddy, input);
}

/* Builds one slice of the SteM.  The scan must not be exhausted. */
void
aj_input_build(AjEddy *eddy, AjInput *input)
{
	double started = aj_eddy_now(eddy);
	int wanted = eddy->batch_size;

	Assert(!input->scan->exhausted);
	if (input->child || aj_filtering_cost(input->plan) > AJ_COST_CHILD_ROW)
		wanted =
			(int) Min(wanted, AJ_FIRST_SLICE_ROWS + Max(input->model->read, 0));
	if (eddy->hooks == NULL || !eddy->hooks->store_parcel(eddy, input))
	{
		aj_input_read(eddy, input, &eddy->reading, wanted, true);
		aj_input_store(eddy, input, &eddy->reading);
	}
	aj_eddy_count_preparation(eddy, aj_eddy_now(eddy) - started);
}

/*
 * Makes all of the input's rows remain again, for a new scan.  Its SteM and caches are
 * kept, unless "is_stale" says that its rows would now be different, or more.
 */
void
aj_input_restart(AjEddy *eddy, AjInput *input, bool is_stale)
{
	Assert(input->spill == NULL && !aj_distinct_is_rereading(input));
	if (is_stale)
	{
		eddy->budget.shared -= input->stem->borrowed_bytes;
		aj_prune_forget(input);
		aj_scan_restart(input->scan);
		aj_stem_clear(input->stem);
		if (input->distinct)
			aj_distinct_forget(input);
		aj_lookup_forget(input);
		aj_model_forget_scan(&eddy->policy.model, input->number);
		input->shaped_by = aj_set_of(input->number);
		input->keys_fetched = input->next_try = 0;
		input->model->lacks_room = false;
		eddy->complete[input->number] = NULL;
	}
	else
	{
		aj_stem_revive(input->stem);

		/* The caches lack the rows that had retired when they were filled. */
		if (input->remaining->has_retired)
			aj_lookup_forget(input);
		aj_lookup_revive(input);
	}
	if (input->unmatched)
		aj_unmatched_restart(input, is_stale);
	aj_remaining_reset(eddy, input, !is_stale);
}
