/*-------------------------------------------------------------------------
 *
 * leaves.c
 *	  Find a B-tree's entries for many keys at once.
 *
 * An index scan descends from the root for each key, and waits for each page in turn.  Here
 * the keys' leaves are all found first, so that they can be prefetched, and a key stays on
 * the page of the one before if it can.  Keys that follow one another are thus merged with the leaves.
 *
 * The protocol is that of the server's own readers.  One page is locked at a time, and a
 * search moves right wherever a page has split or been deleted since its link was read.  The
 * query's snapshot keeps deleted pages from being reused, and hides any row that takes over
 * the TID of a dead one.  No predicate locks are taken.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/visibilitymap.h"
#include "access/xact.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "source/server/leaves.h"
#include "store/array.h"
#include "store/value.h"

/* A leaf is prefetched this many keys before it is searched. */
#define AJ_LEAVES_AHEAD 3

/* A key is first sought among so many items after the one before. */
#define AJ_NEAR_ITEMS 4

/* The line pointers of a full leaf of short entries take about this many bytes. */
#define AJ_POINTER_BYTES 1536

/* A key is left to the server's scan once copies of index tuples take this much. */
#define AJ_MOST_TUPLE_BYTES ((Size) 1024 * 1024)

/*
 * The state of searches in one index, and the result of the last.  An AjBtree creates and
 * ends it, and only this file writes it.  No page is locked between searches.
 */
struct AjLeaves
{
	AjPages pages;
	Relation table;
	AjScanKeys *scan_keys;

	/* These are the scan keys in the form that _bt_compare() takes. */
	BTScanInsertData key;

	/*
	 * Entries that are marked dead are skipped, except on a standby, which cannot trust
	 * the primary's marks.
	 */
	bool skips_dead;

	/*
	 * If the first column is an ascending integer, it is compared inline with "value".
	 * These are then its width and its argument's, and otherwise they are 0.
	 */
	int width;
	int argument_width;
	int64 value;

	/* The current page, if there is one, is pinned and locked. */
	Buffer buffer;
	Page page;

	/* The last search of that page ended at this item, unless it is 0. */
	int offset;

	Buffer visibility_map;

	/* This has each key's first leaf. */
	BlockNumber blocks[AJ_LEAVES_KEYS];

	/* The result has room for "capacity" entries.  "tuples" holds their index tuples. */
	AjFound found;
	uint32 capacity;
	MemoryContext tuples;
};

static bool
init_scan_key(AjLeaves *leaves, int column)
{
	Relation index = leaves->pages.relation;
	const ScanKeyData *from = &leaves->scan_keys->keys[column];
	Oid compare;

	if (from->sk_attno != column + 1 ||
		from->sk_strategy != BTEqualStrategyNumber)
		return false;
	compare = get_opfamily_proc(index->rd_opfamily[column],
								index->rd_opcintype[column], from->sk_subtype,
								BTORDER_PROC);
	if (OidIsValid(compare))
		ScanKeyEntryInitialize(
			&leaves->key.scankeys[column],
			index->rd_indoption[column] << SK_BT_INDOPTION_SHIFT,
			from->sk_attno, InvalidStrategy, from->sk_subtype,
			from->sk_collation, compare, (Datum) 0);
	return OidIsValid(compare);
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/*
 * Enables inline comparisons if the first column is an ascending integer.  The operator
 * family does not tell enough, since extensions add unsigned types to it.
 */
static void
note_integer_widths(AjLeaves *leaves)
{
	Relation index = leaves->pages.relation;
	const Oid argument_type = leaves->scan_keys->keys[0].sk_subtype;

	if (index->rd_opfamily[0] != INTEGER_BTREE_FAM_OID ||
		(index->rd_indoption[0] & INDOPTION_DESC) ||
		!is_integer(index->rd_opcintype[0]) || !is_integer(argument_type))
		return;
	leaves->width = TupleDescAttr(RelationGetDescr(index), 0)->attlen;
	leaves->argument_width = get_typlen(argument_type);
}

/*
 * Returns NULL if the server's scan has to serve: under SERIALIZABLE, if snapshots can
 * expire, or unless the scan keys are equalities on the index's first columns.  The scan
 * keys must last, since each search takes its arguments from them.
 */
AjLeaves *
aj_leaves_create(AjScanKeys *keys, Relation table)
{
	Relation index = keys->index;
	AjLeaves *leaves;

	if (IsolationIsSerializable() || aj_snapshots_expire())
		return NULL;
	leaves = palloc0(sizeof(AjLeaves));
	leaves->pages.relation = index;
	leaves->table = table;
	leaves->scan_keys = keys;
	for (; leaves->key.keysz < keys->nkeys; leaves->key.keysz++)
	{
		if (!init_scan_key(leaves, leaves->key.keysz))
		{
			pfree(leaves);
			return NULL;
		}
	}
	_bt_metaversion(index, &leaves->key.heapkeyspace,
					&leaves->key.allequalimage);
	leaves->skips_dead = !TransactionStartedDuringRecovery();
	note_integer_widths(leaves);
	leaves->tuples = AllocSetContextCreate(
		CurrentMemoryContext, "eddy index tuples", ALLOCSET_DEFAULT_SIZES);
	return leaves;
}

void
aj_leaves_end(AjLeaves *leaves)
{
	if (BufferIsValid(leaves->visibility_map))
		ReleaseBuffer(leaves->visibility_map);
}

static inline void
load_key(AjLeaves *leaves, const AjLeavesSearch *search, int key)
{
	const ScanKeyData *from = leaves->scan_keys->keys;

	aj_scan_keys_load(leaves->scan_keys, search->positions[key]);
	for (int i = 0; i < leaves->key.keysz; i++)
		leaves->key.scankeys[i].sk_argument = from[i].sk_argument;
	if (leaves->width != 0)
		leaves->value = (int64) aj_sign_extend(from->sk_argument,
											   (int16) leaves->argument_width);
}

static inline void
leave_page(AjLeaves *leaves)
{
	if (BufferIsValid(leaves->buffer))
		_bt_relbuf(leaves->pages.relation, leaves->buffer);
	leaves->buffer = InvalidBuffer;
	leaves->offset = 0;
}

static BTPageOpaque
enter_page(AjLeaves *leaves, BlockNumber block)
{
	leave_page(leaves);
	CHECK_FOR_INTERRUPTS();
	leaves->buffer = aj_pages_pin(&leaves->pages, block);
	_bt_lockbuf(leaves->pages.relation, leaves->buffer, BT_READ);
	_bt_checkpage(leaves->pages.relation, leaves->buffer);
	leaves->page = BufferGetPage(leaves->buffer);
	return BTPageGetOpaque(leaves->page);
}

static inline IndexTuple
tuple_at(Page page, int offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

/* Compares the key with an item, which must not be the first one of an inner page. */
static inline int
compare(AjLeaves *leaves, int offset)
{
	IndexTuple tuple = tuple_at(leaves->page, offset);

	if (leaves->width != 0 && !IndexTupleHasNulls(tuple))
	{
		const char *data = (const char *) tuple + IndexInfoFindDataOffset(0);
		const int64 value = leaves->width == 4 ? *(const int32 *) data :
							leaves->width == 8 ? *(const int64 *) data :
												 *(const int16 *) data;

		if (leaves->value != value)
			return leaves->value > value ? 1 : -1;
		if (leaves->key.keysz == 1 && !BTreeTupleIsPivot(tuple))
			return 0;
	}
	return _bt_compare(leaves->pages.relation, &leaves->key, leaves->page,
					   (OffsetNumber) offset);
}

/* Returns the first item from "low" on that is not less than the key. */
static int
search_page(AjLeaves *leaves, int low)
{
	int high = (int) PageGetMaxOffsetNumber(leaves->page) + 1;

	while (low < high)
	{
		const int middle = (low + high) / 2;

		aj_prefetch(tuple_at(leaves->page, (low + middle) / 2));
		aj_prefetch(tuple_at(leaves->page, (middle + high) / 2));
		if (compare(leaves, middle) > 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* As search_page(), if that item is at or just after the last one found.  Returns 0 otherwise. */
static inline int
search_near(AjLeaves *leaves)
{
	const int last = Min(leaves->offset + AJ_NEAR_ITEMS,
						 (int) PageGetMaxOffsetNumber(leaves->page));

	if (leaves->offset <= P_FIRSTDATAKEY(BTPageGetOpaque(leaves->page)) + 1 ||
		leaves->offset > last || compare(leaves, last) > 0 ||
		compare(leaves, leaves->offset - 1) <= 0)
		return 0;
	while (compare(leaves, leaves->offset) > 0)
		leaves->offset++;
	return leaves->offset;
}

/* Goes to the first page of this level that can have the key. */
static BTPageOpaque
move_right(AjLeaves *leaves, BTPageOpaque opaque)
{
	while (!P_RIGHTMOST(opaque) &&
		   (P_IGNORE(opaque) || compare(leaves, P_HIKEY) > 0))
		opaque = enter_page(leaves, opaque->btpo_next);
	if (P_IGNORE(opaque))
		ereport(ERROR,
				(errcode(ERRCODE_INDEX_CORRUPTED),
				 errmsg("a level of index \"%s\" ends in a deleted page",
						RelationGetRelationName(leaves->pages.relation))));
	return opaque;
}

/* Does the key belong under the inner page that is locked, and under none before it? */
static bool
stays(AjLeaves *leaves)
{
	BTPageOpaque opaque = BTPageGetOpaque(leaves->page);
	const int second = P_FIRSTDATAKEY(opaque) + 1;

	return (P_RIGHTMOST(opaque) || compare(leaves, P_HIKEY) <= 0) &&
		   (P_LEFTMOST(opaque) ||
			(second <= PageGetMaxOffsetNumber(leaves->page) &&
			 compare(leaves, second) > 0));
}

/*
 * Returns the key's first leaf.  Its parent stays locked, for the next key to start from.
 */
static BlockNumber
find_leaf(AjLeaves *leaves, BlockNumber root)
{
	BTPageOpaque opaque;

	if (leaves->offset != 0 && search_near(leaves) != 0)
		return BTreeTupleGetDownLink(
			tuple_at(leaves->page, leaves->offset - 1));
	opaque = BufferIsValid(leaves->buffer) && stays(leaves) ?
				 BTPageGetOpaque(leaves->page) :
				 move_right(leaves, enter_page(leaves, root));
	for (;;)
	{
		BlockNumber child;

		leaves->offset = search_page(leaves, P_FIRSTDATAKEY(opaque) + 1);
		child =
			BTreeTupleGetDownLink(tuple_at(leaves->page, leaves->offset - 1));
		if (opaque->btpo_level == 1)
			return child;
		opaque = move_right(leaves, enter_page(leaves, child));
	}
}

/* Notes each key's first leaf.  Returns false if the index is empty. */
static bool
find_leaves(AjLeaves *leaves, const AjLeavesSearch *search)
{
	BlockNumber root;
	bool is_leaf;

	leaves->buffer = aj_btree_root(leaves->pages.relation, leaves->table);
	if (!BufferIsValid(leaves->buffer))
		return false;
	root = BufferGetBlockNumber(leaves->buffer);
	is_leaf = P_ISLEAF(BTPageGetOpaque(BufferGetPage(leaves->buffer)));
	leave_page(leaves);
	for (int key = 0; key < search->nkeys; key++)
	{
		load_key(leaves, search, key);
		leaves->blocks[key] = is_leaf ? root : find_leaf(leaves, root);
		if (leaves->pages.hints != NULL)
			aj_prefetch(aj_pages_hint(&leaves->pages, leaves->blocks[key]));
	}
	leave_page(leaves);
	return true;
}

/*
 * Lists up to "room" entries of one index tuple.  The visibility map is asked here, since
 * that must happen before VACUUM can get at the leaf.
 */
static void
add_entries(AjLeaves *leaves, IndexTuple tuple, bool wants_tuples, uint32 room)
{
	AjFound *found = &leaves->found;
	const bool is_posting = BTreeTupleIsPosting(tuple);
	const int n =
		is_posting ? (int) Min(BTreeTupleGetNPosting(tuple), room) : 1;
	const ItemPointerData *tids =
		is_posting ? BTreeTupleGetPosting(tuple) : &tuple->t_tid;
	IndexTuple copy = NULL;

	if (wants_tuples)
	{
		const Size size = is_posting ? BTreeTupleGetPostingOffset(tuple) :
									   IndexTupleSize(tuple);

		copy = memcpy(MemoryContextAlloc(leaves->tuples, size), tuple, size);
	}
	if (found->nentries + n > leaves->capacity)
		found->entries =
			aj_reserve(GetMemoryChunkContext(leaves), found->entries,
					   &leaves->capacity, found->nentries + n, sizeof(AjEntry));
	for (int i = 0; i < n; i++)
		found->entries[found->nentries++] = (AjEntry){
			tids[i],
			wants_tuples && VM_ALL_VISIBLE(leaves->table,
										   ItemPointerGetBlockNumber(&tids[i]),
										   &leaves->visibility_map),
			copy};
}

/*
 * Lists the key's entries from the locked leaf on.  Returns false if the whole list
 * reaches "most" entries, or takes too much memory.
 */
static bool
read_entries(AjLeaves *leaves, AjEntryRun *run, bool wants_tuples, uint32 most)
{
	BTPageOpaque opaque = BTPageGetOpaque(leaves->page);

	run->is_neighbour = leaves->offset != 0 && search_near(leaves) != 0;
	for (bool is_found = run->is_neighbour;;
		 is_found = false, opaque = enter_page(leaves, opaque->btpo_next))
	{
		int last;

		if (!is_found)
		{
			opaque = move_right(leaves, opaque);
			leaves->offset = search_page(leaves, P_FIRSTDATAKEY(opaque));
		}
		for (last = (int) PageGetMaxOffsetNumber(leaves->page);
			 leaves->offset <= last; leaves->offset++)
		{
			const int offset = leaves->offset;

			if (compare(leaves, offset) != 0)
				return true;
			if (!(leaves->skips_dead &&
				  ItemIdIsDead(PageGetItemId(leaves->page, offset))))
				add_entries(leaves, tuple_at(leaves->page, offset),
							wants_tuples, most - leaves->found.nentries);
			if (leaves->found.nentries >= most)
				return false;
		}
		if (P_RIGHTMOST(opaque) || compare(leaves, P_HIKEY) < 0)
			return true;
		if (MemoryContextMemAllocated(leaves->tuples, false) >
			AJ_MOST_TUPLE_BYTES)
			return false;
	}
}

static void
prefetch_leaf(const AjLeaves *leaves, int key, int nkeys)
{
	const char *page;

	if (key >= nkeys ||
		(key > 0 && leaves->blocks[key] == leaves->blocks[key - 1]))
		return;
	page = aj_pages_prefetch(&leaves->pages, leaves->blocks[key]);
	if (page == NULL)
		return;
	aj_prefetch_range(page, AJ_POINTER_BYTES);
	aj_prefetch(page + BLCKSZ - 1);
}

/*
 * aj_leaves_search
 *		List the entries of the first keys, at least one, until there are enough.
 *
 * No argument may be null or toasted.  The result lasts until the next search.
 */
const AjFound *
aj_leaves_search(AjLeaves *leaves, const AjLeavesSearch *search)
{
	AjFound *found = &leaves->found;
	const bool is_empty = !find_leaves(leaves, search);
	const Size most_bytes = sizeof(AjEntry) * search->most_entries;

	MemoryContextReset(leaves->tuples);
	found->nentries = found->nkeys = 0;
	for (int key = 0; key < AJ_LEAVES_AHEAD && !is_empty; key++)
		prefetch_leaf(leaves, key, search->nkeys);
	for (int key = 0;
		 key < search->nkeys && found->nentries < search->most_entries; key++)
	{
		AjEntryRun *run = &found->runs[found->nkeys++];

		*run = (AjEntryRun){found->nentries, found->nentries, true};
		if (is_empty)
			continue;
		prefetch_leaf(leaves, key + AJ_LEAVES_AHEAD, search->nkeys);
		load_key(leaves, search, key);
		if (!BufferIsValid(leaves->buffer) ||
			BufferGetBlockNumber(leaves->buffer) != leaves->blocks[key])
			enter_page(leaves, leaves->blocks[key]);
		run->is_complete = read_entries(leaves, run, search->wants_tuples,
										run->first + search->most_of_one_key);
		if (!run->is_complete)
			found->nentries =
				Min(found->nentries, run->first + AJ_LEAVES_SAMPLE);
		run->end = found->nentries;
		if (search->wants_tuples &&
			MemoryContextMemAllocated(leaves->tuples, false) > most_bytes)
			break;
	}
	leave_page(leaves);
	return found;
}
