/*-------------------------------------------------------------------------
 *
 * hooks.c
 *	  Keep a process's offer in step with what the lower layers of its eddy do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/remaining.h"
#include "eddy/input/partition.h"
#include "eddy/parallel/parallel.h"

static void
before_read(AjEddy *eddy, AjInput *input, int wanted)
{
	if (aj_is_offering(eddy, input, AJ_OFFER_PAGES) ||
		aj_is_offering(eddy, input, AJ_OFFER_BUILD))
		aj_offer_reserve_pages(eddy, input, wanted);
}

static bool
store_parcel(AjEddy *eddy, AjInput *input)
{
	return aj_is_offering(eddy, input, AJ_OFFER_BUILD) &&
		   aj_offer_take_parcel(eddy, false);
}

/* Other processes are to use the SteM too, so the driver needs a new offer. */
static void
after_build(AjEddy *eddy, AjInput *input)
{
	if (!aj_has_queue(eddy) || input == aj_eddy_driver(eddy))
		return;
	aj_offer_close_driver(eddy);
	if (input->spill == NULL)
		aj_transfer_move_stem(eddy, input);
}

static int
before_batch(AjEddy *eddy, int wanted)
{
	AjInput *driver = aj_eddy_driver(eddy);

	/* The reservation counts from the row at which the batch will really begin. */
	aj_remaining_skip_removed(driver);
	if (!aj_is_offering(eddy, driver, AJ_OFFER_ROWS))
		return wanted;
	wanted = aj_offer_reserve_rows(eddy, wanted);

	/* If that has closed the offer, more rows have been removed. */
	aj_remaining_skip_removed(driver);
	return wanted;
}

/* Rows of another input are about to retire, which no description so far allows for. */
static void
before_switch(AjEddy *eddy)
{
	if (!aj_has_queue(eddy))
		return;
	aj_offer_close(eddy);
	eddy->parallel->remaining = eddy->parallel->task_remaining =
		InvalidDsaPointer;
}

/* Puts the partitions' files where other processes can open them. */
static void
before_spill(AjEddy *eddy, AjPartitions *partitions)
{
	AjSharedWorkQueue *shared = eddy->parallel->queue.shared;

	if (!aj_has_queue(eddy))
		return;
	for (int p = 0; p < aj_partition_count(partitions); p++)
	{
		partitions->parts[p].rows.files = &shared->files.fs;
		partitions->parts[p].rows.name =
			pg_atomic_fetch_add_u32(&shared->next_file, 1);
	}
}

static void
awaits_build(AjEddy *eddy, int input, bool is_urgent)
{
	eddy->parallel->awaited = input;
	if (is_urgent)
		aj_parallel_poll_soon(eddy);
}

const AjParallelHooks aj_parallel_hooks = {
	.before_read = before_read,
	.store_parcel = store_parcel,
	.after_build = after_build,
	.before_batch = before_batch,
	.before_switch = before_switch,
	.before_spill = before_spill,
	.awaits_build = awaits_build,
};
