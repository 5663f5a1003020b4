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

#include "eddy/parallel/parallel.h"
#include "eddy/input/input.h"
#include "eddy/route/route.h"
#include "eddy/spill/spill.h"

/* A child or a costly filter may be slow, so its slices start this small and double. */
#define AJ_FIRST_SLICE_ROWS 16

/* In rows.  The recent pass rate is to foretell only the near future of a scan. */
#define AJ_SCAN_MEMORY (AJ_JOIN_MEMORY / 4)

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
		input->scan_filters =
			aj_filter_set_for_input(eddy, input, input->child != NULL);
	if (input->plan->nlevels > 0)
		aj_prune(eddy, input, to_store);
	aj_scan_read(scan, batch, wanted);
	read = batch->size;
	pages = scan->pages_read - pages;
	aj_eddy_lap(eddy, input->child ?
						  read * AJ_COST_CHILD_ROW :
						  pages * AJ_COST_PAGE + read * AJ_COST_HEAP_ROW);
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

/* For rows that go to another process. */
void
aj_input_scan(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	read_rows(eddy, input, batch, eddy->batch_size, true, false);
}

void
aj_input_read(AjEddy *eddy, AjInput *input, AjBatch *batch, int wanted,
			  bool to_store)
{
	if (aj_is_offering(eddy, input, AJ_OFFER_PAGES) ||
		aj_is_offering(eddy, input, AJ_OFFER_BUILD))
		aj_offer_reserve_pages(eddy, input, wanted);
	read_rows(eddy, input, batch, wanted, to_store, true);
}

/*
 * Offers a complete SteM's keys as filters, and ends the join if it is empty and
 * every result needs one of its rows.  A paced driver goes on, as in a nested loop.
 */
void
aj_input_publish(AjEddy *eddy, AjInput *input)
{
	/* A stream's rows stay in the join after they have driven. */
	uint32 retired = aj_is_stream(eddy, input) ? 0 : input->next_row;

	/* Deferred tuples have driving rows that the SteM has not. */
	if (input->spill || (eddy->spiller && input == aj_eddy_driver(eddy)))
		return;
	if (retired == input->stem->store.nrows && !eddy->plan->is_paced &&
		!aj_role_keeps_unmatched(input->plan->role))
		eddy->phase = AJ_PHASE_DONE;
	eddy->complete[input->number] = &input->stem->store;

	/* On a tree the SteMs only keep rows for the STAIRs. */
	if (eddy->on_tree || aj_role_is_dependent(input->plan->role))
		return;

	aj_set_foreach(key, input->plan->filter_keys)
		eddy->filter_sources[key] = input->number;

	aj_set_foreach(key, input->plan->keys)
	{
		int incumbent = eddy->filter_sources[key];

		/* One that has passed the rival's filter is at least as strict. */
		if (incumbent == AJ_NONE || aj_set_has(input->shaped_by, incumbent) ||
			input->stem->store.nrows <
				eddy->inputs[incumbent].stem->store.nrows)
			eddy->filter_sources[key] = input->number;
	}
}

static void
complete_input(AjEddy *eddy, AjInput *input)
{
	/* Others are to use it too, and so need new views. */
	if (aj_has_queue(eddy) && input != aj_eddy_driver(eddy))
	{
		aj_offer_close_driver(eddy);
		if (input->spill == NULL)
			aj_transfer_move_stem(eddy, input);
	}
	if (input->spill)
		return;

	/* An index that is made in one go can be denser than one that has grown. */
	if (input->plan->read_lazily && !aj_is_stream(eddy, input))
		input->stem->indexes = NIL;
	input->model->lookup_cost = 0;
	aj_input_publish(eddy, input);
	aj_review_soon(&eddy->policy);
}

/* Moves the rows that were last read from the batch to the SteM. */
void
aj_input_store(AjEddy *eddy, AjInput *input, AjBatch *batch)
{
	AjModel *model = &eddy->policy.model;
	AjClock started = model->clock;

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

	if (input->child || aj_filtering_cost(input->plan) > AJ_COST_CHILD_ROW)
		wanted = (int) Min(wanted, AJ_FIRST_SLICE_ROWS + input->model->read);
	if (!aj_is_offering(eddy, input, AJ_OFFER_BUILD) ||
		!aj_offer_take_parcel(eddy, false))
	{
		aj_input_read(eddy, input, &eddy->reading, wanted, true);
		aj_input_store(eddy, input, &eddy->reading);
	}
	eddy->drive.preparation += aj_eddy_now(eddy) - started;
}
