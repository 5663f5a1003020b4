/*-------------------------------------------------------------------------
 *
 * sizes.h
 *	  Foretell how much memory an input's rows will take.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_SIZES_H
#define AJ_EDDY_CORE_SIZES_H

#include "eddy/core/state.h"

/* The buffers of one set of files take this fraction of a share of the budget. */
#define AJ_BUFFER_SHARE 0.125

extern double aj_memory_to_hash(const AjInput *input, AjSet keys, double rows,
								double value_bytes);
extern double aj_memory_to_index(const AjInput *input);
extern bool aj_memory_is_half_used(const AjEddy *eddy);

#endif
