/*-------------------------------------------------------------------------
 *
 * heap.c
 *	  Read heap tables a page at a time.
 *
 * The chunk points into the pages, which stay pinned until it is released.  It
 * never has tuples of two tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/syncscan.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "source/deform.h"
#include "source/heap.h"
#include "source/sample.h"
#include "source/server/visible.h"

/* With the default temp_buffers, this many chunks can each have AJ_MAX_PINS pins. */
#define AJ_TEMPORARY_READERS 64

/*
 * A scan of the pages of one table, or of all parts of an input in turn.  Only this file
 * writes it, and it lives as long as the eddy.
 */
typedef struct AjHeapScan
{
	AjScan scan;
	EState *estate;

	/* The tables' sizes, in pages, are fixed when they are first needed. */
	BlockNumber *sizes;
	bool measured;

	/* These parts are left out, besides those that core pruned at the start. */
	Bitmapset *pruned;

	/* This is the number of the current page, or of the next if there is none. */
	uint64 position;

	/* Reading waits before page "pause" without being exhausted, and ends before "end". */
	uint64 pause;
	uint64 end;

	/* The rows up to this TID are left out. */
	uint64 last_tid;

	/* The position is in this table, whose first page has the number "table_start". */
	int table;
	uint64 table_start;

	/*
	 * A synchronised scan reads the table from this block to its end, and then the blocks
	 * before it.  Pages are numbered in that order.  It is InvalidBlockNumber in any other.
	 */
	bool may_synchronise;
	BlockNumber origin;

	/* In a sample, the current table's pages are these blocks, and each is entered by itself. */
	const BlockNumber *sampled;

	/* While "entered" is set, the server's scan and the cursor are under way in it. */
	bool entered;
	HeapScanDesc desc;
	AjPageCursor cursor;

	/* This is the next place in the current page's list of visible tuples. */
	int next;

	/* This fraction of the current page has been counted in "pages_read". */
	double fraction;

	/* These pins keep the chunk's tuples in place until it is released. */
	int max_pins;
	int npins;
	Buffer pins[AJ_MAX_PINS];
} AjHeapScan;

static Index
range_index_of(const AjHeapScan *heap, int table)
{
	const AjSchema *schema = heap->scan.schema;

	return schema->range_index + (schema->plan->nparts > 0 ?
									  schema->plan->parts[table].range_offset :
									  0);
}

static bool
is_pruned(const AjHeapScan *heap, int table)
{
	return bms_is_member(table, heap->pruned) ||
		   aj_was_pruned_at_start(heap->estate, range_index_of(heap, table));
}

static Relation
open_table(const AjHeapScan *heap, int table)
{
	return ExecOpenScanRelation(heap->estate, range_index_of(heap, table), 0);
}

/* A chunk pins no more than a fair share of a small pool of buffers. */
int
aj_most_pins(Relation table)
{
	const int share = RelationUsesLocalBuffers(table) ?
						  num_temp_buffers / AJ_TEMPORARY_READERS :
						  NBuffers / MaxBackends;

	return Max(1, Min(AJ_MAX_PINS, share));
}

/* Makes "desc" a scan of the current table that has not begun. */
static void
prepare_desc(AjHeapScan *heap)
{
	const AjPlanInput *plan = heap->scan.schema->plan;
	Relation table = open_table(heap, heap->table);

	if (heap->desc && heap->desc->rs_base.rs_rd == table)
	{
		/* Another process may have measured the table after it had grown. */
		if (heap->desc->rs_inited ||
			heap->desc->rs_numblocks != InvalidBlockNumber ||
			heap->desc->rs_nblocks < heap->sizes[heap->table])
			table_rescan(&heap->desc->rs_base, NULL);
		return;
	}
	if (heap->desc)
		table_endscan(&heap->desc->rs_base);
	if (!IsMVCCSnapshot(heap->estate->es_snapshot))
		elog(ERROR, "an eddy cannot read pages without an MVCC snapshot");
	heap->desc = (HeapScanDesc) table_beginscan_strat(
		table, heap->estate->es_snapshot, 0, NULL, true, false);
	heap->max_pins = aj_most_pins(table);
	if (plan->nparts > 0)
		aj_deformer_enter_part(heap->scan.chunk->deformer,
							   &plan->parts[heap->table], table);
}

/* Recomputes the scan's size: the pages that it has read, and those that it still will. */
static void
count_pages(AjHeapScan *heap)
{
	uint64 start = heap->table_start;

	heap->scan.pages = heap->scan.pages_read - heap->fraction;
	for (int i = heap->table; i < heap->scan.ntables; start += heap->sizes[i++])
	{
		uint64 first = Max(start, heap->position);
		uint64 end = Min(start + heap->sizes[i], heap->end);

		if (first < end && !is_pruned(heap, i))
			heap->scan.pages += (double) (end - first);
	}
}

/*
 * Under SERIALIZABLE, a row that is added beyond the size must meet our lock, since the
 * scan will not meet the row.  So the lock comes first, also on an empty table.
 */
static BlockNumber
measure_part(const AjHeapScan *heap, int number)
{
	Relation table = open_table(heap, number);

	PredicateLockRelation(table, heap->estate->es_snapshot);
	return RelationGetNumberOfBlocks(table);
}

/* Fixes the tables' sizes.  Rows that are added later are not visible to the query. */
static void
measure(AjHeapScan *heap)
{
	if (heap->measured)
		return;
	heap->measured = true;
	heap->end = 0;
	for (int i = 0; i < heap->scan.ntables; i++)
	{
		if (heap->scan.schema->plan->is_sampled)
			heap->sizes[i] =
				is_pruned(heap, i) ?
					0 :
					aj_sample_of(RelationGetRelid(open_table(heap, i)))
						->nblocks;
		else if (heap->scan.schema->plan->nparts == 0)
		{
			prepare_desc(heap);
			heap->sizes[i] = heap->desc->rs_nblocks;
		}
		else
			heap->sizes[i] = is_pruned(heap, i) ? 0 : measure_part(heap, i);
		heap->end += heap->sizes[i];
	}
	count_pages(heap);
}

static inline uint64
table_end(const AjHeapScan *heap)
{
	return Min(heap->table_start + heap->sizes[heap->table], heap->end);
}

/* Returns the number of a block of the current table. */
static uint64
page_number(const AjHeapScan *heap, BlockNumber block)
{
	if (heap->sampled != NULL)
		return heap->position;
	if (!BlockNumberIsValid(heap->origin))
		return heap->table_start + block;
	return heap->table_start +
		   (block >= heap->origin ?
				block - heap->origin :
				(uint64) block + heap->sizes[heap->table] - heap->origin);
}

/* Joins other scans of the current table where they are, if the server's own scan would. */
static void
synchronise(AjHeapScan *heap)
{
	Relation table = heap->desc->rs_base.rs_rd;
	const BlockNumber size = heap->sizes[heap->table];

	if (!heap->may_synchronise || !synchronize_seqscans ||
		RelationUsesLocalBuffers(table) || size <= (BlockNumber) NBuffers / 4)
		return;
	heap->origin = ss_get_location(table, size);
	heap->scan.is_rotated |= heap->origin > 0;
}

/*
 * Has the next scan start where this one did.  The server does so after a whole scan, and
 * the eddy may stop short where stock's plan would not.
 */
static void
end_synchronising(AjHeapScan *heap)
{
	if (BlockNumberIsValid(heap->origin))
		ss_report_location(heap->desc->rs_base.rs_rd, heap->origin);
	heap->origin = InvalidBlockNumber;
}

/* The table's statistics are to count one scan, and not one for each range of pages. */
static void
count_one_scan(AjHeapScan *heap)
{
	if (heap->desc)
		heap->desc->rs_base.rs_flags &= ~SO_TYPE_SEQSCAN;
}

/* Begins to read the table that the position is in.  Returns false if none is left. */
static bool
enter_table(AjHeapScan *heap)
{
	uint64 first;
	uint64 end;

	while (heap->position < heap->end &&
		   (heap->position >= table_end(heap) || is_pruned(heap, heap->table)))
	{
		heap->position = Max(heap->position, table_end(heap));
		heap->table_start += heap->sizes[heap->table++];
		end_synchronising(heap);
	}
	if (heap->position >= heap->end)
	{
		end_synchronising(heap);
		return false;
	}
	prepare_desc(heap);
	first = heap->position - heap->table_start;
	end = table_end(heap) - heap->table_start;
	if (heap->scan.schema->plan->is_sampled)
	{
		heap->sampled =
			aj_sample_of(RelationGetRelid(heap->desc->rs_base.rs_rd))->blocks;
		first = heap->sampled[first];
		end = first + 1;
		count_one_scan(heap);
	}
	else if (first == 0)
		synchronise(heap);
	if (BlockNumberIsValid(heap->origin) && first == 0)
		first = heap->origin;
	else if (BlockNumberIsValid(heap->origin))
	{
		first = 0;
		end = heap->origin;
	}
	aj_page_cursor_begin(&heap->cursor, heap->desc, (BlockNumber) first,
						 (BlockNumber) end);
	heap->entered = true;
	return true;
}

/* Moves to the table's next page that has visible tuples, or else out of the table. */
static void
next_page(AjHeapScan *heap)
{
	AjPageCursor *cursor = &heap->cursor;
	uint64 position =
		Min(page_number(heap, cursor->end - 1) + 1, table_end(heap));

	heap->next = 0;
	heap->entered = aj_page_cursor_next(cursor) &&
					page_number(heap, cursor->block) < position;
	if (heap->entered)
		position = page_number(heap, cursor->block);
	else
		aj_page_cursor_leave(cursor);
	if (heap->entered && BlockNumberIsValid(heap->origin))
		ss_report_location(cursor->pages.relation, cursor->block);
	heap->scan.pages_read +=
		(double) (position - heap->position) - heap->fraction;
	heap->fraction = 0;
	heap->position = position;
	while (heap->next < heap->cursor.ntuples &&
		   aj_tid_number(cursor->block, cursor->offsets[heap->next]) <=
			   heap->last_tid)
		heap->next++;
}

static void
take_tuples(AjHeapScan *heap, int n)
{
	AjScanChunk *chunk = heap->scan.chunk;
	const AjSchema *schema = heap->scan.schema;
	const AjPageCursor *cursor = &heap->cursor;
	Page page = BufferGetPage(cursor->buffer);
	const OffsetNumber *offsets = cursor->offsets + heap->next;
	HeapTupleHeader *tuples = chunk->tuples + chunk->nrows;

	Assert(heap->npins < AJ_MAX_PINS && heap->next + n <= cursor->ntuples);
	IncrBufferRefCount(cursor->buffer);
	heap->pins[heap->npins++] = cursor->buffer;
	for (int i = 0; i < n; i++)
	{
		tuples[i] = (HeapTupleHeader) PageGetItem(
			page, PageGetItemId(page, offsets[i]));
		aj_prefetch(&tuples[i]->t_hoff);
	}
	if (schema->reads_tids)
	{
		Datum *tids = aj_chunk_buffer(chunk, schema->plan->tid_column)->values;

		chunk->rows.columns[schema->plan->tid_column].values = tids;
		for (int i = 0; i < n; i++)
			tids[chunk->nrows + i] = aj_tid_number(cursor->block, offsets[i]);
	}

	/* The cursor has counted the page's first tuple. */
	for (int i = heap->next == 0; i < n; i++)
		pgstat_count_heap_getnext(cursor->pages.relation);
	chunk->table = RelationGetRelid(cursor->pages.relation);
	chunk->nrows += n;
	heap->next += n;
	heap->fraction += (double) n / heap->cursor.ntuples;
	heap->scan.pages_read += (double) n / heap->cursor.ntuples;
}

static void
heap_read(AjScan *scan, int wanted)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	measure(heap);
	while (scan->chunk->nrows < wanted && heap->npins < heap->max_pins &&
		   heap->position < heap->pause)
	{
		if (heap->next < heap->cursor.ntuples)
			take_tuples(heap, Min(heap->cursor.ntuples - heap->next,
								  wanted - scan->chunk->nrows));
		else if (heap->entered)
			next_page(heap);
		else if ((scan->chunk->nrows > 0 && heap->position < heap->end &&
				  (heap->sampled == NULL ||
				   heap->position >= table_end(heap))) ||
				 !enter_table(heap))
		{
			scan->exhausted =
				heap->position >= heap->end && heap->pause == AJ_NO_PAUSE;
			return;
		}
	}
}

static void
heap_release(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	while (heap->npins > 0)
		ReleaseBuffer(heap->pins[--heap->npins]);
}

static void
leave_table(AjHeapScan *heap)
{
	end_synchronising(heap);
	heap->entered = false;
	aj_page_cursor_leave(&heap->cursor);
	heap->next = 0;
	heap->fraction = 0;
}

static void
go_to(AjHeapScan *heap, uint64 position, uint64 last_tid)
{
	leave_table(heap);
	heap->table = 0;
	heap->table_start = 0;
	heap->position = position;
	heap->pause = AJ_NO_PAUSE;
	heap->last_tid = last_tid;
}

static void
heap_restart(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	go_to(heap, 0, 0);
	heap->measured = false;
	bms_free(heap->pruned);
	heap->pruned = NULL;
}

static void
heap_end(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	heap_release(scan);
	leave_table(heap);
	if (heap->desc)
		table_endscan(&heap->desc->rs_base);
}

static void
prune_parts(AjScan *scan, const Bitmapset *parts)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	heap->pruned = bms_add_members(heap->pruned, parts);
	if (bms_is_member(heap->table, parts))
		leave_table(heap);
	if (heap->measured)
		count_pages(heap);
}

static const BlockNumber *
table_sizes(AjScan *scan)
{
	measure((AjHeapScan *) scan);
	return ((AjHeapScan *) scan)->sizes;
}

static AjPageRange
unread_pages(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	measure(heap);
	return (AjPageRange){Min(heap->position + (heap->next > 0), heap->end),
						 heap->end};
}

static void
limit_pages(AjScan *scan, uint64 pause, uint64 end)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	/* The scan may have passed either page, but only through pages without rows. */
	Assert(heap->measured && end <= heap->end);
	Assert(heap->next == 0 || heap->position < Min(pause, end));
	heap->pause = pause;
	if (end == heap->end)
		return;
	heap->end = end;
	if (heap->position >= end)
		leave_table(heap);
	count_pages(heap);
}

static void
seek_pages(AjScan *scan, const BlockNumber *sizes, AjPageRange range,
		   uint64 last_tid)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	memcpy(heap->sizes, sizes, sizeof(BlockNumber) * heap->scan.ntables);
	heap->measured = true;
	heap->end = range.end;
	go_to(heap, range.first, last_tid);
	scan->exhausted = false;
	count_pages(heap);
	count_one_scan(heap);
}

static const AjScanMethods heap_methods = {
	.read = heap_read,
	.release = heap_release,
	.restart = heap_restart,
	.end = heap_end,
	.prune = prune_parts,
	.sizes = table_sizes,
	.unread = unread_pages,
	.limit = limit_pages,
	.seek = seek_pages,
};

AjScan *
aj_heap_scan_create(const AjSchema *schema, const PlanState *node, int eflags)
{
	EState *estate = node->state;
	AjHeapScan *heap = palloc0(sizeof(AjHeapScan));

	heap->scan.methods = &heap_methods;
	heap->scan.schema = schema;
	heap->estate = estate;
	heap->scan.ntables = Max(schema->plan->nparts, 1);
	heap->sizes = palloc0(sizeof(BlockNumber) * heap->scan.ntables);
	heap->origin = InvalidBlockNumber;

	/* Processes divide a scan by TIDs.  Nor is stock's order of index scans to be lost. */
	heap->may_synchronise = !node->plan->parallel_aware &&
							schema->plan->stock_access == AJ_STOCK_SCANS;
	heap->pause = AJ_NO_PAUSE;
	heap->max_pins = AJ_MAX_PINS;

	/* The executor keeps the parts open, which keeps TRUNCATE and other DDL away. */
	for (int i = 0; i < schema->plan->nparts; i++)
	{
		if (!is_pruned(heap, i))
			(void) ExecOpenScanRelation(estate, range_index_of(heap, i),
										eflags);
	}

	/* A cached plan may be much older than the table's present size. */
	heap->scan.pages = schema->plan->nparts > 0 || schema->plan->is_sampled ?
						   schema->plan->pages :
						   RelationGetNumberOfBlocks(schema->table);
	return &heap->scan;
}
