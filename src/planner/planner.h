/*-------------------------------------------------------------------------
 *
 * planner.h
 *	  Find the joins that an eddy can run, and describe them.
 *
 * The planner works on stock's finished plan for a query level.  An island is a
 * subtree of inner joins in it; whatever lies beneath are the island's leaves.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_PLANNER_PLANNER_H
#define AJ_PLANNER_PLANNER_H

#include "nodes/pathnodes.h"

#include "plan.h"

typedef struct AjLeaf
{
	RelOptInfo *rel;
	Path *stock; /* as stock would run it, perhaps once for each outer row */
	Path *path;	 /* to read it once through */
} AjLeaf;

/* One of stock's joins, and the RestrictInfos that it applies. */
typedef struct AjJoinStep
{
	JoinPath *path;
	List *clauses;
} AjJoinStep;

typedef struct AjIsland
{
	PlannerInfo *root;
	Path *stock;
	List *leaves; /* in stock's order of joining */
	List *steps;
	List *clauses;				/* of all steps */
	bool has_unhashed_equality; /* that stock could hash or merge by */

	AjPlan *plan;
	List *columns;	/* expressions of the scan list */
	List *children; /* paths */
} AjIsland;

/* hook.c */
extern void aj_planner_install(void);

/* island.c */
extern AjIsland *aj_island_find(PlannerInfo *root, Path *path);
extern AjSet aj_island_inputs_of(const AjIsland *island, Relids relids);

/* describe.c */
extern bool aj_island_describe(AjIsland *island);

/* keys.c */
extern List *aj_plan_keys(AjIsland *island, List *clauses);

/* lookups.c */
extern void aj_plan_lookups(AjIsland *island, int number);
extern void aj_plan_index_only(AjIsland *island, int number, List *columns);

/* guards.c */
extern bool aj_island_relies_on_order(const AjIsland *island);

/* decide.c */
extern bool aj_parent_may_stop_early(const PlannerInfo *root);
extern bool aj_island_can_gain(const AjIsland *island);

static inline AjLeaf *
aj_island_leaf(const AjIsland *island, int input)
{
	return list_nth(island->leaves, input);
}

static inline bool
aj_is_join_path(const Path *path)
{
	return IsA(path, NestPath) || IsA(path, MergePath) || IsA(path, HashPath);
}

#endif
