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

/*
 * A place in a range of one table's pages.  A heap scan embeds it and begins it anew for
 * each table or range, and only visible.c writes it.
 */
typedef struct AjPageCursor
{
	HeapScanDesc desc;
	AjPages pages;

	/* The server's scan has taken over, and holds the pin on the current page. */
	bool is_streaming;

	/* The range ends before "end".  Until the server takes over, "next" is read next. */
	BlockNumber first;
	BlockNumber next;
	BlockNumber end;

	/*
	 * The current page stays pinned until the next.  "offsets" lists its visible tuples.
	 */
	Buffer buffer;
	BlockNumber block;
	int ntuples;
	const OffsetNumber *offsets;

	/* "offsets" points here, unless the server's scan has made the list. */
	OffsetNumber own_offsets[MaxHeapTuplesPerPage + 1];
} AjPageCursor;

extern void aj_page_cursor_begin(AjPageCursor *cursor, HeapScanDesc desc,
								 BlockNumber first, BlockNumber end);
extern bool aj_page_cursor_next(AjPageCursor *cursor);
extern void aj_page_cursor_leave(AjPageCursor *cursor);

#endif
