/*-------------------------------------------------------------------------
 *
 * task.c
 *	  Take on work that another process has offered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/parallel/parallel.h"
#include "parallel/shared.h"

/* A parcel covers this many pages: enough to repay its allocation, and few to wait for. */
#define AJ_PARCEL_PAGES 32

/* A task is at most what is left of the offer, divided by this many for each process. */
#define AJ_TASKS_PER_PROCESS 2

/* Can the eddy take the task as more of the same, and keep all that it has? */
static bool
continues(AjEddy *eddy, const AjOffer *task)
{
	/* A complete driver's keys may have filtered other inputs. */
	return task->remaining == eddy->parallel->task_remaining &&
		   eddy->complete[task->input] == NULL;
}

/*
 * This AjAppetite accepts every offer.  Tasks shrink towards the end of an offer, so that
 * all processes finish together.
 */
static uint64
any_task(void *context, const AjOffer *offer)
{
	AjEddy *eddy = context;
	const AjParallel *parallel = eddy->parallel;
	const uint64 fair = (offer->back - offer->front) /
							(AJ_TASKS_PER_PROCESS *
							 (uint64) aj_queue_members(&parallel->queue)) +
						1;

	if (offer->kind == AJ_OFFER_BUILD)
		return Min(fair, AJ_PARCEL_PAGES);
	return continues(eddy, offer) && offer->kind == parallel->task.kind ?
			   Min(fair, parallel->task_size) :
			   1;
}

/* This AjAppetite accepts only an offer that needs no new start. */
static uint64
more_of_the_same(void *context, const AjOffer *offer)
{
	return continues(context, offer) ? any_task(context, offer) : 0;
}

/* This AjTaker copies the task's table sizes, or its rows, to private memory. */
static void
copy_data(void *context, const AjOffer *task)
{
	AjEddy *eddy = context;
	AjParallel *parallel = eddy->parallel;
	const AjInput *input = &eddy->inputs[task->input];
	AjStore offered;

	if (task->kind != AJ_OFFER_ROWS)
	{
		const Size bytes = sizeof(BlockNumber) * input->scan->ntables;

		parallel->sizes =
			aj_resize(CurrentMemoryContext, parallel->sizes, bytes);
		memcpy(parallel->sizes,
			   dsa_get_address(parallel->queue.area, task->data), bytes);
		return;
	}
	parallel->rows = aj_stem_create(input->schema);
	aj_store_init(&offered, &input->schema->layout, parallel->rows->context);
	aj_store_borrow(&offered, parallel->queue.area, task->data,
					(uint32) task->front, (uint32) (task->back - task->front));
	for (uint32 first = 0; first < offered.nrows; first += eddy->batch_size)
	{
		const int n = (int) Min(offered.nrows - first, eddy->batch_size);

		aj_fill_sequence(eddy->positions, first, n);
		aj_stem_append(parallel->rows, &offered.rows, eddy->positions, n);
	}
	aj_store_release(&offered);
}

/* Restarts the eddy with the remaining rows that come with the task. */
static void
start_again(AjEddy *eddy, const AjOffer *task)
{
	AjParallel *parallel = eddy->parallel;

	aj_eddy_stop(eddy);
	aj_eddy_restart_keeping(eddy, aj_transfer_held(eddy, task->remaining));
	aj_transfer_import(eddy, task->remaining, task->kind != AJ_OFFER_BUILD);
	eddy->inputs[task->input].is_recounted = false;
	aj_eddy_start(eddy);
	parallel->task_remaining = task->remaining;
	parallel->remaining =
		task->kind == AJ_OFFER_BUILD ? InvalidDsaPointer : task->remaining;
	aj_drive_resize(eddy, 1);
}

static void
load_pages(AjEddy *eddy, AjInput *input, const AjOffer *task)
{
	aj_remaining_adopt_pages(eddy, input, eddy->parallel->sizes,
							 (AjPageRange){task->front, task->back}, 0);
	input->model->exhausted = false;
	input->model->pages = input->scan->pages;
}

static void
load_rows(AjEddy *eddy, AjInput *input)
{
	AjStem *rows = eddy->parallel->rows;

	MemoryContextDelete(input->stem->context);
	*input->stem = *rows;
	pfree(rows);
	aj_remaining_adopt_stored(eddy, input, true);
	input->model->stored = input->stem->store.nrows;
}

/* Reads the task's pages through the input's filters, and sends the rows to the offerer. */
static void
build(AjEddy *eddy, AjInput *input)
{
	AjWorkQueue *queue = &eddy->parallel->queue;
	AjStore *store = &input->stem->store;
	dsa_pointer parcel = InvalidDsaPointer;
	Size bytes = 0;

	while (!input->scan->exhausted)
	{
		CHECK_FOR_INTERRUPTS();
		aj_input_read_for_parcel(eddy, input, &eddy->reading);
		aj_stem_add(input->stem, &eddy->reading, eddy->positions);
	}
	aj_scan_release(input->scan);
	if (store->nrows > 0)
		parcel =
			aj_store_export(store, 0, store->nrows, false, queue->area, &bytes);
	aj_budget_measure(&eddy->budget);
	aj_store_clear(store);
	aj_queue_deliver(queue, parcel, bytes);
	aj_status_set_phase(eddy->status, AJ_PHASE_DONE);
}

static void
begin_task(AjEddy *eddy, const AjOffer *task)
{
	AjParallel *parallel = eddy->parallel;
	AjInput *input = &eddy->inputs[task->input];
	const bool is_new = !continues(eddy, task);

	Assert(parallel->offer.kind == AJ_OFFER_NONE);
	if (is_new)
		start_again(eddy, task);
	parallel->task = *task;
	parallel->task_began = aj_nanoseconds();
	eddy->history.tasks++;
	aj_status_set_phase(eddy->status, AJ_PHASE_RUN);
	if (input->remaining->next_row > 0)
		aj_remaining_clear_stem(input);
	if (task->kind == AJ_OFFER_ROWS)
		load_rows(eddy, input);
	else
		load_pages(eddy, input, task);
	if (task->kind == AJ_OFFER_BUILD)
	{
		build(eddy, input);
		return;
	}
	if (is_new)
		aj_driver_adopt(eddy, task->input);
	Assert(input == aj_eddy_driver(eddy));
	aj_sharing_trust_driver(&eddy->policy);
}

/* Closes the process's offer, and sizes its next task by the time that this one took. */
static void
end_task(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;

	aj_offer_close(eddy);
	if (parallel->task_began != 0)
		parallel->task_size = aj_sharing_task_size(
			&eddy->policy, parallel->task.back - parallel->task.front,
			(double) (aj_nanoseconds() - parallel->task_began));
	parallel->task_began = 0;
}

/*
 * Gives an ended driver more rows, if that takes neither waiting nor a new start.
 * Returns false otherwise.
 */
bool
aj_task_extend(AjEddy *eddy)
{
	AjClaim claim = {more_of_the_same, copy_data, eddy};

	end_task(eddy);
	if (!aj_queue_claim(&eddy->parallel->queue, &claim))
		return false;
	begin_task(eddy, &claim.task);
	return true;
}

/*
 * aj_task_await
 *		Give an eddy that has no work some more.  Returns false if it is to get none.
 *
 * The leader must collect the workers' rows.  So it waits for an offer only under an
 * aggregate, where no rows come before the end.
 */
bool
aj_task_await(AjEddy *eddy, bool was_busy)
{
	AjParallel *parallel = eddy->parallel;
	AjClaim claim = {any_task, copy_data, eddy};

	/* An eddy that has ended early has not used up its driver. */
	if (eddy->depth > 0 || eddy->drive.active ||
		!aj_eddy_driver(eddy)->scan->exhausted ||
		aj_has_rows_to_drive(aj_eddy_driver(eddy)))
		parallel->task_remaining = InvalidDsaPointer;
	end_task(eddy);
	for (;; was_busy = true)
	{
		if (!aj_queue_await(&parallel->queue, &claim, was_busy,
							!parallel->is_leader || eddy->sink->aggregator))
			return false;
		aj_clock_resume(&eddy->policy.model.clock);
		aj_sharing_pause(&eddy->policy.sharing);
		begin_task(eddy, &claim.task);
		if (claim.task.kind != AJ_OFFER_BUILD)
			return true;
	}
}
