/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  Offer eddies that return those rows of one table which a filter or a top-N leaves.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

#include "planner/guards.h"
#include "planner/single/scan.h"
#include "planner/statement.h"
#include "compat.h"
#include "settings.h"

/* An eddy that returns rows gains by those that it drops, which must be at least this share. */
#define AJ_LEAST_DROPPED 0.5

/* Beneath a node that stores rows, taking more columns than this apart may not pay. */
#define AJ_FEW_COLUMNS 8

/* A threshold drops most of each batch if so few rows and values are wanted, in whatever order they come. */
#define AJ_FEW_TOP_ROWS 256
#define AJ_FEW_TOP_VALUES 2560

/* Otherwise they must be at most this share of all, and the best must not come last. */
#define AJ_TOP_SHARE 0.02
#define AJ_ADVERSE_CORRELATION 0.5

/* Core frees those of the rel's paths that it has passed on to an upper rel, and then rejected. */
static void
forget_freed_paths(RelOptInfo *rel, const RelOptInfo *upper)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, upper->pathlist)
	{
		Path *path = aj_scan_beneath(lfirst(cell), rel);

		if (path != NULL)
			paths = list_append_unique_ptr(paths, path);
	}
	rel->pathlist = paths;
	rel->cheapest_startup_path = rel->cheapest_total_path =
		paths != NIL ? linitial(paths) : NULL;
}

static bool
drops_many(const PlannerInfo *root, const Path *scan)
{
	const RelOptInfo *rel = scan->parent;

	return rel->baserestrictinfo != NIL &&
		   (aj_enabled == AJ_ENABLED_FORCE ||
			(rel->rows < (1 - AJ_LEAST_DROPPED) * aj_work_of_path(scan) &&
			 (root->parent_root == NULL ||
			  list_length(rel->reltarget->exprs) <= AJ_FEW_COLUMNS)));
}

static bool
outranks_many(PlannerInfo *root, const Path *eddy)
{
	const AjPlan *plan = aj_island_of((const CustomPath *) eddy)->plan;
	SortGroupClause *first = linitial(root->parse->sortClause);
	bool is_descending = false;

	if (plan->nrank_keys == 0)
		return false;
	if (aj_enabled == AJ_ENABLED_FORCE || root->limit_tuples <= 0)
		return aj_enabled == AJ_ENABLED_FORCE;
	if (root->limit_tuples <=
		Min(AJ_FEW_TOP_ROWS,
			AJ_FEW_TOP_VALUES / Max(list_length(eddy->pathtarget->exprs), 1)))
		return true;
	get_equality_op_for_ordering_op(first->sortop, &is_descending);
	return root->limit_tuples <= AJ_TOP_SHARE * eddy->rows &&
		   (is_descending ? 1 : -1) *
				   aj_correlation_of(root, (Expr *) get_sortgroupclause_expr(
											   first, root->processed_tlist)) <
			   AJ_ADVERSE_CORRELATION;
}

/* Replaces the upper rel's paths under "force", and otherwise lets the new ones compete. */
static void
offer(RelOptInfo *rel, Path *serial, Path *parallel)
{
	rel->pathlist =
		lcons(serial, aj_enabled == AJ_ENABLED_FORCE ? NIL : rel->pathlist);
	if (parallel != NULL)
		rel->pathlist = lcons(parallel, rel->pathlist);
	list_sort(rel->pathlist, aj_compare_path_costs);
}

static bool
is_whole_sort(const Path *path, const void *rel)
{
	return IsA(path, SortPath) &&
		   (path->parent == rel ||
			((const SortPath *) path)->subpath->parent == rel);
}

/* Offers a sort over an eddy, if stock's plan sorts all of one table's rows. */
void
aj_add_sorted_scan(PlannerInfo *root, RelOptInfo *input, RelOptInfo *ordered)
{
	PathTarget *target = root->upper_targets[UPPERREL_ORDERED];
	const bool has_limit = root->parse->limitCount != NULL;
	const CustomPath *eddy;
	Path *stock;
	Path *scan;
	Path *part;
	double rows;

	if (!aj_single_is_candidate(root, input, ordered, has_limit))
		return;
	stock = aj_choice_of(root, ordered);
	scan = aj_scan_beneath(stock, input);
	if (scan == NULL || !aj_single_is_large(scan, has_limit) ||
		!(has_limit || drops_many(root, scan)) ||
		!aj_path_contains(stock, is_whole_sort, input))
		return;
	forget_freed_paths(input, ordered);
	eddy = aj_single_create_eddy(root, aj_scan_as_serial(root, scan), false,
								 false);
	if (eddy == NULL ||
		!(outranks_many(root, &eddy->path) || drops_many(root, scan)))
		return;
	part = ordered->consider_parallel ? aj_single_in_parallel(eddy) : NULL;
	if (part != NULL)
	{
		rows = part->rows * part->parallel_workers;
		part = (Path *) create_sort_path(
			root, ordered, part, root->sort_pathkeys, root->limit_tuples);
		part =
			apply_projection_to_path(root, ordered,
									 (Path *) create_gather_merge_path(
										 root, ordered, part, part->pathtarget,
										 root->sort_pathkeys, NULL, &rows),
									 target);
	}
	stock = (Path *) create_sort_path(root, ordered, (Path *) eddy,
									  root->sort_pathkeys, root->limit_tuples);
	offer(ordered,
		  stock->pathtarget == target ?
			  stock :
			  apply_projection_to_path(root, ordered, stock, target),
		  part);
}

/*
 * Offers an eddy for a query that only filters a table.  Whoever runs that may stop after any row,
 * so no filter may be able to fail.
 */
void
aj_add_filtered_scan(PlannerInfo *root, RelOptInfo *input, RelOptInfo *final)
{
	CustomPath *eddy;
	Path *scan;
	Path *part;

	if (input == NULL || input->baserestrictinfo == NIL ||
		root->tuple_fraction > 0 || limit_needed(root->parse) ||
		!aj_single_is_candidate(root, input, final, false) ||
		aj_may_be_cursor())
		return;
	scan = aj_scan_beneath(aj_choice_of(root, final), input);
	if (scan == NULL || !aj_single_is_large(scan, false) ||
		!drops_many(root, scan) ||
		aj_risk_of(&(AjIsland){root},
				   aj_bare_clauses(input->baserestrictinfo)) != AJ_RISK_NONE)
		return;
	forget_freed_paths(input, final);
	eddy = aj_single_create_eddy(
		root, aj_scan_as_serial(root, scan),
		scan->pathtype != T_SeqScan && !IsA(scan, AppendPath), false);
	if (eddy == NULL)
		return;
	part = scan->parallel_workers > 0 ? aj_single_in_parallel(eddy) : NULL;
	offer(final, &eddy->path,
		  part ? (Path *) create_gather_path(root, input, part,
											 part->pathtarget, NULL, NULL) :
				 NULL);
}
