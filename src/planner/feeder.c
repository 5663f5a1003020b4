/*-------------------------------------------------------------------------
 *
 * feeder.c
 *	  Make the path and the plan of a parameterised scan.
 *
 * Core gives a path its parameters only beneath a nested loop.  The outer side of
 * this one is a node that returns the tuple to be looked up; see source/param_scan.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "compat.h"
#include "planner/planner.h"
#include "source/param_scan.h"

static Plan *
create_feeder_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
				   List *targets, List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &aj_feeder_methods;
	scan->flags = path->flags;
	return &scan->scan.plan;
}

static const CustomPathMethods feeder_path_methods = {
	.CustomName = "Lookup Keys",
	.PlanCustomPath = create_feeder_plan,
};

/*
 * Makes a nearly empty rel, since core asks little of a join's rel when it makes the
 * plan.
 */
static RelOptInfo *
bare_rel(Relids relids)
{
	RelOptInfo *rel = makeNode(RelOptInfo);

	rel->reloptkind = RELOPT_JOINREL;
	rel->relids = relids;
	rel->reltarget = makeNode(PathTarget);
	return rel;
}

/*
 * Puts a parameterised path beneath a nested loop whose outer side is the feeder.
 * "after" has the inputs that the tuples will have.
 */
Path *
aj_create_param_scan_path(const AjIsland *island, AjSet after, Path *inner)
{
	CustomPath *feeder = makeNode(CustomPath);
	NestPath *loop = makeNode(NestPath);
	Path *path = &loop->jpath.path;
	Relids outer = bms_copy(PATH_REQ_OUTER(inner));

	aj_set_foreach(input, after)
	{
		const RelOptInfo *rel = aj_island_leaf(island, input)->rel;

		/* Core knows a partition's computed columns by the whole table. */
		outer = bms_add_members(bms_add_members(outer, rel->relids),
								rel->top_parent_relids);
	}
	feeder->path.pathtype = T_CustomScan;
	feeder->path.parent = bare_rel(outer);
	feeder->path.pathtarget = feeder->path.parent->reltarget;
	feeder->path.rows = 1;
	feeder->path.parallel_safe = true;
	feeder->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	feeder->methods = &feeder_path_methods;

	path->pathtype = T_NestLoop;
	path->parent = bare_rel(bms_union(outer, inner->parent->relids));
	path->pathtarget = inner->pathtarget;
	path->parallel_safe = inner->parallel_safe;
	path->rows = inner->rows;
	path->startup_cost = inner->startup_cost;
	path->total_cost = inner->total_cost;
	aj_copy_disabled_nodes(path, inner);
	loop->jpath.jointype = JOIN_INNER;
	loop->jpath.inner_unique =
		IsA(inner, MemoizePath) && ((MemoizePath *) inner)->singlerow;
	loop->jpath.outerjoinpath = &feeder->path;
	loop->jpath.innerjoinpath = inner;
	return path;
}

bool
aj_is_param_scan_path(const Path *path)
{
	const CustomPath *outer;

	if (!IsA(path, NestPath))
		return false;
	outer = (const CustomPath *) ((const JoinPath *) path)->outerjoinpath;
	return IsA(outer, CustomPath) && outer->methods == &feeder_path_methods;
}

/*
 * Gives the scan its arguments and the feeder its columns.  Only the finished plan tells
 * which columns its parameters come from.  In a join of partitions they may still be
 * those of the whole tables.
 */
void
aj_finish_param_scan(PlannerInfo *root, RelOptInfo *rel,
					 AjPlanParamScan *param_scan, NestLoop *plan)
{
	CustomScan *feeder = castNode(CustomScan, outerPlan(plan));
	List *targets = NIL;
	ListCell *cell;

	param_scan->args = NIL;
	foreach(cell, plan->nestParams)
	{
		Expr *column = (Expr *) lfirst_node(NestLoopParam, cell)->paramval;

		param_scan->args = lappend(
			param_scan->args, aj_for_partition(root, copyObject(column), rel));
		targets = lappend(
			targets, makeTargetEntry(copyObject(column),
									 (AttrNumber) list_length(param_scan->args),
									 NULL, false));
	}
	feeder->scan.plan.targetlist = targets;
	feeder->custom_scan_tlist = copyObject(targets);
}
