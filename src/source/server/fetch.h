/*-------------------------------------------------------------------------
 *
 * fetch.h
 *	  Fetch the heap tuples that some index entries point at.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_FETCH_H
#define AJ_SOURCE_SERVER_FETCH_H

#include "source/server/leaves.h"

typedef struct AjFetcher
{
	AjPages pages;
	Snapshot snapshot;
	const AjFound *found;
	uint32 prefetched; /* the entry that prefetching is ahead of */
	Buffer buffer;
	int64 ndead; /* entries met that an index scan would have marked */
} AjFetcher;

extern void aj_fetcher_begin(AjFetcher *fetcher, const AjFound *found);
extern bool aj_fetcher_get(AjFetcher *fetcher, uint32 entry, HeapTuple tuple);
extern void aj_fetcher_release(AjFetcher *fetcher);

#endif
