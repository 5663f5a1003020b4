/*-------------------------------------------------------------------------
 *
 * fetch.c
 *	  Fetch the heap tuples that some index entries point at.
 *
 * A tuple is three cache misses away: the hint to its buffer, its line pointer, and
 * itself.  Each is prefetched a few entries before the next.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"

#include "source/server/fetch.h"

#define AJ_STAGES 3

/* Fetching this many entries outlasts a cache miss. */
#define AJ_STAGE_ENTRIES 5

/* Of a wide tuple, the processor's own prefetching brings the rest. */
#define AJ_TUPLE_BYTES 192

/* Returns the entry's TID, or NULL if there is no such entry or it needs no heap page. */
static inline const ItemPointerData *
tid_of(const AjFetcher *fetcher, int64 entry)
{
	const AjFound *found = fetcher->found;

	return entry >= 0 && entry < found->nentries &&
				   !found->entries[entry].is_visible ?
			   &found->entries[entry].tid :
			   NULL;
}

static inline const ItemIdData *
pointer_in(const char *page, const ItemPointerData *tid)
{
	return &((const PageHeaderData *) page)
				->pd_linp[Min(tid->ip_posid, MaxHeapTuplesPerPage) - 1];
}

static inline void
prefetch_beyond(const AjFetcher *fetcher, int64 entry)
{
	const AjPages *pages = &fetcher->pages;
	const ItemPointerData *far =
		tid_of(fetcher, entry + (int64) AJ_STAGES * AJ_STAGE_ENTRIES);
	const ItemPointerData *middle =
		tid_of(fetcher, entry + (int64) 2 * AJ_STAGE_ENTRIES);
	const ItemPointerData *near = tid_of(fetcher, entry + AJ_STAGE_ENTRIES);
	const char *page;

	if (far)
		aj_prefetch(
			aj_pages_hint(pages, BlockIdGetBlockNumber(&far->ip_blkid)));
	page =
		middle ?
			aj_pages_prefetch(pages, BlockIdGetBlockNumber(&middle->ip_blkid)) :
			NULL;
	if (page)
		aj_prefetch(pointer_in(page, middle));
	page = near ? aj_pages_peek(pages, BlockIdGetBlockNumber(&near->ip_blkid)) :
				  NULL;
	if (page)
	{
		const ItemIdData item = *pointer_in(page, near);

		aj_prefetch_range(page + item.lp_off,
						  Min(item.lp_len + AJ_CACHE_LINE / 2, AJ_TUPLE_BYTES));
	}
}

void
aj_fetcher_begin(AjFetcher *fetcher, const AjFound *found)
{
	fetcher->found = found;
	fetcher->prefetched = 0;
	for (int entry = -AJ_STAGES * AJ_STAGE_ENTRIES;
		 entry < 0 && fetcher->pages.hints != NULL; entry++)
		prefetch_beyond(fetcher, entry);
}

void
aj_fetcher_release(AjFetcher *fetcher)
{
	if (BufferIsValid(fetcher->buffer))
		ReleaseBuffer(fetcher->buffer);
	fetcher->buffer = InvalidBuffer;
}

/*
 * Gets the entry's visible version, or returns false if it has none.  The tuple lasts
 * until the next call.
 */
bool
aj_fetcher_get(AjFetcher *fetcher, uint32 entry, HeapTuple tuple)
{
	ItemPointerData tid = fetcher->found->entries[entry].tid;
	const BlockNumber block = ItemPointerGetBlockNumber(&tid);
	Relation table = fetcher->pages.relation;
	bool is_dead;
	bool is_visible;

	for (; fetcher->prefetched <= entry && fetcher->pages.hints != NULL;
		 fetcher->prefetched++)
		prefetch_beyond(fetcher, fetcher->prefetched);
	if (!BufferIsValid(fetcher->buffer) ||
		BufferGetBlockNumber(fetcher->buffer) != block)
	{
		aj_fetcher_release(fetcher);
		fetcher->buffer = aj_pages_pin(&fetcher->pages, block);
		heap_page_prune_opt(table, fetcher->buffer);
	}
	LockBuffer(fetcher->buffer, BUFFER_LOCK_SHARE);
	is_visible = heap_hot_search_buffer(
		&tid, table, fetcher->buffer, fetcher->snapshot, tuple, &is_dead, true);
	LockBuffer(fetcher->buffer, BUFFER_LOCK_UNLOCK);
	tuple->t_self = tid;
	fetcher->ndead += !is_visible && is_dead;
	return is_visible;
}
