/*-------------------------------------------------------------------------
 *
 * drain.c
 *	  Bring deferred tuples back, a partition at a time.
 *
 * A partition that does not fit in memory is divided again.  If that would not help,
 * as when one key has too many rows, it is loaded in portions, and all of its tuples
 * meet each portion.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/sizes.h"
#include "eddy/core/verdicts.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/input/unmatched.h"

/* A division that leaves more than this share in one part is not repeated. */
#define AJ_USEFUL_DIVISION 0.9

/* A set of partitions that is being gone through. */
typedef struct AjLevel
{
	AjPartitions *partitions;

	/* This partition is to be entered next. */
	int next;

	/* The partitions have this many rows in all. */
	double rows;
} AjLevel;

/*
 * How far the draining of spilled inputs has come.
 *
 * Only this file writes it.  It is created for the first drain, and lives as long as the
 * spiller.
 */
typedef struct AjDrain
{
	/* This input is being drained, unless it is NULL. */
	AjInput *input;

	/* This is a stack of AjLevel: the input's top partitions, and any further divisions. */
	List *levels;

	/* This partition, or a portion of it, is in the SteM, unless it is NULL. */
	AjPartition *partition;

	/* Tuples come from this tape: first the partition's own, and then the strays. */
	AjTape *source;

	/*
	 * If a dependent input's partition takes several portions, this has a bit for each
	 * tuple that has had a match.  "position" is the next tuple's bit.
	 */
	uint8 *matched;
	uint64 position;

	/*
	 * By input, the stores have the rows of the tuples in flight.  For the inputs in
	 * "carried" they stand in eddy->rows, whose own entries wait in "displaced".
	 */
	AjStore *stores;
	AjRows **displaced;
	AjSet carried;
} AjDrain;

static AjDrain *
get_drain(AjEddy *eddy)
{
	AjSpiller *spiller = eddy->spiller;
	const int ninputs = eddy->plan->ninputs;
	AjDrain *drain = spiller->drain;

	if (drain != NULL)
		return drain;
	drain = spiller->drain =
		MemoryContextAllocZero(spiller->context, sizeof(AjDrain));
	drain->stores =
		MemoryContextAlloc(spiller->context, sizeof(AjStore) * ninputs);
	drain->displaced =
		MemoryContextAlloc(spiller->context, sizeof(AjRows *) * ninputs);
	for (int i = 0; i < ninputs; i++)
		aj_store_init(&drain->stores[i], &eddy->inputs[i].schema->layout,
					  spiller->context);
	return drain;
}

static void
push_level(AjDrain *drain, AjPartitions *partitions)
{
	AjLevel *level = palloc0(sizeof(AjLevel));

	level->partitions = partitions;
	for (int p = 0; p < aj_partition_count(partitions); p++)
		level->rows += partitions->parts[p].rows.rows;
	drain->levels = lappend(drain->levels, level);
}

/* Leaves the deepest level.  The top level's rows are kept for tuples deferred later. */
static void
pop_level(AjEddy *eddy, AjDrain *drain)
{
	AjLevel *level = llast(drain->levels);

	drain->levels = list_delete_last(drain->levels);
	if (drain->levels != NIL)
	{
		aj_partitions_close(eddy, level->partitions);
		pfree(level->partitions);
	}
	pfree(level);
}

static void
put_rows_back(AjEddy *eddy, AjDrain *drain)
{
	aj_set_foreach(input, drain->carried)
		eddy->rows[input] = drain->displaced[input];
	drain->carried = AJ_EMPTY_SET;
}

/*
 * Makes a batch of the tape's next tuples of one shape.  Returns the number of the shape,
 * or AJ_NONE at the end of the tape.
 */
static int
read_tuples(AjEddy *eddy, AjDrain *drain, AjTape *tape, AjBatch *batch)
{
	const AjSegment *next = aj_tape_peek(tape);
	const int shape = next ? next->tag : AJ_NONE;
	double bytes = 0;

	put_rows_back(eddy, drain);
	if (next == NULL)
		return AJ_NONE;
	drain->carried =
		((AjShape *) list_nth(eddy->spiller->shapes, shape))->carried;
	aj_set_foreach(input, drain->carried)
		aj_store_clear(&drain->stores[input]);
	batch->size = 0;
	batch->live = AJ_EMPTY_SET;
	do
	{
		int n;

		bytes += next->bytes;
		n = aj_tape_load(eddy->spiller->deck, tape);
		aj_set_foreach(input, drain->carried)
			aj_tape_unpack(eddy->spiller->deck, &drain->stores[input], n);
		batch->size += n;
	} while ((next = aj_tape_peek(tape)) != NULL && next->tag == shape &&
			 batch->size + next->nrows <= eddy->batch_size &&
			 bytes < AJ_LEAST_ROOM);

	aj_set_foreach(input, drain->carried)
	{
		drain->displaced[input] = eddy->rows[input];
		eddy->rows[input] = &drain->stores[input].rows;
		aj_fill_sequence(aj_batch_add_input(batch, input), 0, batch->size);
	}
	aj_eddy_lap(eddy, batch->size * AJ_COST_TAPE_ROW);
	return shape;
}

/* Divides a partition's rows and tuples among those of a new level. */
static void
divide(AjEddy *eddy, AjDrain *drain, AjPartition *partition, double bytes,
	   AjBatch *batch)
{
	AjInput *input = drain->input;
	AjStore *store = &drain->stores[input->number];
	AjPartitions *parts =
		MemoryContextAlloc(eddy->spiller->context, sizeof(AjPartitions));
	int shape;

	aj_partitions_init(eddy, parts, list_length(drain->levels),
					   aj_partition_bits(eddy, bytes));
	while (aj_tape_read(eddy->spiller->deck, &partition->rows, store))
	{
		aj_batch_load(&eddy->reading, input->number, &store->rows, 0,
					  (int) store->nrows);
		aj_partition_rows(eddy, parts, input, input->spill->keys,
						  &eddy->reading);
	}
	aj_tape_rewind(&partition->tuples);
	while ((shape = read_tuples(eddy, drain, &partition->tuples, batch)) !=
		   AJ_NONE)
		aj_partition_tuples(eddy, parts, shape, batch);
	push_level(drain, parts);
}

/* Loads as many of the partition's next rows as fit, and rewinds its tuples. */
static void
load_portion(AjEddy *eddy, AjDrain *drain)
{
	AjInput *input = drain->input;
	AjStore *store = &input->stem->store;
	AjTape *rows = &drain->partition->rows;
	const AjSegment *next;
	double room;

	Assert(input->spill != NULL);
	aj_stem_clear(input->stem);
	room = aj_memory_for_partition(eddy, input);
	while ((next = aj_tape_peek(rows)) != NULL &&
		   (store->nrows == 0 ||
			aj_memory_to_hash(input, input->spill->keys,
							  (double) store->nrows + next->nrows,
							  (double) store->block_bytes) <= room))
		aj_tape_unpack(eddy->spiller->deck, store,
					   aj_tape_load(eddy->spiller->deck, rows));
	aj_eddy_lap(eddy, store->nrows * (AJ_COST_TAPE_ROW +
									  AJ_INSERT_PROBES * AJ_COST_HASH_ROW));

	if (next != NULL && drain->matched == NULL &&
		aj_role_is_dependent(input->plan->role))
		drain->matched = MemoryContextAllocExtended(
			eddy->spiller->context,
			(Size) drain->partition->tuples.rows / BITS_PER_BYTE + 1,
			MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	drain->position = 0;
	drain->source = &drain->partition->tuples;
	aj_tape_rewind(drain->source);
}

static void
leave_partition(AjEddy *eddy, AjDrain *drain, AjPartition *partition,
				bool is_top)
{
	aj_tape_close(eddy->spiller->deck, &partition->tuples);
	if (!is_top)
		aj_tape_close(eddy->spiller->deck, &partition->rows);
	if (drain->matched)
		pfree(drain->matched);
	drain->matched = NULL;
	drain->partition = NULL;
}

static void
enter_partition(AjEddy *eddy, AjDrain *drain, AjBatch *batch)
{
	AjInput *input = drain->input;
	AjLevel *level = llast(drain->levels);
	AjPartition *partition = &level->partitions->parts[level->next++];
	const bool is_top = list_length(drain->levels) == 1;
	const double rows = partition->rows.rows;
	const double tuples = partition->tuples.rows;
	double bytes = aj_memory_to_hash(input, input->spill->keys, rows,
									 partition->rows.bytes);
	double portions;

	if (tuples + input->spill->strays.rows == 0 ||
		(rows == 0 && !aj_role_keeps_unmatched(input->plan->role)))
	{
		leave_partition(eddy, drain, partition, is_top);
		return;
	}
	aj_stem_clear(input->stem);
	portions = bytes / aj_memory_for_partition(eddy, input);
	aj_tape_rewind(&partition->rows);

	/* Each further portion reads the tuples again; a division writes and reads all. */
	if (rows < AJ_USEFUL_DIVISION * level->rows &&
		(portions - 1) * tuples > 2 * (rows + tuples))
	{
		divide(eddy, drain, partition, bytes, batch);
		leave_partition(eddy, drain, partition, is_top);
		return;
	}
	drain->partition = partition;
	load_portion(eddy, drain);
}

/* Returns the first input on the route that has tuples waiting, or NULL. */
static AjInput *
next_input(AjEddy *eddy)
{
	const int *order = aj_ask_order(eddy);

	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[order[i]];

		if (input->spill && input->spill->waiting > 0)
			return input;
	}
	return NULL;
}

static void
leave_input(AjEddy *eddy, AjDrain *drain)
{
	AjSpill *spill = drain->input->spill;

	aj_tape_close(eddy->spiller->deck, &spill->strays);
	aj_stem_clear(drain->input->stem);
	eddy->spiller->waiting -= spill->waiting;
	spill->waiting = 0;
	drain->input = NULL;
}

/* Moves on from a source that has ended; false if no tuple is waiting. */
static bool
advance(AjEddy *eddy, AjDrain *drain, AjBatch *batch)
{
	AjLevel *level = drain->levels != NIL ? llast(drain->levels) : NULL;
	AjTape *ended = drain->source;

	drain->source = NULL;
	if (drain->input == NULL)
	{
		drain->input = next_input(eddy);
		if (drain->input == NULL)
			return false;
		push_level(drain, &drain->input->spill->top);
	}
	else if (drain->partition && ended == &drain->partition->tuples)
		aj_tape_rewind(drain->source = &drain->input->spill->strays);
	else if (drain->partition && drain->partition->rows.unread > 0)
		load_portion(eddy, drain);
	else if (drain->partition)
		leave_partition(eddy, drain, drain->partition,
						list_length(drain->levels) == 1);
	else if (level == NULL)
		leave_input(eddy, drain);
	else if (level->next < aj_partition_count(level->partitions))
		enter_partition(eddy, drain, batch);
	else
		pop_level(eddy, drain);
	return true;
}

/*
 * Drops the tuples that this portion does not decide.  A portion is probed as if it were
 * the whole input.  So a tuple is let through only if what the join would then return is
 * right: a match in this portion, or at last the lack of any.
 */
static void
keep_decided(AjEddy *eddy, AjDrain *drain, const AjShape *shape, AjBatch *batch)
{
	AjInput *input = drain->input;
	const AjRole role = input->plan->role;
	const bool is_last = drain->partition->rows.unread == 0;
	AjHashIndex *index = aj_stem_index(input->stem, input->spill->keys, true,
									   eddy->prober.scratch);
	uint32 *found = eddy->tuples;
	double matches;
	int nkept = 0;

	eddy->rows[input->number] = &input->stem->store.rows;
	aj_hash_index_lookup(index, NULL, aj_probe_keys(shape->probe, batch), found,
						 eddy->positions, &matches);
	aj_match_first(input->matcher, batch, index, found, eddy->positions);
	for (int i = 0; i < batch->size; i++, drain->position++)
	{
		uint8 *byte = &drain->matched[drain->position / BITS_PER_BYTE];
		const uint8 bit = 1 << (drain->position % BITS_PER_BYTE);
		const bool before = *byte & bit;
		const bool now = found[i] != AJ_NO_GROUP;

		eddy->positions[nkept] = i;
		if (now)
		{
			nkept += aj_role_returns_match(role, before);
			*byte |= bit;
		}
		else
			nkept += is_last && !before && aj_role_keeps_unmatched(role);
	}
	aj_batch_keep(batch, eddy->positions, nkept);
}

/*
 * Is it time to drain?  It is if a drain is under way, or if tuples are waiting and the
 * eddy is paced, or a parent that wants first rows has waited long enough.
 */
bool
aj_drain_is_due(const AjEddy *eddy)
{
	return aj_is_draining(eddy) ||
		   (eddy->spiller->waiting > 0 &&
			(eddy->plan->is_paced ||
			 (aj_model_wants_first_rows(&eddy->policy.model) &&
			  aj_eddy_now(eddy) >= eddy->spiller->due)));
}

/*
 * aj_drain_next
 *		Put the next deferred tuples in flight.
 *
 * Returns the input that they have waited for, or NULL if no tuple is waiting.  Part of it
 * is in its SteM, which the new frame must probe before it does anything else.  There is no
 * frame if none of the tuples goes on.
 */
AjInput *
aj_drain_next(AjEddy *eddy)
{
	AjDrain *drain = get_drain(eddy);
	AjFrame *frame = aj_frame_next(eddy);
	int number = AJ_NONE;
	const AjShape *shape;

	Assert(eddy->depth == 0 && !eddy->drive.active);
	while (drain->source == NULL ||
		   (number = read_tuples(eddy, drain, drain->source, &frame->batch)) ==
			   AJ_NONE)
	{
		if (!advance(eddy, drain, &frame->batch))
		{
			Assert(eddy->spiller->waiting == 0);
			if (aj_is_draining(eddy))
				aj_status_set_spilling(eddy->status, AJ_SPILLING_INPUTS);
			return NULL;
		}
		aj_status_set_spilling(eddy->status, AJ_SPILLING_DRAINING);
	}
	shape = list_nth(eddy->spiller->shapes, number);
	Assert(shape->input == drain->input->number);
	if (drain->matched)
		keep_decided(eddy, drain, shape, &frame->batch);
	if (frame->batch.size > 0)
	{
		frame->route_state = aj_route_resume(eddy, shape->done);
		frame->trail = shape->trail;
		frame->weight = 0;
		frame->station = shape->station;
		aj_frame_push(eddy);
	}
	return drain->input;
}

static void
end_drain(AjEddy *eddy, AjDrain *drain)
{
	put_rows_back(eddy, drain);
	while (drain->levels != NIL)
		pop_level(eddy, drain);
}

/* Closes all files.  The inputs that were spilled must be read again. */
void
aj_spill_end(AjEddy *eddy)
{
	if (eddy->spiller == NULL)
		return;
	if (eddy->spiller->drain)
		end_drain(eddy, eddy->spiller->drain);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		AjInput *input = &eddy->inputs[i];

		aj_distinct_close(eddy, input);
		aj_unmatched_close(eddy, input);
		if (input->spill == NULL)
			continue;
		aj_partitions_close(eddy, &input->spill->top);
		aj_tape_close(eddy->spiller->deck, &input->spill->strays);
		input->spill = NULL;
	}
	aj_spiller_end(eddy);
}
