/*-------------------------------------------------------------------------
 *
 * btree.c
 *	  Fetch the rows that a B-tree has for given keys.
 *
 * Rows come from the index alone if it has every column and no row has been
 * retired.  Retirement goes by the TID of the visible version, which only the
 * heap knows:  the index may point at an older one.
 *
 * A batch of keys is searched for by leaves.c where that can be done.  Otherwise, and for
 * a key with very many entries, the server's index scan serves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#include "source/btree.h"
#include "source/server/fetch.h"

/* Fewer keys than this do not repay preparing a search of the leaves. */
#define AJ_MIN_SEARCHED_KEYS 4

/* A search begins no further key once it has listed this many batches of entries. */
#define AJ_SEARCHED_BATCHES 4

/*
 * An index that is probed by one set of keys, and how far the present batch of keys has
 * come.  An AjCache opens and closes it, and only this file writes it.
 */
struct AjBtree
{
	const AjSchema *schema;
	const AjPlanLookup *lookup;
	Snapshot snapshot;
	Relation index;
	IndexScanDesc desc;
	TupleTableSlot *slot;
	Buffer visibility_map;

	AjScanKeys keys;

	/*
	 * For an index-only lookup, this has each scan column's place in the index, or
	 * AJ_NONE.
	 */
	int *index_columns;

	/*
	 * "tuples" is for rows from the heap, and "values" for rows from the index alone.
	 * "chunk" is whichever of them is being filled.
	 */
	AjScanChunk *tuples;
	AjScanChunk *values;
	AjScanChunk *chunk;

	const AjRetired *retired;

	/* These keys were given to aj_btree_expect(), and "next" is the next to be sought. */
	const uint32 *positions;
	int npositions;
	int next;
	bool wants_few;

	/* So many keys have been expected in all batches. */
	int64 nsought;

	/* Once it has been tried, "leaves" is NULL only if the leaves cannot be searched. */
	bool has_tried_leaves;
	AjLeaves *leaves;

	/*
	 * The fetcher has the entries that the last search listed; "run" is the current
	 * key's.
	 */
	AjFetcher fetcher;

	/* The last heap tuple was on this page. */
	BlockNumber last_block;
	int next_run;
	AjEntryRun run;
	uint32 next_entry;

	/*
	 * The server's scan is under way, for those of the key's entries that the run lacks.
	 */
	bool is_scanning;

	/* This was the fetcher's "ndead" when dead entries were last marked. */
	int64 nmarked;
};

static void
find_index_columns(AjBtree *btree)
{
	Form_pg_index form = btree->index->rd_index;
	int ncolumns = btree->schema->plan->ncolumns;

	btree->index_columns = palloc(sizeof(int) * ncolumns);
	for (int column = 0; column < ncolumns; column++)
	{
		const AjColumnDef *def = &btree->schema->columns[column];

		btree->index_columns[column] = AJ_NONE;
		for (int i = 0; i < form->indnatts && def->origin == AJ_FROM_SOURCE;
			 i++)
		{
			if (form->indkey.values[i] == def->attribute)
				btree->index_columns[column] = i;
		}
	}
}

/*
 * aj_btree_open
 *		Prepare to probe an index by some of the keys that it supports.
 *
 * "values" has an expression for each of the lookup's quals that has a value.
 * The probing keys will have a part for each of "keys", of the given types.
 */
AjBtree *
aj_btree_open(const AjSchema *schema, const AjPlanLookup *lookup,
			  Relation index, AjExpr **values, AjSet keys, const Oid *key_types,
			  EState *estate)
{
	AjBtree *btree = palloc0(sizeof(AjBtree));

	btree->schema = schema;
	btree->lookup = lookup;
	btree->snapshot = btree->fetcher.snapshot = estate->es_snapshot;
	btree->fetcher.pages.relation = schema->table;
	btree->index = index;
	btree->slot = table_slot_create(schema->table, NULL);
	aj_scan_keys_init(&btree->keys, btree->index, lookup, values, keys,
					  key_types);
	if (lookup->index_only)
		find_index_columns(btree);
	return btree;
}

static void
end_scan(AjBtree *btree)
{
	if (btree->desc)
		index_endscan(btree->desc);
	btree->desc = NULL;
}

void
aj_btree_close(AjBtree *btree)
{
	end_scan(btree);
	if (BufferIsValid(btree->visibility_map))
		ReleaseBuffer(btree->visibility_map);
	aj_fetcher_release(&btree->fetcher);
	if (btree->leaves)
		aj_leaves_end(btree->leaves);
	ExecDropSingleTupleTableSlot(btree->slot);
}

/* Starts on a batch of keys, and returns the empty chunk for their rows. */
AjScanChunk *
aj_btree_begin(AjBtree *btree, const AjRetired *retired)
{
	bool index_only = btree->lookup->index_only && !aj_retired_any(retired);
	AjScanChunk **chunk = index_only ? &btree->values : &btree->tuples;

	if (btree->desc && btree->desc->xs_want_itup != index_only)
		end_scan(btree);
	if (btree->desc == NULL)
	{
		btree->desc = aj_index_beginscan(btree->schema->table, btree->index,
										 btree->snapshot, btree->keys.nkeys);
		btree->desc->xs_want_itup = index_only;
	}
	aj_scan_keys_load_fixed(&btree->keys);
	if (*chunk == NULL)
		*chunk = aj_chunk_create(btree->schema, !index_only);
	btree->chunk = *chunk;
	btree->retired = retired;
	aj_chunk_reset(btree->chunk);
	return btree->chunk;
}

static void
start_scan(AjBtree *btree, uint32 position)
{
	aj_scan_keys_load(&btree->keys, position);
	index_rescan(btree->desc, btree->keys.keys, btree->keys.nkeys, NULL, 0);
	btree->is_scanning = true;
}

/* Goes to the rows of one key, which has no null part. */
void
aj_btree_seek(AjBtree *btree, const AjKeys *keys, int position)
{
	btree->run = (AjEntryRun){0};
	btree->next_entry = 0;
	btree->keys.batch = keys;
	start_scan(btree, position);
}

/*
 * aj_btree_expect
 *		Take the keys at some positions, which it reorders, for aj_btree_seek_next().
 *
 * "wants_few" says that a key's first rows will mostly do.
 */
void
aj_btree_expect(AjBtree *btree, const AjKeys *keys, uint32 *positions, int n,
				bool wants_few)
{
	btree->keys.batch = keys;
	btree->positions = positions;
	btree->npositions = n;
	btree->next = 0;
	btree->wants_few = wants_few;
	btree->fetcher.found = NULL;
	aj_scan_keys_sort(&btree->keys, positions, n);
	btree->nsought += n;
	if (!btree->has_tried_leaves &&
		(btree->nsought >= AJ_MIN_SEARCHED_KEYS || !btree->lookup->unique))
	{
		btree->leaves = aj_leaves_create(&btree->keys, btree->schema->table);
		btree->has_tried_leaves = true;
	}
}

static bool
can_search_leaves(const AjBtree *btree, const AjLeavesSearch *search)
{
	if (btree->leaves == NULL || btree->keys.has_null_value)
		return false;

	/* Only the server's scan marks dead entries, so that later ones need not visit them. */
	if (btree->fetcher.ndead > 0 && btree->desc->ignore_killed_tuples)
		return false;

	/* A toasted key would have to be fetched while a page of the index is locked. */
	return !aj_scan_keys_any_toasted(&btree->keys, search->positions,
									 search->nkeys);
}

/* Gives the fetcher the entries of the next keys, or none if the leaves cannot serve. */
static void
search_leaves(AjBtree *btree)
{
	const uint32 most = AJ_SEARCHED_BATCHES * btree->schema->batch_size;
	const AjLeavesSearch search = {
		.positions = btree->positions + btree->next,
		.nkeys = Min(btree->npositions - btree->next, AJ_LEAVES_KEYS),
		.wants_tuples = btree->desc->xs_want_itup,
		.most_entries = most,
		.most_of_one_key = btree->wants_few ? AJ_LEAVES_SAMPLE : most,
	};

	btree->fetcher.found = NULL;
	btree->next_run = 0;
	if (can_search_leaves(btree, &search))
		aj_fetcher_begin(&btree->fetcher,
						 aj_leaves_search(btree->leaves, &search));
}

/*
 * If the current key's listed entries included dead ones, sends the server's scan
 * as far through them, since only that can mark them for later statements.
 */
static void
mark_dead_entries(AjBtree *btree)
{
	uint32 left = btree->next_entry - btree->run.first;

	if (btree->nmarked == btree->fetcher.ndead ||
		!btree->desc->ignore_killed_tuples)
		return;
	btree->nmarked = btree->fetcher.ndead;
	start_scan(btree, btree->positions[btree->next - 1]);

	/* An entry is marked when the scan moves on from it. */
	while (index_getnext_tid(btree->desc, ForwardScanDirection) != NULL &&
		   left-- > 0)
	{
		CHECK_FOR_INTERRUPTS();
		(void) index_fetch_heap(btree->desc, btree->slot);
	}
}

/* Goes to the rows of the next key that is expected. */
void
aj_btree_seek_next(AjBtree *btree)
{
	mark_dead_entries(btree);
	if (btree->fetcher.found ? btree->next_run == btree->fetcher.found->nkeys :
							   btree->next % AJ_LEAVES_KEYS == 0)
		search_leaves(btree);
	btree->next++;
	if (btree->fetcher.found == NULL)
	{
		aj_btree_seek(btree, btree->keys.batch,
					  (int) btree->positions[btree->next - 1]);
		return;
	}
	btree->run = btree->fetcher.found->runs[btree->next_run++];
	btree->next_entry = btree->run.first;
	btree->is_scanning = false;
	btree->chunk->neighbours += btree->run.is_neighbour;
	pgstat_count_index_scan(btree->index);
}

static void
take_index_tuple(AjBtree *btree, IndexTuple tuple)
{
	for (int column = 0; column < btree->schema->plan->ncolumns; column++)
	{
		Datum value = (Datum) 0;
		bool isnull = false;

		if (btree->index_columns[column] != AJ_NONE)
			value = index_getattr(tuple, btree->index_columns[column] + 1,
								  RelationGetDescr(btree->index), &isnull);
		aj_chunk_put(btree->chunk, column, value, isnull);
	}
	btree->chunk->nrows++;
}

static void
take_heap_tuple(AjBtree *btree, HeapTuple tuple)
{
	AjScanChunk *chunk = btree->chunk;
	const uint64 tid = aj_tid_number_of(&tuple->t_self);
	const BlockNumber block = ItemPointerGetBlockNumber(&tuple->t_self);

	chunk->pages += block != btree->last_block;
	btree->last_block = block;
	if (aj_retired_has(btree->retired, tid))
		return;

	/* A copy costs less than keeping a pin for each row. */
	chunk->tuples[chunk->nrows] =
		memcpy(MemoryContextAlloc(chunk->values, tuple->t_len), tuple->t_data,
			   tuple->t_len);
	chunk->value_bytes += tuple->t_len;
	aj_chunk_put(chunk, btree->schema->plan->tid_column, tid, false);
	chunk->nrows++;
}

static void
take_listed_entry(AjBtree *btree)
{
	const uint32 number = btree->next_entry++;
	const AjEntry *entry = &btree->fetcher.found->entries[number];
	HeapTupleData tuple;

	pgstat_count_index_tuples(btree->index, 1);
	if (entry->is_visible)
	{
		take_index_tuple(btree, entry->tuple);
		return;
	}
	if (!aj_fetcher_get(&btree->fetcher, number, &tuple))
		return;
	pgstat_count_heap_fetch(btree->index);
	if (entry->tuple)
		take_index_tuple(btree, entry->tuple);
	else
		take_heap_tuple(btree, &tuple);
}

static void
take_scanned_entry(AjBtree *btree, ItemPointer tid)
{
	Relation table = btree->schema->table;
	const BlockNumber block = ItemPointerGetBlockNumber(tid);
	const bool index_only = btree->desc->xs_want_itup;

	/* The entries that were listed have been taken. */
	for (uint32 i = btree->run.first; i < btree->run.end; i++)
	{
		if (ItemPointerEquals(&btree->fetcher.found->entries[i].tid, tid))
			return;
	}
	if (index_only && VM_ALL_VISIBLE(table, block, &btree->visibility_map))
		PredicateLockPage(table, block, btree->snapshot);
	else if (!index_fetch_heap(btree->desc, btree->slot))
		return;
	if (index_only)
		take_index_tuple(btree, btree->desc->xs_itup);
	else
		take_heap_tuple(btree,
						ExecFetchSlotHeapTuple(btree->slot, false, NULL));
}

/*
 * Adds the key's rows to the chunk, until that is full with "limit" rows.  Returns true
 * if the key has no more.
 */
bool
aj_btree_fetch(AjBtree *btree, int limit)
{
	while (!btree->is_scanning && btree->next_entry < btree->run.end)
	{
		if (aj_chunk_is_full(btree->chunk, limit))
			return false;
		CHECK_FOR_INTERRUPTS();
		take_listed_entry(btree);
	}
	if (!btree->is_scanning && btree->run.is_complete)
		return true;
	while (!aj_chunk_is_full(btree->chunk, limit))
	{
		ItemPointer tid;

		CHECK_FOR_INTERRUPTS();
		if (!btree->is_scanning)
			start_scan(btree, btree->positions[btree->next - 1]);
		tid = index_getnext_tid(btree->desc, ForwardScanDirection);
		if (tid == NULL)
			return true;
		take_scanned_entry(btree, tid);
	}
	return false;
}

/* Ends a batch of keys, even if the last one's rows have not all been fetched. */
void
aj_btree_finish(AjBtree *btree)
{
	mark_dead_entries(btree);
	ExecClearTuple(btree->slot);
	aj_fetcher_release(&btree->fetcher);
}
