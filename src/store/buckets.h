/*-------------------------------------------------------------------------
 *
 * buckets.h
 *	  Put rows in the order of their groups, or of integer values.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_BUCKETS_H
#define AJ_STORE_BUCKETS_H

#include "store/array.h"

/* Group g has the rows from starts[g] on. */
typedef struct AjBuckets
{
	uint32 *starts; /* with one more for the end */
	uint32 *rows;
} AjBuckets;

typedef struct AjSortedRow
{
	Datum value;
	uint32 row;
} AjSortedRow;

extern AjBuckets aj_buckets_create(const uint32 *groups, uint32 nrows,
								   uint32 ngroups);
extern void aj_sort_integer_rows(AjSortedRow *data, size_t n);

#endif
