/*-------------------------------------------------------------------------
 *
 * hashindex.h
 *	  Numbered entries, grouped by key.
 *
 * The entries are the rows of a SteM or the tuples on a STAIR's shelf, numbered
 * in the order in which they are added.  None has a null key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_HASHINDEX_H
#define AJ_STORE_HASHINDEX_H

#include "store/keytable.h"
#include "store/store.h"

/* Integer keys are addressed directly if spread at most this thinly: a hashed
 * key takes 24 to 40 bytes, and an element of a dense table four. */
#define AJ_DENSE_SPREAD 8

/* Where some rows hold one part of a key. */
typedef struct AjKeyColumn
{
	AjKeyType type;
	int values;
	int codes;		/* the same column, for integers */
	FmgrInfo equal; /* for AJ_VALUE_OTHER: between two of these values */
} AjKeyColumn;

/* A group's entries are order[start] to order[start + count - 1]. */
typedef struct AjMatchList
{
	uint32 start;
	uint32 count;
} AjMatchList;

typedef struct AjHashIndex
{
	AjKeyTable table;
	uint32 nentries; /* that are listed */
	uint32 listed_groups;

	/* The groups of those that have been added since. */
	uint32 *unlisted;
	uint32 nunlisted;
	uint32 unlisted_capacity;

	/* Both NULL while no two entries share a key: a group is then its entry. */
	AjMatchList *lists;
	uint32 list_capacity;
	uint32 *order;
	uint32 order_size;
	uint32 order_capacity;
	bool borrows_lists; /* both are shared, and must be copied before a sweep */

	/* Once lists have had to grow: where the room for each one ends. */
	uint32 *room_ends;
	uint32 room_capacity;

	/* The group of each entry that was swept from its list. */
	uint32 *swept;
	uint32 nswept;
	uint32 swept_capacity;
	uint32 swept_version; /* of the last sweep of all lists */
} AjHashIndex;

/* How far a walk through the match lists of some tuples has come. */
typedef struct AjExpansion
{
	int tuple;
	uint32 match;
} AjExpansion;

extern void aj_key_part_init(AjKeyPart *part, AjKeyColumn *column, AjRows *rows,
							 const uint32 *ids);

extern AjHashIndex *aj_hash_index_create(MemoryContext context);
extern void aj_hash_index_limit_keys(AjHashIndex *index, const AjStore *store,
									 const AjKeyColumn *column);
extern void aj_hash_index_add(AjHashIndex *index, const AjKeys *keys);
extern void aj_hash_index_list(AjHashIndex *index);
extern void aj_hash_index_sweep(AjHashIndex *index, const bool *dead,
								uint32 version);
extern void aj_hash_index_restore(AjHashIndex *index);

/* In both, "dead" is NULL or says which entries are to be left out. */
extern int aj_hash_index_lookup(AjHashIndex *index, const bool *dead,
								const AjKeys *keys, uint32 *groups,
								uint32 *kept, double *matches);
extern int aj_hash_index_expand(AjHashIndex *index, const bool *dead,
								AjExpansion *expansion, const uint32 *groups,
								int ntuples, int limit, uint32 *tuples,
								uint32 *entries);

static inline uint32
aj_group_size(const AjHashIndex *index, uint32 group)
{
	return index->lists ? index->lists[group].count : 1;
}

static inline uint32
aj_group_entry(const AjHashIndex *index, uint32 group, uint32 n)
{
	return index->lists ? index->order[index->lists[group].start + n] : group;
}

#endif
