/*-------------------------------------------------------------------------
 *
 * memory.h
 *	  Decide what the memory budget has room for.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_SPILL_MEMORY_H
#define AJ_EDDY_SPILL_MEMORY_H

#include "eddy/state.h"

/* Of a share of the budget, for the buffers of one set of files. */
#define AJ_BUFFER_SHARE 0.125

extern double aj_memory_to_hash(const AjInput *input, AjSet keys, double rows,
								double value_bytes);
extern double aj_memory_to_index(const AjInput *input);
extern double aj_memory_for_partition(AjEddy *eddy, const AjInput *input);
extern bool aj_memory_can_build(AjEddy *eddy, AjInput *input, AjSet keys);
extern bool aj_memory_is_half_used(const AjEddy *eddy);

#endif
