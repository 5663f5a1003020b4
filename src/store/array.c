/*-------------------------------------------------------------------------
 *
 * array.c
 *	  Arrays that grow, and may exceed 1 GB.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "store/array.h"

#define AJ_MIN_CAPACITY 16

/* Beyond this, the idle half of a doubled array would matter to the budget. */
#define AJ_LARGE_CAPACITY 262144

/* Resizes an array that may not exist yet. */
void *
aj_resize(MemoryContext context, void *array, Size bytes)
{
	return array ? repalloc_huge(array, bytes) :
				   MemoryContextAllocHuge(context, bytes);
}

/* Small arrays double, and large ones grow in four steps to each doubling. */
uint32
aj_capacity_for(uint64 needed)
{
	uint32 power;

	if (needed > AJ_MAX_ROWS)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("an eddy cannot hold more than %u rows of one input",
					AJ_MAX_ROWS),
			 errhint("Set \"adaptive_join.enabled\" to off for this query.")));
	power = pg_nextpower2_32(Max(needed, AJ_MIN_CAPACITY));
	return power <= AJ_LARGE_CAPACITY ? power : TYPEALIGN(power / 8, needed);
}

/* Returns the array with room for "needed" elements. */
void *
aj_reserve(MemoryContext context, void *array, uint32 *capacity, uint64 needed,
		   Size element_size)
{
	if (array != NULL && needed <= *capacity)
		return array;
	*capacity = aj_capacity_for(needed);
	return aj_resize(context, array, *capacity * element_size);
}
