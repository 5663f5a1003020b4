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

#include "utils/float.h"

#include "eddy/input/input.h"
#include "eddy/route/frame.h"
#include "eddy/spill/memory.h"

/* For each row: a group number and a place in a list; and two slots, which double. */
#define AJ_INDEX_BYTES 8
#define AJ_SLOT_BYTES 16

/* For each row: in an ordered index, and in the hash index of one arm of an OR. */
#define AJ_RANGE_BYTES 40
#define AJ_ARM_BYTES 64

/*
 * These are fractions of a share of the budget.  An input that is yet to be hashed is
 * left what it is expected to take, within bounds, since the estimate may be wrong.
 */
#define AJ_LEAST_RESERVE 0.125
#define AJ_MOST_RESERVE 0.5

/* For loading the partitions of spilled inputs, which would otherwise take many chunks. */
#define AJ_DRAINING_RESERVE 0.5

/* About what a finder's index takes for each row. */
double
aj_memory_to_index(const AjInput *input)
{
	double most = 0;

	for (int i = 0; i < input->plan->nindexables; i++)
	{
		const AjPlanIndexable *indexable = &input->plan->indexables[i];

		most = Max(most, aj_indexable_is_or(indexable) ?
							 AJ_ARM_BYTES * indexable->nterms :
							 AJ_RANGE_BYTES);
	}
	return most;
}

/* What that many rows take, with an index on some keys. */
double
aj_memory_to_hash(const AjInput *input, AjSet keys, double rows,
				  double value_bytes)
{
	const AjLayout *layout = &input->schema->layout;
	double row_bytes = AJ_INDEX_BYTES;

	if (rows + AJ_KEY_TABLE_SLACK > AJ_MAX_ROWS)
		return get_float8_infinity();
	if (aj_set_is_empty(keys) || input->spill)
		row_bytes += aj_memory_to_index(input);
	for (int c = 0; c < layout->ncolumns; c++)
		row_bytes += layout->stored[c] ? sizeof(Datum) + sizeof(bool) : 0;
	aj_set_foreach(key, keys)
	{
		row_bytes +=
			sizeof(Datum) *
			(input->schema->keys[key]->type.kind == AJ_VALUE_INT ? 1 : 2);
	}
	return value_bytes +
		   row_bytes * aj_capacity_for((uint32) rows + AJ_KEY_TABLE_SLACK) +
		   (double) AJ_SLOT_BYTES *
			   pg_nextpower2_32((uint32) rows + AJ_KEY_TABLE_SLACK);
}

static double
stem_bytes(const AjInput *input)
{
	return (double) MemoryContextMemAllocated(input->stem->context, false);
}

/* What is to be left for other inputs, which may yet be hashed or drained. */
static double
reserved_for_others(AjEddy *eddy, const AjInput *input)
{
	const double share = eddy->budget.share;
	double reserved = eddy->aggregator && eddy->aggregator->tables.ntables > 0 ?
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

/* The files that its tuples are deferred to next will want buffers too. */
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

/* Whatever is stored on a mere chance of being useful stops here. */
bool
aj_memory_is_half_used(const AjEddy *eddy)
{
	return eddy->budget.used > eddy->budget.limit / 2 &&
		   eddy->budget.used > eddy->initial_memory + AJ_LEAST_ROOM;
}
