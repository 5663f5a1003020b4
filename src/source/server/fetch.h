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

/*
 * A reader of the heap tuples for the entries that a search of the leaves has listed.  It
 * is part of an AjBtree, which gives it its table and snapshot.
 */
typedef struct AjFetcher
{
	AjPages pages;
	Snapshot snapshot;
	const AjFound *found;

	/* Prefetching has been done ahead of each entry before this one. */
	uint32 prefetched;

	/* The page of the last entry stays pinned here. */
	Buffer buffer;

	/*
	 * So many entries have been met that the server's index scan would have marked dead.
	 */
	int64 ndead;
} AjFetcher;

extern void aj_fetcher_begin(AjFetcher *fetcher, const AjFound *found);
extern bool aj_fetcher_get(AjFetcher *fetcher, uint32 entry, HeapTuple tuple);
extern void aj_fetcher_release(AjFetcher *fetcher);

#endif
