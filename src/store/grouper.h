/*-------------------------------------------------------------------------
 *
 * grouper.h
 *	  A key table in which nulls are equal, as GROUP BY wants them.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_GROUPER_H
#define AJ_STORE_GROUPER_H

#include "store/keytable.h"

/* One word tells which parts of a key are null. */
#define AJ_MAX_GROUPER_PARTS 64

/* A key table, and the grouper's number for each of its groups. */
typedef struct AjNumbering
{
	AjKeyTable table;
	uint32 *numbers; /* NULL while no key has had a null */
	uint32 capacity;
} AjNumbering;

typedef struct AjGrouper
{
	uint32 ngroups;
	AjNumbering whole;
	AjNumbering with_nulls;
} AjGrouper;

extern void aj_grouper_init(AjGrouper *grouper, MemoryContext context);
extern int aj_grouper_insert(AjGrouper *grouper, const AjKeys *keys,
							 uint32 *groups, uint32 *firsts);

#endif
