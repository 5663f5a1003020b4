/*-------------------------------------------------------------------------
 *
 * parallel.c
 *	  Make the partial path of a parallel eddy from a serial one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "planner/guards.h"
#include "settings.h"

/* As core reckons, the leader spends this share of its time on each worker's rows. */
#define AJ_LEADER_LOAD 0.3

/*
 * A join that stock runs serially gets workers only if it costs this many times their
 * launch.  The eddy alone may well be ten times faster than its cost says.
 */
#define AJ_LEAST_LAUNCHES 50

double
aj_parallel_divisor(int workers)
{
	return workers + (parallel_leader_participation ?
						  Max(1 - AJ_LEADER_LOAD * workers, 0) :
						  0);
}

/* As many as core would give to any input, since each may come to drive. */
static int
count_workers(const AjIsland *island)
{
	int workers = 0;
	ListCell *leaf;
	ListCell *path;

	foreach(leaf, island->leaves)
	{
		foreach(path, ((AjLeaf *) lfirst(leaf))->rel->partial_pathlist)
			workers = Max(workers, ((Path *) lfirst(path))->parallel_workers);
	}
	return workers;
}

/* A path for the same rows that a worker can run, or NULL. */
static Path *
safe_child(Path *child)
{
	if (child->parallel_safe)
		return child;
	return aj_is_gather_path(child) ?
			   get_cheapest_parallel_safe_total_inner(child->parent->pathlist) :
			   NULL;
}

/* Of the child plans that are read through: processes do not divide those. */
static Cost
cost_of_children(const CustomPath *eddy)
{
	const AjIsland *island = aj_island_of(eddy);
	Cost cost = 0;

	for (int i = 0; i < island->plan->ninputs; i++)
	{
		const int child = island->plan->inputs[i].child;

		if (child != AJ_NONE &&
			aj_island_leaf(island, i)->stock->param_info == NULL)
			cost += ((Path *) list_nth(eddy->custom_paths, child))->total_cost;
	}
	return cost;
}

static void
cost_parallel_path(CustomPath *eddy, const CustomPath *serial)
{
	const Path *stock = serial->path.parent->partial_pathlist != NIL ?
							linitial(serial->path.parent->partial_pathlist) :
							NULL;
	const Cost undivided = AJ_EDDY_COST_SHARE * cost_of_children(eddy);
	const double divisor = aj_parallel_divisor(eddy->path.parallel_workers);
	Path *path = &eddy->path;
	Cost divided =
		Max(path->total_cost - AJ_EDDY_COST_SHARE * cost_of_children(serial),
			0) /
		divisor;

	/* Stock's parallel plan may have a better shape than its serial one. */
	if (stock != NULL)
		divided = Min(divided, AJ_EDDY_COST_SHARE * stock->total_cost);
	path->total_cost = undivided + divided;
	path->startup_cost = Min(path->startup_cost, path->total_cost);
	path->rows = clamp_row_est(path->rows / divisor);
}

/* Will stock's own plan have workers?  They must repay their start, and sending the rows. */
static bool
stock_has_workers(const AjIsland *island)
{
	const PlannerInfo *root = island->root;

	/* Each worker aggregates its rows, or sorts them for a LIMIT. */
	const bool sends_few = island->plan->bounds != NIL ||
						   (root->parse->hasAggs && !root->hasNonPartialAggs &&
							!root->hasNonSerialAggs);
	const Path *serial = island->stock;
	Path gather;

	if (island->rel->partial_pathlist == NIL)
		return false;
	gather = *(Path *) linitial(island->rel->partial_pathlist);
	gather.startup_cost += parallel_setup_cost;
	gather.total_cost += parallel_setup_cost +
						 (sends_few ? 0 : parallel_tuple_cost * serial->rows);
	return aj_cost_of_rows(&gather, island->plan->wanted_rows / serial->rows) <
		   aj_cost_of_rows(serial, island->plan->wanted_rows / serial->rows);
}

/*
 * A Gather runs the uncorrelated subqueries beneath it at once, where a serial plan might
 * never need them, and so never meet their errors.
 */
static bool
runs_subqueries_early(const AjIsland *island)
{
	bool has_subqueries = false;
	ListCell *cell;

	for (const PlannerInfo *root = island->root; root; root = root->parent_root)
		has_subqueries |= root->init_plans != NIL;
	if (!has_subqueries)
		return false;
	foreach(cell, island->guards)
	{
		const AjGuard *guard = lfirst(cell);

		if (guard->risk == AJ_RISK_UNKNOWN &&
			!aj_fails_for_all_or_none(island, guard->expr))
			return true;
	}

	/* Where stock's plan has workers too, it does the same. */
	return !stock_has_workers(island);
}

/* NULL if there can be none. */
Path *
aj_create_parallel_path(const CustomPath *serial)
{
	const AjIsland *island = aj_island_of(serial);
	const int workers = count_workers(island);
	CustomPath *eddy;
	ListCell *cell;

	/* Processes do not share what they know of a full join's matches. */
	if (aj_island_is_full(island))
		return NULL;
	if (workers == 0 || !island->rel->consider_parallel ||
		island->pathkeys != NIL || island->is_paced ||
		runs_subqueries_early(island))
		return NULL;

	/* Workers would make the order of rows differ from run to run, or might not pay. */
	if (aj_enabled != AJ_ENABLED_FORCE && !stock_has_workers(island) &&
		(island->plan->order_matters ||
		 island->stock->total_cost < AJ_LEAST_LAUNCHES * parallel_setup_cost))
		return NULL;
	eddy = aj_copy_eddy_path(serial);
	eddy->custom_paths = list_copy(serial->custom_paths);
	foreach(cell, eddy->custom_paths)
	{
		lfirst(cell) = safe_child(lfirst(cell));
		if (lfirst(cell) == NULL)
			return NULL;
	}
	eddy->path.parallel_aware = eddy->path.parallel_safe = true;
	eddy->path.parallel_workers = workers;
	cost_parallel_path(eddy, serial);
	return &eddy->path;
}
