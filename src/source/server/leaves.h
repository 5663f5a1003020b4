/*-------------------------------------------------------------------------
 *
 * leaves.h
 *	  Find a B-tree's entries for many keys at once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_LEAVES_H
#define AJ_SOURCE_SERVER_LEAVES_H

#include "source/server/pages.h"
#include "source/scankeys.h"

/* The most keys of one search. */
#define AJ_LEAVES_KEYS 256

/* Of a key that has too many entries, only so many are listed. */
#define AJ_LEAVES_SAMPLE 16

typedef struct AjEntry
{
	ItemPointerData tid;
	bool is_visible;  /* to everyone, by the visibility map */
	IndexTuple tuple; /* a copy, if tuples are wanted */
} AjEntry;

/* One key's entries. */
typedef struct AjEntryRun
{
	uint32 first;
	uint32 end;
	bool is_complete;
} AjEntryRun;

typedef struct AjFound
{
	int nkeys;
	AjEntryRun runs[AJ_LEAVES_KEYS];
	uint32 nentries;
	AjEntry *entries;
} AjFound;

typedef struct AjLeavesSearch
{
	const uint32 *positions; /* in the scan keys' batch */
	int nkeys;
	bool wants_tuples;
	uint32 most_entries;
	uint32 most_of_one_key;
} AjLeavesSearch;

typedef struct AjLeaves AjLeaves;

extern AjLeaves *aj_leaves_create(AjScanKeys *keys, Relation table);
extern const AjFound *aj_leaves_search(AjLeaves *leaves,
									   const AjLeavesSearch *search);
extern void aj_leaves_end(AjLeaves *leaves);

#endif
