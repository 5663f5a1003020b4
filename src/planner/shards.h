/*-------------------------------------------------------------------------
 *
 * shards.h
 *	  Plan around joins and tables that are on other servers.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_SHARDS_H
#define AJ_PLANNER_SHARDS_H

#include "planner/planner.h"

/*
 * pushdown.c
 *
 * A join rel, parent or child, must be left alone if aj_wrapper_can_join().  Such a
 * join beneath another stays whole, in one leaf.  A new path for any other rel must
 * be dropped if aj_displaces_remote_join().
 */
extern bool aj_wrapper_can_join(const RelOptInfo *rel);
extern bool aj_displaces_remote_join(const RelOptInfo *rel, const Path *path);

/* foreign.c */
extern bool aj_is_postgres_fdw(const RelOptInfo *rel);
extern bool aj_has_foreign_scan(const Path *path);
extern const char *aj_check_remote_writes(const AjIsland *island);

/* remote_keys.c */
extern List *aj_remote_lookup_paths(PlannerInfo *root, RelOptInfo *rel);

/* async.c */
extern void aj_mark_async_children(List *children, List *paths);

/* extensions.c */
extern const char *aj_check_extensions(const AjIsland *island);

#endif
