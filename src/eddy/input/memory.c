/*-------------------------------------------------------------------------
 *
 * memory.c
 *	  Decide what the memory budget has room for.
 *
 * A SteM is judged by what it will take once its next rows are in and its hash
 * index is made.  Its arrays grow by fixed steps, so that is known in advance.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/frame.h"
#include "eddy/core/sizes.h"
#include "eddy/input/input.h"

/*
 * These are fractions of one input's part of the budget.  An input that is yet to be hashed is
 * left what it is expected to take, within bounds, since the estimate may be wrong.
 */
#define AJ_LEAST_RESERVE 0.125
#define AJ_MOST_RESERVE 0.5

/*
 * This fraction is left for loading the partitions of spilled inputs, which would
 * otherwise take many portions.
 */
#define AJ_DRAINING_RESERVE 0.5

static double
stem_bytes(const AjInput *input)
{
	return (double) MemoryContextMemAllocated(input->stem->context, false);
}

/*
 * Returns the bytes to leave for an aggregate, and for other inputs that may yet be
 * hashed or drained.
 */
static double
reserved_for_others(AjEddy *eddy, const AjInput *input)
{
	const double share = eddy->budget.limit / (eddy->plan->ninputs - 1);
	const AjAggregator *aggregator = eddy->sink->aggregator;
	double reserved = aggregator && aggregator->tables.ntables > 0 ?
						  AJ_AGGREGATE_SHARE * eddy->budget.limit :
						  0;
	double loaded = 0;
	bool any_spilled = false;

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		const AjInput *other = &eddy->inputs[i];

		if (other == input || other == aj_eddy_driver(eddy))
			continue;
		if (other->spill)
		{
			any_spilled = true;
			loaded += stem_bytes(other);
		}
		else if (!other->scan->exhausted)
			reserved +=
				Min(Max(other->model->build_bytes, AJ_LEAST_RESERVE * share),
					AJ_MOST_RESERVE * share);
	}
	return reserved + (any_spilled && !input->spill ?
						   Max(AJ_DRAINING_RESERVE * share - loaded, 0) :
						   0);
}

static double
room_for(AjEddy *eddy, const AjInput *input)
{
	return Max(aj_budget_left(&eddy->budget) + stem_bytes(input) -
				   reserved_for_others(eddy, input),
			   AJ_LEAST_ROOM);
}

/*
 * Returns the bytes that a loaded partition of the input may take.  That leaves room for
 * the buffers of the files to which its tuples are deferred next.
 */
double
aj_memory_for_partition(AjEddy *eddy, const AjInput *input)
{
	aj_budget_measure(&eddy->budget);
	return Max(Min(room_for(eddy, input) - AJ_BUFFER_SHARE * eddy->budget.share,
				   eddy->budget.share),
			   AJ_LEAST_ROOM);
}

/* Drops the caches that no tuple in flight refers to. */
static void
drop_caches(AjEddy *eddy)
{
	AjSet in_use = AJ_EMPTY_SET;

	for (int depth = 0; depth < eddy->depth; depth++)
	{
		const AjRouteState *route_state = eddy->frames[depth]->route_state;

		in_use = aj_set_union(in_use, aj_set_union(route_state->ready_set.done,
												   route_state->pending));
	}
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		if (!aj_set_has(in_use, i) && eddy->inputs[i].caches != NIL)
		{
			aj_lookup_forget(&eddy->inputs[i]);
			eddy->inputs[i].counts.cache_drops++;
		}
	}
	aj_budget_measure(&eddy->budget);
}

static bool
next_slice_fits(AjEddy *eddy, const AjInput *input, AjSet keys)
{
	const AjStore *store = &input->stem->store;

	return aj_memory_to_hash(
			   input, keys, (double) store->nrows + eddy->batch_size,
			   (double) store->block_bytes) <= room_for(eddy, input);
}

/* Is there room for one more slice of a SteM that is to be probed by these keys? */
bool
aj_memory_can_build(AjEddy *eddy, AjInput *input, AjSet keys)
{
	/* Spilling less than a batch would take more memory than it saves. */
	if (input->stem->store.nrows < eddy->batch_size / 2 &&
		(double) input->stem->store.block_bytes < AJ_LEAST_ROOM)
		return true;
	if (next_slice_fits(eddy, input, keys))
		return true;
	drop_caches(eddy);
	return next_slice_fits(eddy, input, keys);
}
