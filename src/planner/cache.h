/*-------------------------------------------------------------------------
 *
 * cache.h
 *	  Have cached joins planned again when a setting that shaped them changes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_CACHE_H
#define AJ_PLANNER_CACHE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

extern void aj_cache_tag_plan(List **dependencies);
extern void aj_cache_check_plan(const PlannedStmt *plan);

/* The assign hooks of the two settings. */
extern void aj_cache_assign_enabled(int value, void *extra);
extern void aj_cache_assign_pushdown(bool value, void *extra);

#endif
