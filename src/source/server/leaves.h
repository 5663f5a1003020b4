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

/* One search is for at most this many keys. */
#define AJ_LEAVES_KEYS 256

/* Of a key that has too many entries, only so many are listed. */
#define AJ_LEAVES_SAMPLE 16

/* An index entry points at one heap tuple, or at a chain of its versions. */
typedef struct AjEntry
{
	ItemPointerData tid;

	/* Index tuples are wanted, and the visibility map says that everyone sees the row. */
	bool is_visible;

	/* This is a copy of the index tuple if those are wanted, and NULL otherwise. */
	IndexTuple tuple;
} AjEntry;

/*
 * One key has the entries from "first" to "end" - 1, and more unless the run is complete.
 */
typedef struct AjEntryRun
{
	uint32 first;
	uint32 end;
	bool is_complete;

	/* It was found by stepping on from the key before. */
	bool is_neighbour;
} AjEntryRun;

/* The result of a search has a run of entries for each of its first "nkeys" keys. */
typedef struct AjFound
{
	int nkeys;
	AjEntryRun runs[AJ_LEAVES_KEYS];
	uint32 nentries;
	AjEntry *entries;
} AjFound;

/* This says which keys to search for, and how much to list. */
typedef struct AjLeavesSearch
{
	/* The keys are at these positions in the scan keys' batch. */
	const uint32 *positions;
	int nkeys;

	/*
	 * The lookup is index-only, so the entries are to have copies of their index tuples.
	 */
	bool wants_tuples;

	/* No further key is begun once there are this many entries. */
	uint32 most_entries;

	/* A key that has this many entries gets an incomplete run. */
	uint32 most_of_one_key;
} AjLeavesSearch;

typedef struct AjLeaves AjLeaves;

extern AjLeaves *aj_leaves_create(AjScanKeys *keys, Relation table);
extern const AjFound *aj_leaves_search(AjLeaves *leaves,
									   const AjLeavesSearch *search);
extern void aj_leaves_end(AjLeaves *leaves);

#endif
