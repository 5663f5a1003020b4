/*-------------------------------------------------------------------------
 *
 * hook.c
 *	  Put eddies into the plan that stock's join search has chosen.
 *
 * Collapse limits split a query level's search into several.  Nothing is done
 * until the last of them, whose best path covers all the others.  That path is
 * then copied from the top down, with an eddy in place of each island, so the
 * lower rels' own paths are never touched.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/geqo.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "compat.h"
#include "node/node.h"
#include "planner/planner.h"
#include "settings.h"

/* An eddy's cost, as a share of that of the joins that it replaces. */
#define AJ_COST_SHARE 0.5

static join_search_hook_type previous_join_search;

static Path *rewrite(PlannerInfo *root, Path *path);

static Plan *
create_eddy_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
				 List *targets, List *clauses, List *children)
{
	AjIsland *island = linitial(path->custom_private);
	CustomScan *scan = makeNode(CustomScan);
	ListCell *cell;

	scan->methods = &aj_scan_methods;
	scan->flags = path->flags;
	scan->scan.plan.targetlist = targets;
	scan->custom_plans = children;
	foreach(cell, island->columns)
		scan->custom_scan_tlist = lappend(
			scan->custom_scan_tlist,
			makeTargetEntry(copyObject(lfirst(cell)),
							(AttrNumber) (foreach_current_index(cell) + 1),
							NULL, false));
	aj_plan_encode(island->plan, scan);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Eddy",
	.PlanCustomPath = create_eddy_plan,
};

static Path *
create_eddy_path(AjIsland *island)
{
	const Path *stock = island->stock;
	CustomPath *eddy = makeNode(CustomPath);
	Path *path = &eddy->path;
	ListCell *cell;

	path->pathtype = T_CustomScan;
	path->parent = stock->parent;
	path->pathtarget = stock->pathtarget;
	path->parallel_safe = stock->parent->consider_parallel;
	path->rows = stock->rows;
	path->startup_cost = AJ_COST_SHARE * stock->startup_cost;
	path->total_cost = AJ_COST_SHARE * stock->total_cost;
	aj_copy_disabled_nodes(path, stock);

	eddy->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	eddy->methods = &path_methods;
	eddy->custom_private = list_make1(island);
	foreach(cell, island->children)
	{
		Path *child = rewrite(island->root, lfirst(cell));

		eddy->custom_paths = lappend(eddy->custom_paths, child);
		path->parallel_safe &= child->parallel_safe;
	}
	return path;
}

/*
 * Copies a path that is to have other children, whose order it cannot rely on.
 */
static void *
copy_path(const Path *path, Size size)
{
	Path *copy = memcpy(palloc(size), path, size);

	copy->pathkeys = NIL;
	return copy;
}

static void
replace_child(Path *parent, Path **child, Path *replacement)
{
	Cost saving = (*child)->total_cost - replacement->total_cost;

	parent->total_cost =
		Max(parent->total_cost - saving, AJ_COST_SHARE * parent->total_cost);
	parent->startup_cost = Min(parent->startup_cost, parent->total_cost);
	parent->parallel_safe &= replacement->parallel_safe;
	*child = replacement;
}

static bool
can_sort(PlannerInfo *root, const Path *path)
{
	ListCell *cell;

	foreach(cell, path->pathkeys)
	{
		if (!find_computable_ec_member(
				root, ((PathKey *) lfirst(cell))->pk_eclass,
				path->pathtarget->exprs, path->parent->relids, false))
			return false;
	}
	return true;
}

/*
 * A merge join may rely on its child's order, which only "force" pays to
 * restore.
 */
static Path *
rewrite_join_child(PlannerInfo *root, const Path *join, Path *child)
{
	Path *replacement;

	if (!IsA(join, MergePath) || child->pathkeys == NIL)
		return rewrite(root, child);
	if (aj_enabled != AJ_ENABLED_FORCE || !can_sort(root, child))
		return child;
	replacement = rewrite(root, child);
	return replacement == child ?
			   child :
			   (Path *) create_sort_path(root, child->parent, replacement,
										 child->pathkeys, -1);
}

static Path *
rewrite_beneath_join(PlannerInfo *root, JoinPath *join)
{
	Path *outer = rewrite_join_child(root, &join->path, join->outerjoinpath);
	Path *inner = rewrite_join_child(root, &join->path, join->innerjoinpath);

	if (outer != join->outerjoinpath || inner != join->innerjoinpath)
	{
		join = copy_path(&join->path, IsA(join, NestPath)  ? sizeof(NestPath) :
									  IsA(join, MergePath) ? sizeof(MergePath) :
															 sizeof(HashPath));
		replace_child(&join->path, &join->outerjoinpath, outer);
		replace_child(&join->path, &join->innerjoinpath, inner);
	}
	return &join->path;
}

/* For a path of the given size, with its only child at the given offset. */
static Path *
rewrite_beneath(PlannerInfo *root, Path *path, Size size, Size offset)
{
	Path *child = *(Path **) ((char *) path + offset);
	Path *replacement = rewrite(root, child);

	if (replacement != child)
	{
		path = copy_path(path, size);
		replace_child(path, (Path **) ((char *) path + offset), replacement);
	}
	return path;
}

/*
 * A path with the same rows in any order; the path itself if it gets no eddy.
 */
static Path *
rewrite(PlannerInfo *root, Path *path)
{
	AjIsland *island;

	check_stack_depth();
	if (path->param_info != NULL)
		return path;
	if (IsA(path, MaterialPath))
		return rewrite_beneath(root, path, sizeof(MaterialPath),
							   offsetof(MaterialPath, subpath));
	if (IsA(path, UniquePath))
		return rewrite_beneath(root, path, sizeof(UniquePath),
							   offsetof(UniquePath, subpath));

	island = aj_island_find(root, path);
	if (island && aj_island_describe(island) &&
		(aj_enabled == AJ_ENABLED_FORCE || aj_island_can_gain(island)))
		return create_eddy_path(island);
	return aj_is_join_path(path) ?
			   rewrite_beneath_join(root, (JoinPath *) path) :
			   path;
}

/*
 * An eddy cannot recheck a row after a concurrent update, and core discards the
 * paths of a partitionwise join's parent.
 */
static bool
may_rewrite(PlannerInfo *root, RelOptInfo *rel)
{
	CmdType command = root->parse->commandType;

	return aj_enabled != AJ_ENABLED_OFF &&
		   bms_is_subset(root->all_baserels, rel->relids) &&
		   (command == CMD_SELECT || command == CMD_INSERT) &&
		   root->rowMarks == NIL && !IS_PARTITIONED_REL(rel);
}

static void
add_eddies(PlannerInfo *root, RelOptInfo *rel)
{
	Path *stock = aj_parent_may_stop_early(root) ?
					  get_cheapest_fractional_path(rel, root->tuple_fraction) :
					  rel->cheapest_total_path;
	Path *path = rewrite(root, stock);

	if (path == stock)
		return;
	if (aj_enabled == AJ_ENABLED_FORCE)
	{
		rel->pathlist = list_make1(path);
		rel->partial_pathlist = NIL;
	}
	else
		add_path(rel, path);
	set_cheapest(rel);
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	RelOptInfo *rel;

	if (previous_join_search)
		rel = previous_join_search(root, levels_needed, initial_rels);
	else if (enable_geqo && levels_needed >= geqo_threshold)
		rel = geqo(root, levels_needed, initial_rels);
	else
		rel = standard_join_search(root, levels_needed, initial_rels);

	if (may_rewrite(root, rel))
		add_eddies(root, rel);
	return rel;
}

void
aj_planner_install(void)
{
	previous_join_search = join_search_hook;
	join_search_hook = search_joins;
}
