/*-------------------------------------------------------------------------
 *
 * stem.c
 *	  A SteM: rows of one input, with hash indexes built on demand.
 *
 * A probe has two halves.  Lookup finds each tuple's list of matches and drops
 * the tuples that have none.  Expansion, which may come several steps later,
 * enumerates the lists.
 *
 * A dead row leaves its list when that is next expanded.  Once a list is empty
 * its key is dead: lookups miss it, which may in turn kill the rows that they
 * came from.  So a chain that leads nowhere is followed only once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "operator/selection.h"
#include "operator/stem.h"

typedef struct AjStemIndex
{
	AjSet keys;
	AjHashIndex *index;
} AjStemIndex;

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
 * aj_stem_add
 *		Store the rows that the batch has of this input, from a window.
 *
 * A row with a null key can join nothing, and is dropped from the batch.
 * "positions" is work space.
 */
void
aj_stem_add(AjStem *stem, AjBatch *batch, uint32 *positions)
{
	const AjSchema *schema = stem->schema;
	AjRows *rows = batch->rows[schema->input];
	uint32 *ids = batch->ids[schema->input];
	uint32 first = stem->store.nrows;

	aj_set_foreach(key, schema->plan->keys)
	{
		AjColumn *column;

		if (batch->size == 0)
			break;
		column = aj_rows_column(rows, schema->keys[key]->values);
		if (column->nulls)
			aj_batch_keep(batch, positions,
						  aj_select_by_nullness(column, ids, batch->size, false,
												positions));
		column->nulls = NULL;
	}
	if (batch->size == 0)
		return;
	aj_store_append(&stem->store, rows, ids, batch->size);
	if (stem->dead)
		extend_dead(stem, first);
}

static AjHashIndex *
find_index(const AjStem *stem, AjSet keys)
{
	ListCell *cell;

	foreach(cell, stem->indexes)
	{
		AjStemIndex *entry = lfirst(cell);

		if (aj_set_equal(entry->keys, keys))
			return entry->index;
	}
	return NULL;
}

bool
aj_stem_has_index(const AjStem *stem, AjSet keys)
{
	return find_index(stem, keys) != NULL;
}

static AjHashIndex *
add_index(AjStem *stem, AjSet keys, bool complete)
{
	MemoryContext caller = MemoryContextSwitchTo(stem->context);
	AjStemIndex *entry = palloc(sizeof(AjStemIndex));
	AjKeyColumn **parts = palloc(sizeof(AjKeyColumn *) * aj_set_count(keys));
	int nparts = 0;

	aj_set_foreach(key, keys) parts[nparts++] = stem->schema->keys[key];
	entry->keys = keys;
	entry->index = aj_hash_index_create(&stem->store, parts, nparts, complete);
	stem->indexes = lappend(stem->indexes, entry);
	MemoryContextSwitchTo(caller);
	return entry->index;
}

/* An index on these keys, of all rows so far.  "complete": no more will come. */
AjHashIndex *
aj_stem_index(AjStem *stem, AjSet keys, bool complete, MemoryContext scratch)
{
	AjHashIndex *index = find_index(stem, keys);

	if (index == NULL)
		index = add_index(stem, keys, complete);
	aj_hash_index_extend(index, scratch);
	return index;
}

/* The filter of a complete SteM on one of the plan's nkeys keys. */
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

void
aj_stem_kill(AjStem *stem, uint32 row)
{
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

/* Brings all dead rows back, in time that depends only on their number. */
void
aj_stem_revive(AjStem *stem)
{
	ListCell *cell;

	while (stem->ndead > 0)
		stem->dead[stem->dead_rows[--stem->ndead]] = false;
	foreach(cell, stem->indexes)
		aj_hash_index_restore(((AjStemIndex *) lfirst(cell))->index);
}

/*
 * aj_stem_lookup
 *		Find each key's group, and list the positions of the keys with matches.
 *
 * Keys without are left with AJ_NO_GROUP.  "matches" is the lists' total length.
 */
int
aj_stem_lookup(AjStem *stem, AjHashIndex *index, const AjKeys *keys,
			   uint32 *groups, uint32 *kept, double *matches)
{
	const AjMatchList *lists = index->lists;
	const int n = keys->size;
	uint64 total = 0;
	int nkept = 0;
	int nfound = 0;

	aj_key_table_find(&index->table, keys, groups);
	for (int i = 0; i < n; i++)
	{
		kept[nfound] = i;
		nfound += groups[i] != AJ_NO_GROUP;
	}
	if (lists == NULL && stem->ndead == 0)
	{
		*matches = nfound;
		return nfound;
	}

	for (int i = 0; i < nfound; i++)
	{
		uint32 position = kept[i];
		uint32 group = groups[position];
		uint32 count = lists ? lists[group].count : !stem->dead[group];

		groups[position] = count > 0 ? group : AJ_NO_GROUP;
		kept[nkept] = position;
		nkept += count > 0;
		total += count;
	}
	*matches = (double) total;
	return nkept;
}

/*
 * aj_stem_expand
 *		Continue a walk through the lists of "groups", for up to "limit" matches.
 *
 * Each match is a position in "groups" and a row.  The index must have lists.
 */
int
aj_stem_expand(AjExpansion *expansion, const uint32 *groups, int ntuples,
			   int limit, uint32 *tuples, uint32 *rows)
{
	AjHashIndex *index = expansion->index;
	const bool *dead =
		expansion->stem->ndead > 0 ? expansion->stem->dead : NULL;
	int tuple = expansion->tuple;
	uint32 match = expansion->match;
	int n = 0;

	while (tuple < ntuples && n < limit)
	{
		const AjMatchList *list = &index->lists[groups[tuple]];
		const uint32 *matches = index->order + list->start + match;
		int count;

		if (dead && match == 0)
			aj_hash_index_sweep(index, groups[tuple], dead);
		count = (int) Min(list->count - match, (uint32) (limit - n));
		for (int i = 0; i < count; i++)
		{
			tuples[n + i] = tuple;
			rows[n + i] = matches[i];
		}
		n += count;
		match += count;
		if (match == list->count)
		{
			tuple++;
			match = 0;
		}
	}
	expansion->tuple = tuple;
	expansion->match = match;
	return n;
}
