/*-------------------------------------------------------------------------
 *
 * array.h
 *	  Arrays that grow, and may exceed 1 GB.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_STORE_ARRAY_H
#define AJ_STORE_ARRAY_H

/* Row numbers are 32 bits wide, and a hash table needs two slots for each. */
#define AJ_MAX_ROWS ((uint32) PG_INT32_MAX)

extern uint32 aj_capacity_for(uint64 needed);
extern void *aj_resize(MemoryContext context, void *array, Size bytes);
extern void *aj_reserve(MemoryContext context, void *array, uint32 *capacity,
						uint64 needed, Size element_size);

static inline void *
aj_huge_array(Size element_size, uint64 n)
{
	return MemoryContextAllocHuge(CurrentMemoryContext, element_size * n);
}

#endif
