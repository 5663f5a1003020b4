/*-------------------------------------------------------------------------
 *
 * visible.h
 *	  Go through a range of a heap table's pages, and list each one's visible tuples.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_VISIBLE_H
#define AJ_SOURCE_SERVER_VISIBLE_H

#include "access/heapam.h"

#include "source/server/pages.h"

typedef struct AjPageCursor
{
	HeapScanDesc desc;
	AjPages pages;
	bool is_streaming; /* the server's scan is under way */
	BlockNumber first;
	BlockNumber next;
	BlockNumber end;

	/* The current page, which stays pinned until the next. */
	Buffer buffer;
	BlockNumber block;
	int ntuples;
	const OffsetNumber *offsets;

	OffsetNumber own_offsets[MaxHeapTuplesPerPage + 1];
} AjPageCursor;

extern void aj_page_cursor_begin(AjPageCursor *cursor, HeapScanDesc desc,
								 BlockNumber first, BlockNumber end);
extern bool aj_page_cursor_next(AjPageCursor *cursor);
extern void aj_page_cursor_leave(AjPageCursor *cursor);

#endif
