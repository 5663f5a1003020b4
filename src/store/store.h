/*-------------------------------------------------------------------------
 *
 * store.h
 *	  A growing table of rows, held by column.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_STORE_H
#define AJ_STORE_STORE_H

#include "nodes/pg_list.h"

#include "store/array.h"
#include "store/batch.h"

typedef struct AjLayout
{
	int ncolumns;
	AjColumnType *types;
	bool *stored; /* the others are needed only while rows are read */
} AjLayout;

typedef struct AjStore
{
	AjRows rows;
	uint32 nrows;
	uint32 capacity;
	const AjLayout *layout;
	MemoryContext context;

	/* The row after the last is one of nulls. */
	bool has_null_row;

	const char *base; /* of the shared copy that it has borrowed, if any */

	/* Values passed by reference are packed into blocks. */
	List *blocks;
	char *free_start;
	Size free_bytes;
	Size block_bytes; /* of all blocks together */
} AjStore;

extern int aj_layout_add(AjLayout *layout, AjColumnType type);

extern void aj_store_init(AjStore *store, const AjLayout *layout,
						  MemoryContext context);
extern void aj_store_clear(AjStore *store);
extern uint32 aj_store_grow(AjStore *store, int n);
extern void aj_store_fill(AjStore *store, int column, uint32 first,
						  const AjColumn *from, const uint32 *ids, int n,
						  bool copy);
extern void aj_store_replace(AjStore *store, int column, uint32 row,
							 const AjColumn *from, uint32 id);
extern void aj_store_append(AjStore *store, AjRows *from, const uint32 *ids,
							int n);
extern uint32 aj_store_null_row(AjStore *store);

#endif
