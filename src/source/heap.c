/*-------------------------------------------------------------------------
 *
 * heap.c
 *	  Read a heap table a page at a time.
 *
 * heap_getnext() is called once for each page.  It prunes the page, decides
 * visibility, reads ahead and does what SERIALIZABLE needs; the page's other
 * visible tuples are then taken straight from the scan's list of them.  The
 * window points into the pages, which stay pinned until it is released.
 *
 * The scan always starts at the first page, so its rows come in TID order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "source/scan.h"

/* Half the ring of buffers in which the server reads a large table. */
#define AJ_MAX_PINS 16

typedef struct AjHeapScan
{
	AjScan scan;
	Snapshot snapshot;
	HeapScanDesc desc; /* made by the first read */
	int next;		   /* in the current page's list of visible tuples */
	int ntuples;
	int max_pins;
	int npins;
	Buffer pins[AJ_MAX_PINS];
} AjHeapScan;

static bool
next_page(AjHeapScan *heap)
{
	HeapScanDesc desc = heap->desc;

	if (heap->ntuples > 0)
		desc->rs_cindex = heap->ntuples - 1;
	heap->next = heap->ntuples = 0;
	if (heap_getnext(&desc->rs_base, ForwardScanDirection) == NULL)
		return false;
	heap->ntuples = (int) desc->rs_ntuples;
	for (int i = 1; i < heap->ntuples; i++)
		pgstat_count_heap_getnext(desc->rs_base.rs_rd);
	return true;
}

static void
take_tuples(AjHeapScan *heap, int n)
{
	AjWindow *window = heap->scan.window;
	const AjSchema *schema = heap->scan.schema;
	HeapScanDesc desc = heap->desc;
	Page page = BufferGetPage(desc->rs_cbuf);
	const OffsetNumber *offsets = desc->rs_vistuples + heap->next;
	HeapTupleHeader *tuples = window->tuples + window->nrows;

	IncrBufferRefCount(desc->rs_cbuf);
	heap->pins[heap->npins++] = desc->rs_cbuf;
	for (int i = 0; i < n; i++)
	{
		tuples[i] = (HeapTupleHeader) PageGetItem(
			page, PageGetItemId(page, offsets[i]));
		aj_prefetch(&tuples[i]->t_hoff);
	}
	if (schema->reads_tids)
	{
		Datum *tids =
			aj_window_buffer(window, schema->plan->tid_column)->values;

		window->rows.columns[schema->plan->tid_column].values = tids;
		for (int i = 0; i < n; i++)
			tids[window->nrows + i] =
				aj_tid_number(desc->rs_cblock, offsets[i]);
	}
	window->nrows += n;
	heap->next += n;
	heap->scan.pages_read =
		desc->rs_cblock + (double) heap->next / heap->ntuples;
}

static void
heap_read(AjScan *scan, int wanted)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	if (heap->desc == NULL)
	{
		if (!IsMVCCSnapshot(heap->snapshot))
			elog(ERROR, "an eddy cannot read pages without an MVCC snapshot");
		heap->desc = (HeapScanDesc) table_beginscan_strat(
			scan->schema->table, heap->snapshot, 0, NULL, true, false);
		scan->pages = heap->desc->rs_nblocks;
	}
	while (scan->window->nrows < wanted && heap->npins < heap->max_pins)
	{
		if (heap->next == heap->ntuples && !next_page(heap))
		{
			scan->exhausted = true;
			scan->pages_read = scan->pages;
			return;
		}
		take_tuples(heap, Min(heap->ntuples - heap->next,
							  wanted - scan->window->nrows));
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
heap_restart(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	if (heap->desc)
		table_rescan(&heap->desc->rs_base, NULL);
	heap->next = heap->ntuples = 0;
}

static void
heap_end(AjScan *scan)
{
	AjHeapScan *heap = (AjHeapScan *) scan;

	heap_release(scan);
	if (heap->desc)
		table_endscan(&heap->desc->rs_base);
}

static const AjScanMethods heap_methods = {heap_read, heap_release,
										   heap_restart, heap_end};

AjScan *
aj_heap_scan_create(const AjSchema *schema, Snapshot snapshot)
{
	AjHeapScan *heap = palloc0(sizeof(AjHeapScan));

	heap->scan.methods = &heap_methods;
	heap->scan.schema = schema;
	heap->scan.pages = schema->plan->pages;
	heap->snapshot = snapshot;

	/* Take no more than a fair share of a small buffer pool. */
	heap->max_pins = Max(1, Min(AJ_MAX_PINS, NBuffers / MaxBackends));
	return &heap->scan;
}
