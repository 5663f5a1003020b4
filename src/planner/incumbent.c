/*-------------------------------------------------------------------------
 *
 * incumbent.c
 *	  Put stock's own plan in front of an eddy, if the join is expected to be small.
 *
 * node/incumbent.c runs the two.  The join's size goes by counted work, since the planner's
 * costs are mostly those of a disk.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/prep.h"

#include "planner/guards.h"
#include "node/node.h"
#include "settings.h"

/* Costly quals lower the limit of a small join, but not below this, since few of the rows may meet them. */
#define AJ_TINY_JOIN 1000

/*
 * Its budget is half of that, and this multiple of its estimate.  The work is lost if it
 * overruns, which should happen only where the estimate is far wrong.
 */
#define AJ_TOLERATED_ERROR 3

/* In a race, stock's plan does this much work before the arms are first started. */
#define AJ_HEAD_START 4096

/* Testing a row costs no more than reading it while its qual has this many operators. */
#define AJ_OPERATORS_PER_ROW 8

/* Returns how many rows' worth of work an expression of this cost makes of a row. */
static double
weight_of(Cost cost)
{
	return cpu_operator_cost > 0 ?
			   Max(cost / (AJ_OPERATORS_PER_ROW * cpu_operator_cost), 1) :
			   1;
}

static double
weight_of_quals(const AjIsland *island)
{
	Cost most = 0;
	ListCell *cell;

	foreach(cell, island->leaves)
		most = Max(most,
				   ((AjLeaf *) lfirst(cell))->rel->baserestrictcost.per_tuple);
	foreach(cell, aj_island_all_clauses(island))
		most = Max(most, lfirst_node(RestrictInfo, cell)->eval_cost.per_tuple);
	return weight_of(most);
}

static double
weight_of_aggregates(const AjIsland *island)
{
	AggClauseCosts costs = {0};

	get_agg_clause_costs(island->root, AGGSPLIT_SIMPLE, &costs);
	return weight_of(costs.transCost.per_tuple);
}

/* Returns the work that stock's plan may do, or 0 if the eddy is to run at once. */
static int
choose_budget(const AjIsland *island, bool aggregates)
{
	const Path *stock = island->stock;
	const double wanted = island->plan->wanted_rows;
	double small;
	double work;

	if (aj_stock_budget >= 0 || aj_enabled == AJ_ENABLED_FORCE)
		return Max(aj_stock_budget, 0);
	work = aj_work_of_path(stock);
	if (wanted > 0 && stock->total_cost > 0)
		work *=
			aj_cost_of_rows(stock, wanted / stock->rows) / stock->total_cost;
	if (work > AJ_SMALL_JOIN)
		return 0;
	small = AJ_SMALL_JOIN / Max(weight_of_quals(island),
								aggregates ? weight_of_aggregates(island) : 1);
	return work <= Max(small, AJ_TINY_JOIN) ?
			   (int) (small / 2 + AJ_TOLERATED_ERROR * work) + 1 :
			   0;
}

/* Would the path's node do work that the meter cannot count, or that must not be repeated? */
static bool
is_unmetered(const Path *path, const void *context)
{
	return aj_is_gather_path(path) || IsA(path, ForeignPath) ||
		   IsA(path, CustomPath) || aj_path_may_stall(path, context);
}

/* Might it read differently a second time?  A row's header changes as it is locked or hinted. */
static bool
reads_header(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0 &&
			   ((Var *) node)->varattno != SelfItemPointerAttributeNumber &&
			   ((Var *) node)->varattno != TableOidAttributeNumber;
	return expression_tree_walker(node, reads_header, context);
}

/* A write or a lock notes which row was a semi join's match, and any one of them will do. */
static List *
arbitrary_columns(const AjIsland *island)
{
	PlannerInfo *root = island->root;
	Relids matches = NULL;
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, root->rowMarks != NIL ? root->join_info_list : NIL)
	{
		const SpecialJoinInfo *join = lfirst(cell);

		if (join->jointype == JOIN_SEMI &&
			!bms_is_subset(island->rel->relids, join->syn_righthand))
			matches = bms_add_members(matches, join->syn_righthand);
	}
	foreach(cell, matches != NULL ? island->target->exprs : NIL)
	{
		if (bms_overlap(pull_varnos(root, lfirst(cell)), matches))
			columns = lappend_int(columns, foreach_current_index(cell));
	}
	return columns;
}

/* Equalities and placeholders are not among the clauses and columns of their rels. */
static bool
shares_subplans(const AjIsland *island)
{
	const PlannerInfo *root = island->root;
	List *exprs = NIL;
	ListCell *cell;
	ListCell *member;

	if (root->glob->subplans == NIL)
		return false;
	foreach(cell, root->eq_classes)
	{
		foreach(member, ((EquivalenceClass *) lfirst(cell))->ec_sources)
			exprs = lappend(exprs, lfirst_node(RestrictInfo, member)->clause);
	}
	foreach(cell, root->placeholder_list)
		exprs = lappend(exprs, ((PlaceHolderInfo *) lfirst(cell))->ph_var);
	return contain_subplans((Node *) lappend(exprs, island->target->exprs));
}

static bool
can_run_both(const AjIsland *island, const Path *eddy)
{
	return IsA(eddy, CustomPath) && aj_is_join_path(island->stock) &&
		   !island->has_effects && !shares_subplans(island) &&
		   !aj_path_contains(island->stock, is_unmetered, NULL) &&
		   aj_can_plan_twice(island->root, island->rel->relids);
}

static Plan *
create_incumbent_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
					  List *targets, List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->methods = &aj_incumbent_methods;
	scan->flags = path->flags;
	scan->scan.plan.targetlist = targets;
	scan->custom_plans = children;
	scan->custom_private = path->custom_private;
	scan->custom_scan_tlist =
		copyObject(((Plan *) linitial(children))->targetlist);
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Stock First",
	.PlanCustomPath = create_incumbent_plan,
};

static CustomPath *
create_path(Path *stock, Path *other, List *items)
{
	CustomPath *path = makeNode(CustomPath);

	path->path = *other;
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe &= stock->parallel_safe;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &path_methods;
	path->custom_paths = list_make2(stock, other);
	path->custom_private = items;
	return path;
}

static Path *
create_incumbent_path(Path *stock, Path *eddy, int budget, bool holds_back,
					  List *arbitrary)
{
	const bool has_rechecks =
		aj_island_of((CustomPath *) eddy)->plan->has_rechecks;

	return &create_path(stock, eddy,
						list_make5(makeInteger(budget), makeBoolean(holds_back),
								   arbitrary, makeBoolean(has_rechecks),
								   makeBoolean(false)))
				->path;
}

/* Returns the two paths of an incumbent, stock's first, or NIL for any other path. */
List *
aj_incumbent_children(const Path *path)
{
	return IsA(path, CustomPath) &&
				   ((const CustomPath *) path)->methods == &path_methods ?
			   ((const CustomPath *) path)->custom_paths :
			   NIL;
}

/* Returns the path for an island's join, given that of its eddy. */
Path *
aj_with_incumbent(AjIsland *island, Path *eddy)
{
	const int budget = choose_budget(island, false);
	bool holds_back;

	if (budget == 0 || !can_run_both(island, eddy))
		return eddy;

	/* Rows that could not be recognised again must wait, but then none is to be spared. */
	holds_back = reads_header((Node *) island->target->exprs, NULL);
	if (holds_back && (island->plan->first_rows || island->is_paced))
		return eddy;

	/* Core frees the rel's own path if a later one beats it. */
	island->incumbent = &aj_copy_join_path((JoinPath *) island->stock)->path;

	return create_incumbent_path(island->incumbent, eddy, budget, holds_back,
								 arbitrary_columns(island));
}

/*
 * aj_with_race
 *		Returns a path that runs stock's, which may stop early, beside the arms of an OR.
 *
 * The arms take over if they end first.  Returns NULL if the work of either cannot be counted.
 */
Path *
aj_with_race(PlannerInfo *root, Path *stock, Path *arms)
{
	const int budget =
		aj_stock_budget >= 0 ? Max(aj_stock_budget, 1) : AJ_HEAD_START;
	CustomPath *race;

	if (!aj_is_join_path(stock) ||
		aj_path_contains(stock, is_unmetered, NULL) ||
		aj_path_contains(arms, is_unmetered, NULL) ||
		reads_header((Node *) stock->pathtarget->exprs, NULL))
		return NULL;
	stock = &aj_copy_join_path((JoinPath *) stock)->path;
	race = create_path(stock, arms,
					   list_make5(makeInteger(budget), makeBoolean(false), NIL,
								  makeBoolean(false), makeBoolean(true)));
	race->path.pathkeys = aj_useful_order(root, stock);
	race->path.startup_cost = AJ_EDDY_COST_SHARE * stock->startup_cost;
	race->path.total_cost = AJ_EDDY_COST_SHARE * stock->total_cost;
	if (!aj_can_sort(root, &race->path))
		return NULL;
	if (race->path.pathkeys != NIL)
		lsecond(race->custom_paths) =
			create_sort_path(root, arms->parent, arms, race->path.pathkeys, -1);
	return &race->path;
}

/* Copies one of core's grouping paths, with stock's join beneath it; or returns NULL. */
static Path *
group_stock_join(const AjIsland *island, const Path *path)
{
	const Size size = IsA(path, AggPath)		 ? sizeof(AggPath) :
					  IsA(path, GroupPath)		 ? sizeof(GroupPath) :
					  IsA(path, SortPath)		 ? sizeof(SortPath) :
					  IsA(path, UpperUniquePath) ? sizeof(UpperUniquePath) :
					  IsA(path, ProjectionPath)	 ? sizeof(ProjectionPath) :
												   0;
	SortPath *copy;
	Path *child;

	if (aj_incumbent_children(path) != NIL)
		return island->incumbent;
	if (size == 0)
		return aj_is_join_path(path) && path->parent == island->rel &&
					   !aj_path_contains(path, is_unmetered, NULL) ?
				   &aj_copy_join_path((const JoinPath *) path)->path :
				   NULL;

	/* All five have their child in the same place. */
	copy = aj_copy_struct(path, size);
	child = group_stock_join(island, copy->subpath);
	if (child == NULL)
		return NULL;
	copy->path.startup_cost += child->total_cost - copy->subpath->total_cost;
	copy->path.total_cost += child->total_cost - copy->subpath->total_cost;
	copy->subpath = child;
	return &copy->path;
}

/* Returns the path for a join and its aggregate, given that of an eddy and core's best. */
Path *
aj_with_grouping_incumbent(Path *eddy, const Path *grouping)
{
	const AjIsland *island = aj_island_of((CustomPath *) eddy);
	List *results = list_make2(eddy->pathtarget->exprs, island->qual);
	const int budget = island->incumbent ? choose_budget(island, true) : 0;
	Path *stock;

	if (budget == 0 || contain_subplans((Node *) results) ||
		aj_has_effects(island->root, results))
		return eddy;
	stock = group_stock_join(island, grouping);
	return stock ? create_incumbent_path(stock, eddy, budget, true, NIL) : eddy;
}
