/*-------------------------------------------------------------------------
 *
 * path.c
 *	  Make the path and the plan node for an island that has been described.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/planmain.h"

#include "planner/shards.h"
#include "compat.h"
#include "node/node.h"

/*
 * A child must return its path's columns and no others, which would be taken for
 * further columns of its input.  Core adds the expressions that a Unique node sorts by.
 */
static List *
without_extra_columns(List *children, List *paths)
{
	ListCell *cell;

	foreach(cell, children)
	{
		Plan *child = lfirst(cell);
		const Path *path = list_nth(paths, foreach_current_index(cell));
		int ncolumns = list_length(path->pathtarget->exprs);

		if (list_length(child->targetlist) > ncolumns)
			lfirst(cell) = change_plan_targetlist(
				child, list_truncate(copyObject(child->targetlist), ncolumns),
				child->parallel_safe);
	}
	return children;
}

static Plan *
create_eddy_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
				 List *targets, List *clauses, List *children)
{
	AjIsland *island = aj_island_of(path);
	AjPlan *plan = island->plan;
	CustomScan *scan = makeNode(CustomScan);

	scan->methods =
		island->leaves != NIL ? &aj_scan_methods : &aj_combiner_methods;
	scan->flags = path->flags;
	scan->scan.plan.targetlist = targets;
	scan->scan.plan.qual = island->qual;
	scan->custom_plans = without_extra_columns(children, path->custom_paths);
	aj_mark_async_children(scan->custom_plans, path->custom_paths);
	for (int i = 0; i < plan->ninputs; i++)
	{
		for (int l = 0; l < plan->inputs[i].nparam_scans; l++)
		{
			AjPlanParamScan *param_scan = &plan->inputs[i].param_scans[l];

			aj_finish_param_scan(
				root, island->rel, param_scan,
				list_nth_node(NestLoop, children, param_scan->child));
		}
	}
	aj_jit_note_join(plan);
	aj_plan_encode(plan, scan);
	aj_make_scan_list(island, scan);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Eddy",
	.PlanCustomPath = create_eddy_plan,
};

/*
 * Returns the eddy among a rel's paths, or partial paths, that runs its whole join.
 * Returns NULL if there is none.
 */
const CustomPath *
aj_find_eddy_path(List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		const Path *path = aj_without_projection(lfirst(cell));

		if (aj_incumbent_children(path) != NIL)
			path = lsecond(aj_incumbent_children(path));
		if (IsA(path, CustomPath) &&
			((const CustomPath *) path)->methods == &path_methods)
			return (const CustomPath *) path;
	}
	return NULL;
}

/*
 * Gives a path's columns other names, by putting an Append above it.  That takes its
 * child's columns by position, whatever they are called.
 */
Path *
aj_rename_columns(Path *child, PathTarget *target)
{
	AppendPath *append = aj_create_append(child->parent, list_make1(child));

	append->path.pathtarget = target;
	append->path.rows = child->rows;
	aj_copy_disabled_nodes(&append->path, child);
	return &append->path;
}

/*
 * Makes a bare path, which the caller fills in.  An island without leaves makes a node
 * that combines groups.
 */
CustomPath *
aj_create_island_path(AjIsland *island)
{
	CustomPath *eddy = makeNode(CustomPath);

	eddy->path.pathtype = T_CustomScan;
	eddy->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	eddy->methods = &path_methods;
	eddy->custom_private = list_make1(island);
	eddy->custom_paths = island->children;
	return eddy;
}

/* Copies an eddy's path, and gives the copy an island and a plan of its own. */
CustomPath *
aj_copy_eddy_path(const CustomPath *eddy)
{
	CustomPath *copy = aj_copy_struct(eddy, sizeof(CustomPath));
	AjIsland *island = aj_copy_struct(aj_island_of(eddy), sizeof(AjIsland));

	island->plan = aj_copy_struct(island->plan, sizeof(AjPlan));
	copy->custom_private = list_make1(island);
	return copy;
}

Path *
aj_create_eddy_path(AjIsland *island)
{
	Path *stock = island->stock;
	CustomPath *eddy = aj_create_island_path(island);
	Path *path = &eddy->path;
	ListCell *cell;

	path->parent = stock->parent;
	path->pathtarget = aj_scan_target(island->root, stock->pathtarget);
	path->pathkeys = island->pathkeys;
	path->parallel_safe = stock->parent->consider_parallel;
	path->rows = stock->rows;
	path->startup_cost = AJ_EDDY_COST_SHARE * stock->startup_cost;
	path->total_cost = AJ_EDDY_COST_SHARE * stock->total_cost;
	aj_copy_disabled_nodes(path, stock);
	foreach(cell, eddy->custom_paths)
		path->parallel_safe &= ((Path *) lfirst(cell))->parallel_safe;
	return path->pathtarget == stock->pathtarget ?
			   path :
			   aj_rename_columns(path, stock->pathtarget);
}
