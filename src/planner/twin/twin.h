/*-------------------------------------------------------------------------
 *
 * twin.h
 *	  Plan part of a query a second time, with a condition that stock's plan applies later.
 *
 * Such a *twin* is a query level of its own, which its parent reads as a subquery.
 *
 * 	twin.c		makes the path that reads a twin
 * 	by_key.c	gives a subquery in FROM the keys of its join
 * 	arms.c		plans a join once for each arm of an OR
 * 	limits.c	removes a LIMIT that needlessly keeps a lateral subquery out of its join
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_TWIN_TWIN_H
#define AJ_PLANNER_TWIN_TWIN_H

#include "planner/guards.h"

/* Planning takes about this many nanoseconds for each table, */
#define AJ_PLANNING_COST 40000.0

/* and a twin is planned only if stock's plan is expected to take this multiple of that. */
#define AJ_PLANNING_SHARE 10

/* twin.c */
extern void aj_mark_as_twin(Query *query, bool is_metered);
extern bool aj_is_metered_twin(const PlannerInfo *root);
extern bool aj_may_have_twins(const PlannerInfo *root);
extern Path *aj_create_twin_path(PlannerInfo *root, PlannerInfo *twin,
								 Path *path, const char *name, Relids required);
extern List *aj_twin_targets(List *exprs);

/* by_key.c */
extern List *aj_paths_by_key(const AjIsland *island, int number);

/* arms.c */
extern Path *aj_plan_arms(PlannerInfo *root, RelOptInfo *rel);

/* limits.c */
extern void aj_remove_needless_limits(Query *statement,
									  ParamListInfo parameters);

#endif
