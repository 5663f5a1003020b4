/*-------------------------------------------------------------------------
 *
 * ordered.c
 *	  Read a table in the order of a B-tree.
 *
 * The server's scan lists the entries.  Where the table has about the index's order, many in a row
 * lead to one page.  If everyone sees all of that, it is locked only once, to copy its line pointers.
 * The chunk points into the pages, which stay pinned until it is released.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"

#include "source/heap.h"
#include "source/ordered.h"
#include "source/server/pages.h"

/* Only this file writes the scan, which lives as long as the eddy. */
typedef struct AjOrderedScan
{
	AjScan scan;
	Snapshot snapshot;
	Relation index;
	IndexScanDesc desc;
	TupleTableSlot *slot;
	AjPages pages;

	/* This entry has been listed, but the chunk had no pin left for it. */
	ItemPointer waiting;

	/* The last of the pins is on this block, whose lines these are.  It has none if some may be hidden. */
	BlockNumber block;
	int nlines;
	ItemIdData lines[MaxHeapTuplesPerPage];

	int max_pins;
	int npins;
	Buffer pins[AJ_MAX_PINS];
} AjOrderedScan;

/* A standby's snapshot may be older than the page's flag, and SERIALIZABLE locks each row. */
static void
enter_page(AjOrderedScan *self, BlockNumber block)
{
	const Buffer buffer = aj_pages_pin(&self->pages, block);
	const char *ahead = aj_pages_prefetch(
		&self->pages, block + (self->scan.schema->plan->is_backward ? -2 : 2));
	Page page = BufferGetPage(buffer);

	if (ahead != NULL && labs((long) block - (long) self->block) == 1)
		aj_prefetch_range(ahead, BLCKSZ);
	heap_page_prune_opt(self->pages.relation, buffer);
	self->pins[self->npins++] = buffer;
	self->block = block;
	self->nlines = 0;
	if (self->snapshot->takenDuringRecovery || IsolationIsSerializable() ||
		aj_snapshots_expire())
		return;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	if (PageIsAllVisible(page))
		self->nlines =
			Min((int) PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	memcpy(self->lines, PageGetItemId(page, FirstOffsetNumber),
		   sizeof(ItemIdData) * self->nlines);
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
}

/* Returns the visible version for the server's last entry, which is on the present page; or NULL. */
static inline HeapTupleHeader
fetch(AjOrderedScan *self, OffsetNumber offset)
{
	HeapTupleHeader tuple = NULL;

	if (offset <= self->nlines && ItemIdIsNormal(&self->lines[offset - 1]))
	{
		pgstat_count_heap_fetch(self->index);
		return (HeapTupleHeader) PageGetItem(
			BufferGetPage(self->pins[self->npins - 1]),
			&self->lines[offset - 1]);
	}
	if (index_fetch_heap(self->desc, self->slot))
		tuple = ExecFetchSlotHeapTuple(self->slot, false, NULL)->t_data;
	ExecClearTuple(self->slot);
	return tuple;
}

static void
ordered_read(AjScan *scan, int wanted)
{
	AjOrderedScan *self = (AjOrderedScan *) scan;
	AjScanChunk *chunk = scan->chunk;
	const ScanDirection direction = scan->schema->plan->is_backward ?
										BackwardScanDirection :
										ForwardScanDirection;

	if (self->desc == NULL)
	{
		self->desc = aj_index_beginscan(scan->schema->table, self->index,
										self->snapshot, 0);
		index_rescan(self->desc, NULL, 0, NULL, 0);
	}
	while (chunk->nrows < wanted)
	{
		ItemPointer tid = self->waiting ?
							  self->waiting :
							  index_getnext_tid(self->desc, direction);

		CHECK_FOR_INTERRUPTS();
		self->waiting = NULL;
		if (tid == NULL)
		{
			scan->exhausted = true;
			return;
		}
		if (self->npins == 0 || ItemPointerGetBlockNumber(tid) != self->block)
		{
			if (self->npins == self->max_pins)
			{
				self->waiting = tid;
				return;
			}
			enter_page(self, ItemPointerGetBlockNumber(tid));
		}
		chunk->tuples[chunk->nrows] =
			fetch(self, ItemPointerGetOffsetNumber(tid));
		chunk->nrows += chunk->tuples[chunk->nrows] != NULL;
	}
}

static void
ordered_release(AjScan *scan)
{
	AjOrderedScan *self = (AjOrderedScan *) scan;

	while (self->npins > 0)
		ReleaseBuffer(self->pins[--self->npins]);
}

static void
ordered_restart(AjScan *scan)
{
	AjOrderedScan *self = (AjOrderedScan *) scan;

	if (self->desc != NULL)
		index_endscan(self->desc);
	self->desc = NULL;
	self->waiting = NULL;
}

static void
ordered_end(AjScan *scan)
{
	AjOrderedScan *self = (AjOrderedScan *) scan;

	ordered_release(scan);
	ordered_restart(scan);
	ExecDropSingleTupleTableSlot(self->slot);
	if (self->index != NULL)
		index_close(self->index, NoLock);
}

static const AjScanMethods ordered_methods = {
	.read = ordered_read,
	.release = ordered_release,
	.restart = ordered_restart,
	.end = ordered_end,
};

AjScan *
aj_ordered_scan_create(const AjSchema *schema, EState *estate, int eflags)
{
	AjOrderedScan *self = palloc0(sizeof(AjOrderedScan));

	Assert(!schema->reads_tids);
	self->scan.methods = &ordered_methods;
	self->scan.schema = schema;
	self->snapshot = estate->es_snapshot;
	self->slot = table_slot_create(schema->table, NULL);
	self->pages.relation = schema->table;
	self->max_pins = aj_most_pins(schema->table);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		self->index =
			index_open(schema->plan->order_index,
					   exec_rt_fetch(schema->range_index, estate)->rellockmode);
	return &self->scan;
}
