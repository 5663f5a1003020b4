/*-------------------------------------------------------------------------
 *
 * visible.c
 *	  Go through a range of a heap table's pages, and list each one's visible tuples.
 *
 * The server's scan reads ahead, and does what SERIALIZABLE needs.  It is called once for
 * each page, whose other tuples are then taken from its list.  Cached pages need none of
 * that, and are pinned directly until some turn out not to be cached.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "pgstat.h"

#include "source/server/visible.h"

/* The server's scan takes over once more than this share of the pages had to be read. */
#define AJ_MOST_UNCACHED 0.03

/* Working on this many pages outlasts loading one into the processor's cache. */
#define AJ_PAGES_AHEAD 2

/* Only its line pointers are, about this many bytes.  A burst for the whole page gains nothing. */
#define AJ_POINTER_BYTES 512

/*
 * Starts on the pages from "first" to "end" - 1.  The server's scan must not have begun.
 */
void
aj_page_cursor_begin(AjPageCursor *cursor, HeapScanDesc desc, BlockNumber first,
					 BlockNumber end)
{
	if (cursor->pages.relation != desc->rs_base.rs_rd)
		cursor->pages = (AjPages){desc->rs_base.rs_rd};
	cursor->pages.strategy = desc->rs_strategy;
	cursor->pages.reads = 0;
	cursor->desc = desc;
	cursor->first = cursor->next = first;
	cursor->end = end;
	cursor->is_streaming = IsolationIsSerializable() || aj_snapshots_expire();
	heap_setscanlimits(&desc->rs_base, first, end - first);
}

void
aj_page_cursor_leave(AjPageCursor *cursor)
{
	if (BufferIsValid(cursor->buffer) && !cursor->is_streaming)
		ReleaseBuffer(cursor->buffer);
	cursor->buffer = InvalidBuffer;
	cursor->ntuples = 0;
}

static bool
next_streamed(AjPageCursor *cursor)
{
	HeapScanDesc desc = cursor->desc;

	if (desc->rs_inited)
		desc->rs_cindex = desc->rs_ntuples - 1;
	if (heap_getnext(&desc->rs_base, ForwardScanDirection) == NULL)
		return false;
	cursor->buffer = desc->rs_cbuf;
	cursor->block = desc->rs_cblock;
	cursor->ntuples = (int) desc->rs_ntuples;
	cursor->offsets = desc->rs_vistuples;
	return true;
}

/* Keeps those of the listed tuples that the snapshot sees.  The page must be locked. */
static int
test_visibility(AjPageCursor *cursor, Page page, int n)
{
	const TableScanDesc scan = &cursor->desc->rs_base;
	HeapTupleData tuple = {.t_tableOid = RelationGetRelid(scan->rs_rd)};
	int nvisible = 0;

	for (int i = 0; i < n; i++)
	{
		const OffsetNumber offset = cursor->own_offsets[i];
		ItemId item = PageGetItemId(page, offset);

		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		tuple.t_len = ItemIdGetLength(item);
		ItemPointerSet(&tuple.t_self, cursor->block, offset);
		cursor->own_offsets[nvisible] = offset;
		nvisible += HeapTupleSatisfiesVisibility(&tuple, scan->rs_snapshot,
												 cursor->buffer);
	}
	return nvisible;
}

static void
read_cached(AjPageCursor *cursor)
{
	const TableScanDesc scan = &cursor->desc->rs_base;
	const char *ahead =
		aj_pages_prefetch(&cursor->pages, cursor->next + AJ_PAGES_AHEAD);
	Page page;
	int nitems;
	int n = 0;

	if (ahead != NULL)
		aj_prefetch_range(ahead, AJ_POINTER_BYTES);
	cursor->block = cursor->next++;
	cursor->buffer = aj_pages_pin(&cursor->pages, cursor->block);
	heap_page_prune_opt(scan->rs_rd, cursor->buffer);
	LockBuffer(cursor->buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(cursor->buffer);
	nitems = Min((int) PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	for (int offset = FirstOffsetNumber; offset <= nitems; offset++)
	{
		cursor->own_offsets[n] = offset;
		n += ItemIdIsNormal(PageGetItemId(page, offset));
	}

	/* A standby's snapshot may be older than the page's all-visible flag. */
	if (!PageIsAllVisible(page) || scan->rs_snapshot->takenDuringRecovery)
		n = test_visibility(cursor, page, n);
	LockBuffer(cursor->buffer, BUFFER_LOCK_UNLOCK);
	cursor->ntuples = n;
	cursor->offsets = cursor->own_offsets;
}

/*
 * Moves to the next page that has visible tuples, and counts the first of them in the
 * table's statistics.  Returns false at the end.
 */
bool
aj_page_cursor_next(AjPageCursor *cursor)
{
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		aj_page_cursor_leave(cursor);
		if (cursor->is_streaming)
			return next_streamed(cursor);
		if (cursor->next == cursor->end)
			return false;
		if ((double) cursor->pages.reads >
			1 + AJ_MOST_UNCACHED * (cursor->next - cursor->first))
		{
			heap_setscanlimits(&cursor->desc->rs_base, cursor->next,
							   cursor->end - cursor->next);
			cursor->is_streaming = true;
			continue;
		}
		read_cached(cursor);
		if (cursor->ntuples > 0)
		{
			pgstat_count_heap_getnext(cursor->pages.relation);
			return true;
		}
	}
}
