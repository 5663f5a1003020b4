/*-------------------------------------------------------------------------
 *
 * row_table.h
 *	  A hash table of whole rows that can grow past its memory while it is probed.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_KEYED_ROW_TABLE_H
#define AJ_KEYED_ROW_TABLE_H

#include "access/htup.h"

typedef struct AjRowTable AjRowTable;

/* These are the most bytes that a table has had in memory and in files. */
typedef struct AjRowTableUsage
{
	int64 memory;
	int64 disk;
} AjRowTableUsage;

extern AjRowTable *aj_row_table_create(Size limit, AjRowTableUsage *usage);
extern bool aj_row_table_add(AjRowTable *table, uint32 hash, MinimalTuple row);
extern void aj_row_table_seek(AjRowTable *table, uint32 hash);
extern MinimalTuple aj_row_table_next(AjRowTable *table);
extern void aj_row_table_destroy(AjRowTable *table);

#endif
