/*-------------------------------------------------------------------------
 *
 * retired_values.h
 *	  The retired rows of an input that has no TIDs.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_CORE_RETIRED_VALUES_H
#define AJ_EDDY_CORE_RETIRED_VALUES_H

#include "eddy/core/state.h"

typedef struct AjRetiredValues AjRetiredValues;

extern AjRetiredValues *aj_retired_values_create(int batch_size);
extern void aj_retired_values_free(AjRetiredValues *values);
extern bool aj_retired_values_add(AjRetiredValues *values, AjEddy *eddy,
								  const AjInput *input, const AjBatch *batch);

/* Lookups call these two, with NULL if no row has retired by value. */
extern void aj_retired_values_begin_fetch(AjRetiredValues *values);
extern void aj_retired_values_drop(AjRetiredValues *values, AjEddy *eddy,
								   const AjInput *input, AjBatch *batch,
								   const uint32 *askers);

#endif
