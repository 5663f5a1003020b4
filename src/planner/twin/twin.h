/*-------------------------------------------------------------------------
 *
 * twin.h
 *	  Plan part of a query a second time, with a condition that stock's plan applies later.
 *
 * Such a *twin* is a query level of its own, which its parent reads as a subquery.
 *
 * 	twin.c		makes the path that reads a twin
 * 	fallible.c	says whether another plan for a query could raise a new error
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
#define AJ_PLANNING_COST 20000.0

/* and a twin is planned only if stock's plan is expected to take this multiple of that. */
#define AJ_PLANNING_SHARE 10

/* twin.c */
extern void aj_mark_as_twin(Query *query);
extern bool aj_may_have_twins(const PlannerInfo *root);
extern Path *aj_create_twin_path(PlannerInfo *root, PlannerInfo *twin,
								 Path *path, const char *name, Relids required);
extern List *aj_twin_targets(List *exprs);

/* fallible.c */
extern bool aj_clause_may_fail(PlannerInfo *root, void *clause);
extern bool aj_query_may_fail(Query *query, const Bitmapset *columns);

/* by_key.c */
extern List *aj_paths_by_key(const AjIsland *island, int number);

/* arms.c */
extern Path *aj_plan_arms(PlannerInfo *root, RelOptInfo *rel);

/* MOVE */
extern Cost aj_cost_of_wanted_rows(PlannerInfo *root, const Path *path);
extern List *aj_useful_order(const PlannerInfo *root, const Path *path);
extern Path *aj_with_race(PlannerInfo *root, Path *stock, Path *arms);
extern List *aj_paths_to_index_ends(const AjIsland *island, int number);
extern List *aj_paths_of_index(PlannerInfo *root, RelOptInfo *rel,
							   IndexOptInfo *index, bool is_parameterised);
extern void aj_group_index_ends(PlannerInfo *root, RelOptInfo *input,
								RelOptInfo *grouped);
extern void aj_add_param_scans(AjIsland *island, int number, List *paths);
extern Oid aj_extreme_operator(Oid aggregate);
extern bool aj_ignores_duplicates(PlannerInfo *root);
extern bool aj_can_sort(PlannerInfo *root, const Path *path);
extern AppendPath *aj_create_append(RelOptInfo *rel, List *paths);

/* limits.c */
extern void aj_remove_needless_limits(Query *statement);

#endif
