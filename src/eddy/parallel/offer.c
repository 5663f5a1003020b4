/*-------------------------------------------------------------------------
 *
 * offer.c
 *	  Offer some of an eddy's work to idle processes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/core/sizes.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/parallel/parallel.h"
#include "parallel/shared.h"

/* Pages are reserved as if they had this many rows each. */
#define AJ_RESERVED_PAGE_ROWS 64

/* Parcels that the offerer has yet to open may take this share of the budget. */
#define AJ_PARCEL_SHARE 0.0625

/*
 * Returns the description of the remaining rows that goes with an offer of this input.
 * The pointer is invalid if the offer cannot be made, or is not worth making.
 */
static dsa_pointer
remaining_for(AjEddy *eddy, AjInput *input, bool to_drive)
{
	AjParallel *parallel = eddy->parallel;
	const bool is_exported = to_drive && DsaPointerIsValid(parallel->remaining);
	const double bytes =
		is_exported ? 0 : aj_transfer_bytes(eddy, input->number, to_drive);
	dsa_pointer remaining;

	if (bytes < 0 ||
		!aj_sharing_pays(&eddy->policy, to_drive ? AJ_NONE : input->number,
						 bytes))
		return InvalidDsaPointer;
	if (is_exported)
		return parallel->remaining;
	remaining = aj_transfer_export(eddy, input->number, to_drive);
	if (to_drive)
		parallel->remaining = parallel->task_remaining = remaining;
	return remaining;
}

static void
post(AjEddy *eddy, AjOffer offer)
{
	AjParallel *parallel = eddy->parallel;

	Assert(parallel->offer.kind == AJ_OFFER_NONE && offer.front < offer.back);
	Assert((offer.kind == AJ_OFFER_BUILD) ==
		   (offer.input != aj_eddy_driver(eddy)->number));
	if (!aj_queue_post(&parallel->queue, &offer,
					   (Size) (AJ_PARCEL_SHARE * eddy->budget.limit)))
		return;
	parallel->offer = offer;
	if (aj_queue_plugin())
		aj_queue_plugin()->posted(&parallel->queue);
}

/* Counts all unread pages but the first, which may have rows that are retired. */
static double
pages_to_offer(AjInput *input)
{
	AjPageRange range;

	if (!aj_scan_has_pages(input->scan) || input->scan->exhausted)
		return 0;
	range = input->scan->methods->unread(input->scan);
	return (double) (range.end - range.first) - 1;
}

static void
offer_pages(AjEddy *eddy, AjInput *input, AjOfferKind kind)
{
	dsa_area *area = eddy->parallel->queue.area;
	const Size bytes = sizeof(BlockNumber) * input->scan->ntables;
	const AjPageRange range = input->scan->methods->unread(input->scan);
	AjOffer offer = {kind, input->number,
					 remaining_for(eddy, input, kind == AJ_OFFER_PAGES),
					 .front = range.first + 1, .back = range.end};

	if (!DsaPointerIsValid(offer.remaining))
		return;
	offer.data = dsa_allocate(area, bytes);
	memcpy(dsa_get_address(area, offer.data),
		   input->scan->methods->sizes(input->scan), bytes);
	post(eddy, offer);
}

/* Returns the driver's first stored row that is neither retired nor in flight. */
static uint32
first_waiting_row(AjEddy *eddy)
{
	const AjDrive *drive = &eddy->drive;

	return aj_eddy_driver(eddy)->remaining->next_row +
		   (drive->active && drive->from_store ? drive->rows : 0);
}

/*
 * Tries to have "wanted" rows waiting in the driver's SteM.  It reads ahead only between
 * batches, when the scan's chunk is free.  During a batch it can only cut that short.
 */
static void
gather_rows(AjEddy *eddy, AjInput *input, double wanted)
{
	const AjStore *store = &input->stem->store;

	if (eddy->drive.active)
	{
		if (first_waiting_row(eddy) == store->nrows &&
			aj_sharing_cuts_batch(&eddy->policy))
			aj_drive_cut(eddy);
		return;
	}
	if (eddy->depth > 0 || input->scan->exhausted)
		return;
	aj_drive_forget_retired(eddy);
	while (!input->scan->exhausted &&
		   store->nrows - input->remaining->next_row < wanted &&
		   (store->nrows == input->remaining->next_row ||
			!aj_memory_is_half_used(eddy)))
	{
		CHECK_FOR_INTERRUPTS();
		aj_input_build(eddy, input);
	}
}

/*
 * Offers some of the driver's stored rows.  Once rows have been removed from the SteM,
 * the offer ends before the first dead one, which may have been given away before.
 */
static void
offer_rows(AjEddy *eddy, AjInput *input)
{
	AjParallel *parallel = eddy->parallel;
	AjStem *stem = input->stem;
	const double wanted = aj_sharing_rows_to_offer(
		&eddy->policy, aj_queue_members(&parallel->queue));
	AjOffer offer = {AJ_OFFER_ROWS, input->number};
	uint32 first;
	Size bytes;

	if (wanted == 0 || !DsaPointerIsValid(remaining_for(eddy, input, true)))
		return;
	gather_rows(eddy, input, wanted);
	first = first_waiting_row(eddy);
	while (first + offer.back < stem->store.nrows &&
		   (double) offer.back < wanted &&
		   !(stem->nremoved > 0 && stem->dead[first + offer.back]))
		offer.back++;
	offer.remaining = parallel->remaining;
	if (offer.back < 2 || eddy->status->phase != AJ_PHASE_RUN ||
		!DsaPointerIsValid(offer.remaining))
		return;
	parallel->first_row = first;
	offer.data = aj_store_export(&stem->store, first, (uint32) offer.back,
								 false, parallel->queue.area, &bytes);
	aj_eddy_lap_preparing(eddy, (double) offer.back * AJ_COST_STORE_ROW);
	post(eddy, offer);
}

/*
 * Offers pages or rows of the driver.  Streams can be shared only once just the last is
 * left, which probes complete SteMs.
 */
static void
offer_driver(AjEddy *eddy)
{
	AjInput *input = aj_eddy_driver(eddy);
	const double pages = input->distinct ? 0 : pages_to_offer(input);

	if (!aj_sharing_affords_repeat(
			&eddy->policy, aj_transfer_repeated_cost(eddy, input->number)))
		return;
	if (aj_has_streams(eddy))
	{
		if (input->turn_size == 0 && pages > 0)
			offer_pages(eddy, input, AJ_OFFER_PAGES);
	}
	else if (pages < 1 || aj_sharing_prefers_rows(&eddy->policy))
		offer_rows(eddy, input);
	else
		offer_pages(eddy, input, AJ_OFFER_PAGES);
}

/*
 * Closes an offer that is used up or no longer apt, and makes a new one if some process
 * is idle.  "awaited" is an input whose SteM tuples are waiting for, or AJ_NONE.
 */
void
aj_offer_consider(AjEddy *eddy, int awaited)
{
	AjParallel *parallel = eddy->parallel;
	const bool builds =
		awaited != AJ_NONE && pages_to_offer(&eddy->inputs[awaited]) > 0;

	if (parallel->offer.kind != AJ_OFFER_NONE)
	{
		const AjOffer offer = aj_queue_reserve(&parallel->queue, 0);
		const bool is_apt =
			offer.kind == AJ_OFFER_BUILD ? offer.input == awaited : !builds;

		if (offer.front < offer.back && is_apt)
			return;
		aj_offer_close(eddy);
	}
	if (!aj_queue_has_idle(&parallel->queue) ||
		!aj_queue_is_free(&parallel->queue) ||
		!aj_eddy_allows(eddy, AJ_FEATURE_OFFERS))
		return;
	if (awaited == AJ_NONE)
		offer_driver(eddy);
	else if (pages_to_offer(&eddy->inputs[awaited]) > 0)
		offer_pages(eddy, &eddy->inputs[awaited], AJ_OFFER_BUILD);
}

/*
 * Reserves pages at the front of the process's offer, and keeps the scan within them.
 * This must come before each read of an input whose pages are on offer.
 */
void
aj_offer_reserve_pages(AjEddy *eddy, AjInput *input, int wanted)
{
	const AjPageRange unread = input->scan->methods->unread(input->scan);
	const AjOffer offer =
		aj_queue_reserve(&eddy->parallel->queue,
						 unread.first + 1 + wanted / AJ_RESERVED_PAGE_ROWS);

	if (offer.front == offer.back)
		aj_offer_close(eddy);
	else
		input->scan->methods->limit(input->scan, offer.front, offer.back);
}

/* Reserves stored rows of the driver that are on offer.  Returns how many it may take. */
int
aj_offer_reserve_rows(AjEddy *eddy, int wanted)
{
	AjParallel *parallel = eddy->parallel;
	const int64 next =
		(int64) aj_eddy_driver(eddy)->remaining->next_row - parallel->first_row;
	const AjOffer offer =
		aj_queue_reserve(&parallel->queue, Max(next + wanted, 0));

	if (offer.front == offer.back)
		aj_offer_close(eddy);
	return next < (int64) offer.front ?
			   (int) Min((int64) offer.front - next, wanted) :
			   wanted;
}

/*
 * Adds a parcel of rows that another process has read to the offered input's SteM.
 * Returns false if there is none.
 */
bool
aj_offer_take_parcel(AjEddy *eddy, bool wait)
{
	AjParallel *parallel = eddy->parallel;
	AjInput *input = &eddy->inputs[parallel->offer.input];
	const dsa_pointer parcel = aj_queue_take_parcel(&parallel->queue, wait);
	AjStore rows;

	Assert(parallel->offer.kind == AJ_OFFER_BUILD);
	if (!DsaPointerIsValid(parcel))
		return false;
	aj_remaining_shuffle(input);
	aj_store_init(&rows, &input->schema->layout, CurrentMemoryContext);
	aj_store_borrow(&rows, parallel->queue.area, parcel, 0, AJ_MAX_ROWS);
	for (uint32 first = 0; first < rows.nrows; first += eddy->batch_size)
	{
		aj_batch_load(&eddy->reading, input->number, &rows.rows, first,
					  (int) Min(rows.nrows - first, eddy->batch_size));
		if (input->distinct)
			aj_distinct_filter(eddy, input, &eddy->reading);
		aj_input_store(eddy, input, &eddy->reading);
	}
	aj_store_release(&rows);
	pfree(rows.rows.columns);
	dsa_free(parallel->queue.area, parcel);
	return true;
}

/* Takes back what is left of the process's offer, if it has one up. */
void
aj_offer_close(AjEddy *eddy)
{
	AjParallel *parallel = eddy->parallel;
	const AjOffer offer = parallel->offer;
	AjInput *input = &eddy->inputs[offer.input];
	uint64 back;

	if (offer.kind == AJ_OFFER_NONE)
		return;
	back = aj_queue_reserve(&parallel->queue, PG_UINT64_MAX).back;
	while (offer.kind == AJ_OFFER_BUILD && aj_offer_take_parcel(eddy, true))
		;
	aj_queue_withdraw(&parallel->queue);
	parallel->offer.kind = AJ_OFFER_NONE;
	if (offer.kind == AJ_OFFER_ROWS && back < offer.back)
		aj_remaining_retire(eddy, input, parallel->first_row + back,
							parallel->first_row + offer.back);
	else if (offer.kind == AJ_OFFER_PAGES && back < offer.back)
		aj_remaining_restrict(eddy, input, back);
	else if (offer.kind != AJ_OFFER_ROWS)
		input->scan->methods->limit(input->scan, AJ_NO_PAUSE, back);
}

/*
 * Forgets the description of the remaining rows, which is out of date, and closes any
 * offer of the driver that was made with it.
 */
void
aj_offer_close_driver(AjEddy *eddy)
{
	if (eddy->parallel->offer.kind != AJ_OFFER_BUILD)
		aj_offer_close(eddy);
	eddy->parallel->remaining = InvalidDsaPointer;
}
