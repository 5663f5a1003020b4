/*-------------------------------------------------------------------------
 *
 * bounds.h
 *	  Find the partitions that none of some values belongs in.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_BOUNDS_H
#define AJ_SOURCE_BOUNDS_H

#include "plan.h"
#include "store/batch.h"

extern Bitmapset *aj_parts_without(const AjPlan *plan, int input,
								   const AjPlanLevel *level, Oid type,
								   const AjColumn *values, uint32 nvalues);

#endif
