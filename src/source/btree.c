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

#include "access/nbtree.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "source/btree.h"
#include "source/fetch.h"

/* Fewer keys than this hardly ever share an index page. */
#define AJ_MIN_SORTED_KEYS 8

/* Fewer rows than this do not repay preparing a search of the leaves. */
#define AJ_MIN_SEARCHED_KEYS 4

/* A search lists at most this many batches of entries. */
#define AJ_SEARCHED_BATCHES 4

/* Where a scan key gets its argument. */
typedef struct AjArgument
{
	AjExpr *value;
	int part; /* of the probing keys, if there is no value */
	Oid type;
	SortSupportData order; /* prepared by the first sort */
} AjArgument;

struct AjBtree
{
	const AjSchema *schema;
	const AjPlanLookup *lookup;
	Snapshot snapshot;
	Relation index;
	IndexScanDesc desc;
	TupleTableSlot *slot;
	Buffer visibility_map;

	int nkeys;
	ScanKey keys;
	AjArgument *arguments;
	MemoryContext detoasted; /* the current key's values */
	int *index_columns;		 /* for each of the input's scan columns */

	AjWindow *tuples;
	AjWindow *values;
	AjWindow *window; /* whichever of them is being filled */
	const AjRetired *retired;
	bool has_null_value; /* among the fixed ones */

	/* The batch of keys, of which "next" is the next to be gone to. */
	const AjKeys *batch;
	const uint32 *positions;
	int npositions;
	int next;
	bool wants_few;
	int64 nsought; /* in all batches */

	bool has_tried_leaves;
	AjLeaves *leaves; /* NULL if they cannot be searched */
	AjFetcher fetcher;
	int next_run;
	AjEntryRun run; /* of the current key */
	uint32 next_entry;
	bool is_scanning; /* for those of its entries that the run lacks */
};

static void
add_scan_key(AjBtree *btree, int column, Oid op, AjArgument argument)
{
	Oid family = btree->index->rd_opfamily[column];
	int strategy;
	Oid left;
	Oid right;

	get_op_opfamily_properties(op, family, false, &strategy, &left, &right);
	ScanKeyEntryInitialize(&btree->keys[btree->nkeys], 0,
						   (AttrNumber) (column + 1), strategy, right,
						   btree->index->rd_indcollation[column],
						   get_opcode(op), (Datum) 0);
	btree->arguments[btree->nkeys++] = argument;
}

static void
make_scan_keys(AjBtree *btree, AjExpr **values, AjSet keys,
			   const Oid *key_types)
{
	const AjPlanLookup *lookup = btree->lookup;

	btree->keys = palloc(sizeof(ScanKeyData) * lookup->nquals);
	btree->arguments = palloc(sizeof(AjArgument) * lookup->nquals);
	for (int i = 0; i < lookup->nquals; i++)
	{
		const AjPlanIndexQual *qual = &lookup->quals[i];

		if (qual->key == AJ_NONE)
			add_scan_key(btree, qual->column, qual->op,
						 (AjArgument){.value = values[i]});
		else if (aj_set_has(keys, qual->key))
		{
			int part =
				aj_set_count(aj_set_intersect(keys, aj_set_first(qual->key)));
			Oid op =
				get_opfamily_member(btree->index->rd_opfamily[qual->column],
									btree->index->rd_opcintype[qual->column],
									key_types[part], BTEqualStrategyNumber);

			add_scan_key(btree, qual->column, op,
						 (AjArgument){.part = part, .type = key_types[part]});
		}
	}
}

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
			  AjExpr **values, AjSet keys, const Oid *key_types, EState *estate)
{
	AjBtree *btree = palloc0(sizeof(AjBtree));

	btree->schema = schema;
	btree->lookup = lookup;
	btree->snapshot = btree->fetcher.snapshot = estate->es_snapshot;
	btree->fetcher.pages.relation = schema->table;
	btree->index = index_open(
		lookup->index, exec_rt_fetch(schema->range_index, estate)->rellockmode);
	btree->detoasted = AllocSetContextCreate(
		CurrentMemoryContext, "eddy index keys", ALLOCSET_SMALL_SIZES);
	btree->slot = table_slot_create(schema->table, NULL);
	make_scan_keys(btree, values, keys, key_types);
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
	index_close(btree->index, NoLock);
}

/* Starts on a batch of keys, and returns the empty window for their rows. */
AjWindow *
aj_btree_begin(AjBtree *btree, const AjRetired *retired)
{
	bool index_only = btree->lookup->index_only && !aj_retired_any(retired);
	AjWindow **window = index_only ? &btree->values : &btree->tuples;

	if (btree->desc && btree->desc->xs_want_itup != index_only)
		end_scan(btree);
	if (btree->desc == NULL)
	{
		btree->desc = aj_index_beginscan(btree->schema->table, btree->index,
										 btree->snapshot, btree->nkeys);
		btree->desc->xs_want_itup = index_only;
	}
	btree->has_null_value = false;
	for (int i = 0; i < btree->nkeys; i++)
	{
		if (btree->arguments[i].value)
		{
			NullableDatum value = aj_expr_constant(btree->arguments[i].value);

			btree->keys[i].sk_argument = value.value;
			btree->keys[i].sk_flags = value.isnull ? SK_ISNULL : 0;
			btree->has_null_value |= value.isnull;
		}
	}
	if (*window == NULL)
		*window = aj_window_create(btree->schema, !index_only);
	btree->window = *window;
	btree->retired = retired;
	aj_window_reset(btree->window);
	return btree->window;
}

static inline Datum
key_value(const AjKeys *keys, int part, uint32 position)
{
	return keys->parts[part].column->values[keys->parts[part].ids[position]];
}

static inline int
compare_keys(const uint32 *a, const uint32 *b, AjBtree *btree)
{
	for (int i = 0; i < btree->nkeys; i++)
	{
		AjArgument *argument = &btree->arguments[i];
		int order;

		if (argument->order.comparator == NULL)
			continue;
		order = ApplySortComparator(key_value(btree->batch, argument->part, *a),
									false,
									key_value(btree->batch, argument->part, *b),
									false, &argument->order);
		if (order != 0)
			return order;
	}
	return 0;
}

#define ST_SORT sort_positions
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b, btree) compare_keys(a, b, btree)
#define ST_COMPARE_ARG_TYPE AjBtree
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"
#include "pgstat.h"

/* Puts the positions of keys in an order in which neighbours share pages. */
static void
sort_keys(AjBtree *btree, uint32 *positions, int n)
{
	if (n < AJ_MIN_SORTED_KEYS)
		return;
	for (int i = 0; i < btree->nkeys; i++)
	{
		AjArgument *argument = &btree->arguments[i];
		Oid less;

		if (argument->value || argument->order.ssup_cxt)
			continue;
		argument->order.ssup_cxt = CurrentMemoryContext;
		argument->order.ssup_collation = btree->keys[i].sk_collation;
		less = get_opfamily_member(
			btree->index->rd_opfamily[btree->keys[i].sk_attno - 1],
			argument->type, argument->type, BTLessStrategyNumber);
		if (OidIsValid(less))
			PrepareSortSupportFromOrderingOp(less, &argument->order);
	}

	sort_positions(positions, n, btree);
}

static void
load_arguments(AjBtree *btree, const AjKeys *keys, uint32 position)
{
	for (int i = 0; i < btree->nkeys; i++)
	{
		const int part = btree->arguments[i].part;
		Datum value;

		if (btree->arguments[i].value)
			continue;
		value = key_value(keys, part, position);
		if (keys->parts[part].type->column.length == -1 && aj_is_toasted(value))
		{
			MemoryContext caller = MemoryContextSwitchTo(btree->detoasted);

			value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
			MemoryContextSwitchTo(caller);
		}
		btree->keys[i].sk_argument = value;
	}
}

static void
start_scan(AjBtree *btree, const AjKeys *keys, uint32 position)
{
	MemoryContextReset(btree->detoasted);
	load_arguments(btree, keys, position);
	index_rescan(btree->desc, btree->keys, btree->nkeys, NULL, 0);
	btree->is_scanning = true;
}

/* Goes to the rows of one key, which has no null part. */
void
aj_btree_seek(AjBtree *btree, const AjKeys *keys, int position)
{
	btree->run = (AjEntryRun){0};
	btree->next_entry = 0;
	start_scan(btree, keys, position);
}

/* A toasted key would have to be fetched while a page of the index is locked. */
static bool
has_toasted_keys(const AjKeys *keys, const uint32 *positions, int n)
{
	for (int part = 0; part < keys->nparts; part++)
	{
		for (int i = 0; i < n && keys->parts[part].type->column.length == -1;
			 i++)
		{
			if (aj_is_toasted(key_value(keys, part, positions[i])))
				return true;
		}
	}
	return false;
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
	btree->batch = keys;
	btree->positions = positions;
	btree->npositions = n;
	btree->next = 0;
	btree->wants_few = wants_few;
	btree->fetcher.found = NULL;
	sort_keys(btree, positions, n);
	btree->nsought += n;
	if (!btree->has_tried_leaves &&
		(btree->nsought >= AJ_MIN_SEARCHED_KEYS || !btree->lookup->unique))
	{
		btree->leaves = aj_leaves_create(btree->index, btree->schema->table,
										 btree->keys, btree->nkeys);
		btree->has_tried_leaves = true;
	}
}

static void
load_searched_key(void *context, int key)
{
	AjBtree *btree = context;

	load_arguments(btree, btree->batch, btree->positions[btree->next + key]);
}

/* Only the server's scan marks dead entries, so that later ones need not visit them. */
static void
search_leaves(AjBtree *btree)
{
	const uint32 most = AJ_SEARCHED_BATCHES * btree->schema->batch_size;
	const AjLeavesSearch search = {
		Min(btree->npositions - btree->next, AJ_LEAVES_KEYS),
		load_searched_key,
		btree,
		btree->desc->xs_want_itup,
		most,
		btree->wants_few ? AJ_LEAVES_SAMPLE : most};

	btree->fetcher.found = NULL;
	btree->next_run = 0;
	if (btree->leaves != NULL && !btree->has_null_value &&
		!(btree->fetcher.has_met_dead && btree->desc->ignore_killed_tuples) &&
		!has_toasted_keys(btree->batch, btree->positions + btree->next,
						  search.nkeys))
		aj_fetcher_begin(&btree->fetcher,
						 aj_leaves_search(btree->leaves, &search));
}

/* Goes to the rows of the next key that is expected. */
void
aj_btree_seek_next(AjBtree *btree)
{
	if (btree->fetcher.found ? btree->next_run == btree->fetcher.found->nkeys :
							   btree->next % AJ_LEAVES_KEYS == 0)
		search_leaves(btree);
	btree->next++;
	if (btree->fetcher.found == NULL)
	{
		aj_btree_seek(btree, btree->batch,
					  (int) btree->positions[btree->next - 1]);
		return;
	}
	btree->run = btree->fetcher.found->runs[btree->next_run++];
	btree->next_entry = btree->run.first;
	btree->is_scanning = false;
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
		aj_window_put(btree->window, column, value, isnull);
	}
	btree->window->nrows++;
}

static void
take_heap_tuple(AjBtree *btree, HeapTuple tuple)
{
	AjWindow *window = btree->window;
	const uint64 tid = aj_tid_number_of(&tuple->t_self);

	if (aj_retired_has(btree->retired, tid))
		return;

	/* A copy costs less than keeping a pin for each row. */
	window->tuples[window->nrows] =
		memcpy(MemoryContextAlloc(window->values, tuple->t_len), tuple->t_data,
			   tuple->t_len);
	window->value_bytes += tuple->t_len;
	aj_window_put(window, btree->schema->plan->tid_column, tid, false);
	window->nrows++;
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
 * Adds the key's rows to the window, until that is full with "limit" rows.
 * True if they have ended.
 */
bool
aj_btree_fetch(AjBtree *btree, int limit)
{
	while (!btree->is_scanning && btree->next_entry < btree->run.end)
	{
		if (aj_window_is_full(btree->window, limit))
			return false;
		CHECK_FOR_INTERRUPTS();
		take_listed_entry(btree);
	}
	if (!btree->is_scanning && btree->run.is_complete)
		return true;
	while (!aj_window_is_full(btree->window, limit))
	{
		ItemPointer tid;

		CHECK_FOR_INTERRUPTS();
		if (!btree->is_scanning)
			start_scan(btree, btree->batch, btree->positions[btree->next - 1]);
		tid = index_getnext_tid(btree->desc, ForwardScanDirection);
		if (tid == NULL)
			return true;
		take_scanned_entry(btree, tid);
	}
	return false;
}

/* Ends a batch of keys, which may stop in the middle of one. */
void
aj_btree_finish(AjBtree *btree)
{
	ExecClearTuple(btree->slot);
	aj_fetcher_release(&btree->fetcher);
}
