/*-------------------------------------------------------------------------
 *
 * hashindex.h
 *	  The rows of a store, grouped by key.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_HASHINDEX_H
#define AJ_STORE_HASHINDEX_H

#include "store/keytable.h"
#include "store/store.h"

/* Where a store holds one part of a key. */
typedef struct AjKeyColumn
{
	AjKeyType type;
	int values;
	int codes;		/* the same column, for integers */
	FmgrInfo equal; /* for AJ_VALUE_OTHER: between two of these values */
} AjKeyColumn;

/* A group's rows are order[start] to order[start + count - 1]. */
typedef struct AjMatchList
{
	uint32 start;
	uint32 count;
} AjMatchList;

typedef struct AjHashIndex
{
	AjStore *store;
	int nparts;
	AjKeyColumn **parts;
	AjKeyTable table;
	uint32 nrows; /* the store's rows that are indexed */

	/* Both NULL while no two rows share a key: a group is then its row. */
	AjMatchList *lists;
	uint32 list_capacity;
	uint32 *order;
	uint32 order_capacity;

	/* The group of each row that was swept from its list. */
	uint32 *swept;
	uint32 nswept;
	uint32 swept_capacity;
} AjHashIndex;

extern void aj_key_part_init(AjKeyPart *part, AjKeyColumn *column, AjRows *rows,
							 const uint32 *ids);
extern bool aj_column_range(const Datum *values, uint32 nrows, uint64 limit,
							int64 *min, uint64 *size);

extern AjHashIndex *aj_hash_index_create(AjStore *store, AjKeyColumn **parts,
										 int nparts, bool complete);
extern void aj_hash_index_extend(AjHashIndex *index, MemoryContext scratch);
extern void aj_hash_index_sweep(AjHashIndex *index, uint32 group,
								const bool *dead);
extern void aj_hash_index_restore(AjHashIndex *index);

#endif
