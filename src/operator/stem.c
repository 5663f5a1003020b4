/*-------------------------------------------------------------------------
 *
 * stem.c
 *	  A SteM: rows of one input, with hash indexes built on demand.
 *
 * A dead row leaves its match list when that is next expanded.  Once a list is
 * empty its key is dead: lookups miss it, which may in turn kill the rows that
 * they came from.  So a chain that leads nowhere is followed only once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "expr/selection.h"
#include "operator/stem.h"
#include "store/buckets.h"

/* This many rows are indexed between two checks for interrupts. */
#define AJ_INDEX_SLICE 1024

/* Another operator, the owner, has built this index within the groups of a hash index. */
typedef struct AjStemExtra
{
	const void *owner;
	const AjHashIndex *within;
	void *index;
} AjStemExtra;

AjStem *
aj_stem_create(const AjSchema *schema)
{
	AjStem *stem = palloc0(sizeof(AjStem));

	stem->schema = schema;
	stem->context = AllocSetContextCreate(CurrentMemoryContext, "eddy SteM",
										  ALLOCSET_SMALL_SIZES);
	aj_stem_clear(stem);
	return stem;
}

void
aj_stem_clear(AjStem *stem)
{
	MemoryContextReset(stem->context);
	*stem = (AjStem){.schema = stem->schema, .context = stem->context};
	aj_store_init(&stem->store, &stem->schema->layout, stem->context);
}

/* Makes room in "dead" for all rows; those from "first" on are alive. */
static void
extend_dead(AjStem *stem, uint32 first)
{
	stem->dead = aj_resize(stem->context, stem->dead, stem->store.capacity);
	memset(stem->dead + first, 0, stem->store.nrows - first);
}

/*
 * Drops the rows of a chunk that have a null key, and so can join nothing.  "positions"
 * is work space.
 */
void
aj_drop_null_keys(const AjSchema *schema, AjBatch *batch, uint32 *positions)
{
	aj_set_foreach(key, schema->plan->keys)
	{
		AjColumn *column;

		if (batch->size == 0)
			break;
		column = aj_rows_column(batch->rows[schema->input],
								schema->keys[key]->values);
		if (column->nulls)
			aj_batch_keep(batch, positions,
						  aj_select_by_nullness(column,
												batch->ids[schema->input],
												batch->size, false, positions));
		column->nulls = NULL;
	}
}

/* Stores n rows, none of which may have a null key. */
void
aj_stem_append(AjStem *stem, AjRows *rows, const uint32 *ids, int n)
{
	const uint32 first = stem->store.nrows;

	/* What other processes may be reading never changes. */
	Assert(n == 0 || !DsaPointerIsValid(stem->copy));
	if (n == 0)
		return;
	aj_store_append(&stem->store, rows, ids, n);
	if (stem->dead)
		extend_dead(stem, first);
}

/* Stores the rows that the batch has of this input, but for those with null keys. */
void
aj_stem_add(AjStem *stem, AjBatch *batch, uint32 *positions)
{
	const int input = stem->schema->input;

	aj_drop_null_keys(stem->schema, batch, positions);
	aj_stem_append(stem, batch->rows[input], batch->ids[input], batch->size);
}

/*
 * Makes a batch of the live rows among up to "limit" from "first" on.  Returns how many
 * rows it covers, counting the dead.
 */
int
aj_stem_read(AjStem *stem, uint32 first, int limit, AjBatch *batch,
			 uint32 *positions)
{
	int n = (int) Min(stem->store.nrows - first, (uint32) limit);
	int nalive = 0;

	Assert(first <= stem->store.nrows && limit > 0);
	aj_batch_load(batch, stem->schema->input, &stem->store.rows, first, n);
	if (stem->ndead > 0)
	{
		for (int i = 0; i < n; i++)
		{
			positions[nalive] = i;
			nalive += !stem->dead[first + i];
		}
		aj_batch_keep(batch, positions, nalive);
	}
	return n;
}

/* Adds an empty index on these keys, on which the SteM must have none yet. */
AjStemIndex *
aj_stem_add_index(AjStem *stem, AjSet keys)
{
	MemoryContext caller = MemoryContextSwitchTo(stem->context);
	AjStemIndex *entry = palloc(sizeof(AjStemIndex));

	*entry = (AjStemIndex){keys, aj_hash_index_create(stem->context)};
	stem->indexes = lappend(stem->indexes, entry);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* Returns the SteM's index on these keys, or NULL if it has none. */
AjHashIndex *
aj_stem_find_index(const AjStem *stem, AjSet keys)
{
	ListCell *cell;

	foreach(cell, stem->indexes)
	{
		const AjStemIndex *entry = lfirst(cell);

		if (aj_set_equal(entry->keys, keys))
			return entry->index;
	}
	return NULL;
}

static AjHashIndex *
get_index(AjStem *stem, AjSet keys, bool complete)
{
	AjHashIndex *index = aj_stem_find_index(stem, keys);

	if (index != NULL)
		return index;
	index = aj_stem_add_index(stem, keys)->index;
	if (complete && aj_set_count(keys) == 1)
		aj_hash_index_limit_keys(index, &stem->store,
								 stem->schema->keys[aj_set_next(&keys, -1)]);
	return index;
}

/*
 * Returns an index on these keys, brought up to date with all rows so far.  "complete"
 * says that no more rows will come.
 */
AjHashIndex *
aj_stem_index(AjStem *stem, AjSet key_set, bool complete, MemoryContext scratch)
{
	AjHashIndex *index = get_index(stem, key_set, complete);
	uint32 ids[AJ_INDEX_SLICE];
	AjKeys keys;

	if (index->nentries == stem->store.nrows)
		return index;
	keys = aj_schema_keys(stem->schema, key_set, &stem->store.rows, ids, 0,
						  scratch);
	for (uint32 first = index->nentries; first < stem->store.nrows;
		 first += keys.size)
	{
		keys.size = (int) Min(stem->store.nrows - first, AJ_INDEX_SLICE);
		aj_fill_sequence(ids, first, keys.size);
		aj_hash_index_add(index, &keys);
	}
	aj_hash_index_list(index);
	pfree(keys.parts);
	return index;
}

/* Returns a new array with each row's group in the index on these keys. */
uint32 *
aj_stem_groups(AjStem *stem, AjSet key_set, AjHashIndex *index,
			   MemoryContext scratch)
{
	uint32 *groups = aj_huge_array(sizeof(uint32), stem->store.nrows);
	uint32 ids[AJ_INDEX_SLICE];
	AjKeys keys = aj_schema_keys(stem->schema, key_set, &stem->store.rows, ids,
								 0, scratch);

	for (uint32 first = 0; first < stem->store.nrows; first += keys.size)
	{
		CHECK_FOR_INTERRUPTS();
		keys.size = (int) Min(stem->store.nrows - first, AJ_INDEX_SLICE);
		aj_fill_sequence(ids, first, keys.size);
		aj_key_table_find(&index->table, &keys, groups + first);
	}
	pfree(keys.parts);
	return groups;
}

void *
aj_stem_find_extra(const AjStem *stem, const void *owner,
				   const AjHashIndex *within)
{
	ListCell *cell;

	foreach(cell, stem->extras)
	{
		const AjStemExtra *extra = lfirst(cell);

		if (extra->owner == owner && extra->within == within)
			return extra->index;
	}
	return NULL;
}

/*
 * Keeps another operator's index until the SteM is cleared.  The SteM's context must be
 * the current one.
 */
void
aj_stem_add_extra(AjStem *stem, const void *owner, const AjHashIndex *within,
				  void *index)
{
	AjStemExtra *extra = palloc(sizeof(AjStemExtra));

	*extra = (AjStemExtra){owner, within, index};
	stem->extras = lappend(stem->extras, extra);
}

/* Returns the key filter of a complete SteM on one of the plan's "nkeys" keys. */
AjKeyFilter *
aj_stem_key_filter(AjStem *stem, int key, int nkeys)
{
	const AjKeyColumn *column = stem->schema->keys[key];

	if (stem->filters == NULL)
		stem->filters = MemoryContextAllocZero(stem->context,
											   sizeof(AjKeyFilter *) * nkeys);
	if (stem->filters[key] == NULL)
		stem->filters[key] = aj_key_filter_create(
			stem->store.rows.columns[column->codes].values, stem->store.nrows,
			column->type.kind, stem->context);
	return stem->filters[key];
}

/* Makes a row dead, so that it leaves its match lists. */
void
aj_stem_kill(AjStem *stem, uint32 row)
{
	Assert(row < stem->store.nrows);
	if (stem->dead == NULL)
		extend_dead(stem, 0);
	if (stem->dead[row])
		return;
	if (stem->ndead == stem->dead_capacity)
		stem->dead_rows =
			aj_reserve(stem->context, stem->dead_rows, &stem->dead_capacity,
					   stem->ndead + 1, sizeof(uint32));
	stem->dead[row] = true;
	stem->dead_rows[stem->ndead++] = row;
}

/*
 * Kills a row that may have matches, such as a retired one.  It must not even be counted,
 * so the lengths of the match lists can then no longer stand in for their rows.
 */
void
aj_stem_remove(AjStem *stem, uint32 row)
{
	aj_stem_kill(stem, row);
	stem->nremoved++;
}

/* Brings all dead rows back, in time that depends only on their number. */
void
aj_stem_revive(AjStem *stem)
{
	ListCell *cell;

	stem->nremoved = 0;
	while (stem->ndead > 0)
		stem->dead[stem->dead_rows[--stem->ndead]] = false;
	foreach(cell, stem->indexes)
		aj_hash_index_restore(((AjStemIndex *) lfirst(cell))->index);
}
