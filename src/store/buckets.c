/*-------------------------------------------------------------------------
 *
 * buckets.c
 *	  Put rows in the order of their groups, or of integer values.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "store/buckets.h"
#include "store/keytable.h"

#define ST_SORT aj_sort_integer_rows
#define ST_ELEMENT_TYPE AjSortedRow
#define ST_COMPARE(a, b) \
	(((int64) (a)->value > (int64) (b)->value) - \
	 ((int64) (a)->value < (int64) (b)->value))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE
#define ST_DEFINE
#include "lib/sort_template.h"

/* Rows without a group are left out. */
AjBuckets
aj_buckets_create(const uint32 *groups, uint32 nrows, uint32 ngroups)
{
	AjBuckets buckets = {aj_huge_array(sizeof(uint32), ngroups + 1),
						 aj_huge_array(sizeof(uint32), nrows)};

	memset(buckets.starts, 0, sizeof(uint32) * (ngroups + 1));
	for (uint32 row = 0; row < nrows; row++)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups[row] != AJ_NO_GROUP)
			buckets.starts[groups[row]]++;
	}
	for (uint32 group = 0; group < ngroups; group++)
		buckets.starts[group + 1] += buckets.starts[group];
	for (uint32 row = nrows; row-- > 0;)
	{
		CHECK_FOR_INTERRUPTS();
		if (groups[row] != AJ_NO_GROUP)
			buckets.rows[--buckets.starts[groups[row]]] = row;
	}
	return buckets;
}
