/*-------------------------------------------------------------------------
 *
 * stair.c
 *	  A STAIR: one side of a symmetric hash join, holding whole tuples.
 *
 * What makes a STAIR right is this: each result over the inputs on its side of
 * the join has exactly one part of itself stored in it.  A tuple from the other
 * side that meets that part goes on to find the rest, and so finds it once.
 *
 * Two tuples overlap if they agree on all the inputs that they share.  Some
 * result could then have both as parts, so only their common part is kept.
 * Routing alone never makes an overlap; migration does.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "operator/stair.h"

typedef struct AjShelfIndex
{
	AjSet set;	  /* of keys, or of inputs whose row numbers are the key */
	AjProbe *own; /* gets the tuples' keys; NULL for row numbers */
	AjHashIndex *index;
} AjShelfIndex;

static int
batch_size(const AjStair *stair)
{
	return stair->prober->schemas[0]->batch_size;
}

static AjShelf *
shelf_for(AjStair *stair, AjSet inputs)
{
	MemoryContext caller;
	AjShelf *shelf;
	ListCell *cell;

	foreach(cell, stair->shelves)
	{
		shelf = lfirst(cell);
		if (aj_set_equal(shelf->tuples.live, inputs))
			return shelf;
	}
	caller = MemoryContextSwitchTo(AllocSetContextCreate(
		stair->context, "eddy shelf", ALLOCSET_SMALL_SIZES));
	shelf = palloc0(sizeof(AjShelf));
	shelf->context = CurrentMemoryContext;
	aj_batch_init(&shelf->tuples, stair->prober->plan->ninputs, 0, stair->rows);
	shelf->tuples.live = inputs;
	MemoryContextSwitchTo(stair->context);
	stair->shelves = lappend(stair->shelves, shelf);
	MemoryContextSwitchTo(caller);
	return shelf;
}

/*
 * Stores these inputs of the batch's tuples, which must overlap with nothing.
 */
void
aj_stair_append(AjStair *stair, const AjBatch *batch, AjSet inputs)
{
	AjShelf *shelf;
	AjBatch *tuples;
	uint32 capacity = 0;

	if (batch->size == 0)
		return;
	shelf = shelf_for(stair, inputs);
	tuples = &shelf->tuples;
	aj_set_foreach(input, inputs)
	{
		capacity = tuples->capacity;
		tuples->ids[input] =
			aj_reserve(shelf->context, tuples->ids[input], &capacity,
					   (uint64) tuples->size + batch->size, sizeof(uint32));
		memcpy(tuples->ids[input] + tuples->size, batch->ids[input],
			   sizeof(uint32) * batch->size);
	}
	tuples->capacity = (int) Min(capacity, AJ_MAX_ROWS);
	if (shelf->dead)
	{
		shelf->dead = aj_resize(shelf->context, shelf->dead, capacity);
		memset(shelf->dead + tuples->size, 0, batch->size);
	}
	tuples->size += batch->size;
	if (aj_set_count(inputs) > 1)
		*stair->stored += batch->size;
}

/* The caller then owns the shelf. */
void
aj_stair_detach(AjStair *stair, AjShelf *shelf)
{
	stair->shelves = list_delete_ptr(stair->shelves, shelf);
}

void
aj_shelf_free(AjShelf *shelf)
{
	MemoryContextDelete(shelf->context);
}

void
aj_stair_clear(AjStair *stair)
{
	while (stair->shelves != NIL)
	{
		aj_shelf_free(llast(stair->shelves));
		stair->shelves = list_delete_last(stair->shelves);
	}
}

/*
 * Fills a batch with live tuples from "first" on, and returns where to go on.
 */
int
aj_shelf_read(const AjShelf *shelf, int first, AjBatch *batch)
{
	int end = first + Min(batch->capacity, shelf->tuples.size - first);

	CHECK_FOR_INTERRUPTS();
	batch->live = AJ_EMPTY_SET;
	aj_set_foreach(input, shelf->tuples.live)
	{
		uint32 *ids = aj_batch_add_input(batch, input);

		batch->size = 0;
		for (int i = first; i < end; i++)
		{
			ids[batch->size] = shelf->tuples.ids[input][i];
			batch->size += shelf->dead == NULL || !shelf->dead[i];
		}
	}
	return end;
}

/* The tuples' row numbers for some inputs, as keys in the current context. */
static AjKeys *
identity_keys(const AjBatch *batch, AjSet inputs)
{
	AjKeys *keys = palloc0(sizeof(AjKeys));
	uint32 *positions = palloc(sizeof(uint32) * batch->size);

	aj_fill_sequence(positions, 0, batch->size);
	keys->size = batch->size;
	keys->parts = palloc(sizeof(AjKeyPart) * aj_set_count(inputs));
	aj_set_foreach(input, inputs)
	{
		Datum *codes = palloc(sizeof(Datum) * batch->size);

		for (int i = 0; i < batch->size; i++)
			codes[i] = batch->ids[input][i];
		keys->parts[keys->nparts++] = aj_integer_part(codes, positions);
	}
	return keys;
}

static AjShelfIndex *
find_index(const AjStair *stair, AjShelf *shelf, AjSet set, bool by_identity)
{
	MemoryContext caller;
	AjShelfIndex *entry;
	ListCell *cell;

	foreach(cell, shelf->indexes)
	{
		entry = lfirst(cell);
		if (aj_set_equal(entry->set, set) &&
			(entry->own == NULL) == by_identity)
			return entry;
	}
	caller = MemoryContextSwitchTo(shelf->context);
	entry = palloc(sizeof(AjShelfIndex));
	entry->set = set;
	entry->own = by_identity ?
					 NULL :
					 aj_probe_create(stair->prober, shelf->tuples.live, AJ_NONE,
									 shelf->tuples.live, set);
	entry->index = aj_hash_index_create(shelf->context);
	shelf->indexes = lappend(shelf->indexes, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

static AjHashIndex *
bring_up_to_date(const AjStair *stair, const AjShelf *shelf,
				 AjShelfIndex *entry)
{
	uint32 *ids[AJ_SET_SIZE];
	AjBatch slice = {
		.live = shelf->tuples.live, .ids = ids, .rows = shelf->tuples.rows};

	for (int first = (int) entry->index->nentries; first < shelf->tuples.size;
		 first += slice.size)
	{
		slice.size = Min(shelf->tuples.size - first, batch_size(stair));
		aj_set_foreach(input, slice.live)
			ids[input] = shelf->tuples.ids[input] + first;
		if (entry->own)
			aj_hash_index_add(entry->index, aj_probe_keys(entry->own, &slice));
		else
		{
			MemoryContext caller =
				MemoryContextSwitchTo(stair->prober->scratch);

			aj_hash_index_add(entry->index, identity_keys(&slice, entry->set));
			MemoryContextSwitchTo(caller);
			MemoryContextReset(stair->prober->scratch);
		}
	}
	aj_hash_index_list(entry->index);
	return entry->index;
}

/*
 * An index of all tuples.  "complete" has the store of each input that has
 * ended.
 */
AjHashIndex *
aj_shelf_index(const AjStair *stair, AjShelf *shelf, AjSet keys,
			   AjStore *const *complete)
{
	AjShelfIndex *entry = find_index(stair, shelf, keys, false);
	const AjProbePart *part = entry->own->parts;

	if (entry->index->nentries == 0 && entry->own->keys.nparts == 1 &&
		complete[part->input] &&
		complete[part->input]->nrows <=
			(uint64) shelf->tuples.size * AJ_DENSE_SPREAD)
		aj_hash_index_limit_keys(entry->index, complete[part->input],
								 part->column);
	return bring_up_to_date(stair, shelf, entry);
}

void
aj_cursor_init(AjShelfCursor *cursor, int size)
{
	cursor->matched = palloc(sizeof(uint32) * size);
	cursor->groups = palloc(sizeof(uint32) * size);
	cursor->entries = palloc(sizeof(uint32) * size);
}

/* Looks the keys up, and returns about how many matches they have. */
double
aj_cursor_open(AjShelfCursor *cursor, AjShelf *shelf, AjHashIndex *index,
			   const AjKeys *keys)
{
	double matches;

	cursor->shelf = shelf;
	cursor->index = index;
	cursor->expansion = (AjExpansion){0, 0};
	cursor->nmatched = aj_hash_index_lookup(
		index, shelf->dead, keys, cursor->groups, cursor->matched, &matches);
	aj_gather_ids(cursor->groups, cursor->groups, cursor->matched,
				  cursor->nmatched);
	return matches;
}

/* Leaves in "positions" the place in the batch of each match's prober. */
static int
next_matches(AjShelfCursor *cursor, int limit, uint32 *positions)
{
	int n = aj_hash_index_expand(
		cursor->index, cursor->shelf->dead, &cursor->expansion, cursor->groups,
		cursor->nmatched, limit, positions, cursor->entries);

	aj_gather_ids(positions, cursor->matched, positions, n);
	return n;
}

/*
 * Makes a batch of the next matches, with only the inputs that are "carried".
 */
void
aj_cursor_next(AjShelfCursor *cursor, const AjBatch *from, AjSet carried,
			   int limit, uint32 *positions, AjBatch *to)
{
	const AjBatch *stored = &cursor->shelf->tuples;

	to->size = next_matches(cursor, limit, positions);
	to->live = AJ_EMPTY_SET;
	aj_set_foreach(input, carried)
	{
		if (aj_set_has(stored->live, input))
			aj_gather_ids(aj_batch_add_input(to, input), stored->ids[input],
						  cursor->entries, to->size);
		else
			aj_gather_ids(aj_batch_add_input(to, input), from->ids[input],
						  positions, to->size);
	}
}

/* A new batch of some inputs of the tuples at these positions. */
static AjBatch *
project(const AjStair *stair, const AjBatch *from, AjSet inputs,
		const uint32 *positions, int n)
{
	AjBatch *batch = palloc(sizeof(AjBatch));

	aj_batch_init(batch, stair->prober->plan->ninputs, n, stair->rows);
	batch->size = n;
	aj_set_foreach(input, inputs)
		aj_gather_ids(aj_batch_add_input(batch, input), from->ids[input],
					  positions, n);
	return batch;
}

static void
drop_repeats(AjBatch *batch, uint32 *positions)
{
	AjKeyTable seen;

	aj_key_table_init(&seen, CurrentMemoryContext, false);
	aj_batch_keep(batch, positions,
				  aj_key_table_insert_new(
					  &seen, identity_keys(batch, batch->live), positions));
}

static void
remove_tuple(AjShelf *shelf, uint32 entry)
{
	if (shelf->dead == NULL)
		shelf->dead =
			MemoryContextAllocExtended(shelf->context, shelf->tuples.capacity,
									   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	shelf->ndead += !shelf->dead[entry];
	shelf->dead[entry] = true;
}

static void insert_batch(AjStair *stair, AjBatch *batch, int newcomer);

/*
 * Takes out of the batch the tuples that overlap with some on this shelf, and
 * makes sure that the common parts are stored instead.  Returns true if that
 * has added tuples, with which the rest of the batch may overlap in turn.
 */
static bool
resolve_overlaps(AjStair *stair, AjShelf *shelf, AjBatch *batch)
{
	AjSet common = aj_set_intersect(batch->live, shelf->tuples.live);
	bool stored_are_common = aj_set_equal(common, shelf->tuples.live);
	uint32 *positions = palloc(sizeof(uint32) * batch->size);
	bool *overlaps = palloc0(batch->size);
	AjShelfCursor cursor;
	AjBatch *parts;
	int n = 0;

	aj_cursor_init(&cursor, batch->size);
	aj_cursor_open(
		&cursor, shelf,
		bring_up_to_date(stair, shelf, find_index(stair, shelf, common, true)),
		identity_keys(batch, common));
	while (!aj_cursor_is_done(&cursor))
	{
		int nmatches = next_matches(&cursor, batch->size, positions);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < nmatches; i++)
		{
			overlaps[positions[i]] = true;
			if (!stored_are_common)
				remove_tuple(shelf, cursor.entries[i]);
		}
	}

	/*
	 * If an earlier tuple removed one's partners, it will meet their common
	 * part instead.
	 */
	for (int i = 0; i < batch->size; i++)
	{
		positions[n] = i;
		n += overlaps[i];
	}
	if (n == 0)
		return false;
	parts =
		stored_are_common ? NULL : project(stair, batch, common, positions, n);

	n = 0;
	for (int i = 0; i < batch->size; i++)
	{
		positions[n] = i;
		n += !overlaps[i];
	}
	aj_batch_keep(batch, positions, n);
	if (parts == NULL)
		return false;
	drop_repeats(parts, positions);
	insert_batch(stair, parts, AJ_NONE);
	return true;
}

/* The batch's tuples must differ from one another; the batch is used up. */
static void
insert_batch(AjStair *stair, AjBatch *batch, int newcomer)
{
	check_stack_depth();
	for (int i = 0; i < list_length(stair->shelves) && batch->size > 0; i++)
	{
		AjShelf *shelf = list_nth(stair->shelves, i);

		if (newcomer != AJ_NONE && aj_set_has(shelf->tuples.live, newcomer))
			continue;
		if (resolve_overlaps(stair, shelf, batch))
			i = -1;
	}
	aj_stair_append(stair, batch, batch->live);
}

/*
 * aj_stair_insert
 *		Store these inputs of the batch's tuples, keeping only the common part of
 *		any that overlap.
 *
 * "newcomer" is AJ_NONE, or an input whose rows in the batch have only just
 * arrived.  Such tuples are all different, and cannot overlap with others that
 * have a row of that input.
 */
void
aj_stair_insert(AjStair *stair, const AjBatch *batch, AjSet inputs,
				int newcomer)
{
	MemoryContext work;
	MemoryContext caller;
	uint32 *positions;
	AjBatch *copy;

	if (batch->size == 0)
		return;
	work = AllocSetContextCreate(stair->context, "eddy overlaps",
								 ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(work);
	positions = palloc(sizeof(uint32) * batch->size);
	aj_fill_sequence(positions, 0, batch->size);
	copy = project(stair, batch, inputs, positions, batch->size);
	if (newcomer == AJ_NONE)
		drop_repeats(copy, positions);
	insert_batch(stair, copy, newcomer);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}
