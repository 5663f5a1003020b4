/*-------------------------------------------------------------------------
 *
 * order.c
 *	  Plan the ordered variant, which keeps an index's order under a LIMIT.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "planner/guards.h"
#include "settings.h"

/*
 * Costs within this factor are the same to core.  The order then beats a sort, since
 * it wins if there are more rows than expected.
 */
#define AJ_ORDER_MARGIN 1.01

/* A page has at most this share of the rows. */
#define AJ_MOST_PAGE_SHARE 0.02

/* As much of the order that the query wants as the path has. */
List *
aj_useful_order(const PlannerInfo *root, const Path *path)
{
	int length;

	pathkeys_count_contained_in(root->query_pathkeys, path->pathkeys, &length);
	return list_truncate(list_copy(path->pathkeys), length);
}

static bool
shares_prefix(List *a, List *b)
{
	return linitial(a) == linitial(b);
}

static double
wanted_share(const PlannerInfo *root, const RelOptInfo *rel)
{
	return root->tuple_fraction < 1 ? root->tuple_fraction :
									  Min(root->tuple_fraction / rel->rows, 1);
}

/* What it costs to get the rows that the query wants, if the path gives them in order. */
Cost
aj_cost_of_wanted_rows(PlannerInfo *root, const Path *path)
{
	return aj_cost_of_rows(path, wanted_share(root, path->parent));
}

/* Do its rows come in order only because workers have sorted a join? */
static bool
follows_parallel_sort(const Path *path)
{
	while (aj_is_join_path(path))
		path = ((const JoinPath *) path)->outerjoinpath;
	return IsA(path, GatherMergePath) && IS_JOIN_REL(path->parent) &&
		   IsA(((const GatherMergePath *) path)->subpath, SortPath);
}

/* Returns the path, beneath an incremental sort if it has only part of the query's order. */
static Path *
with_whole_order(PlannerInfo *root, Path *path)
{
	int presorted;

	if (pathkeys_count_contained_in(root->query_pathkeys, path->pathkeys,
									&presorted))
		return path;
	return (Path *) create_incremental_sort_path(root, path->parent, path,
												 root->query_pathkeys,
												 presorted, root->limit_tuples);
}

/*
 * The path on which stock would rely to give the first rows in order, without
 * sorting them all; or NULL.
 */
Path *
aj_find_ordered_path(PlannerInfo *root, RelOptInfo *rel)
{
	double share = wanted_share(root, rel);
	Path sort;
	Cost least;
	Path *best = NULL;
	ListCell *cell;

	/* Rows that are to be sorted again after grouping must all be found. */
	if (share <= 0 || root->query_pathkeys == NIL ||
		(root->sort_pathkeys != NIL &&
		 !shares_prefix(root->sort_pathkeys, root->query_pathkeys)))
		return NULL;
	aj_cost_sort(&sort, root, rel->cheapest_total_path);

	least = sort.total_cost * AJ_ORDER_MARGIN;
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);
		Cost cost;

		if (path->param_info != NULL || aj_useful_order(root, path) == NIL ||
			follows_parallel_sort(path))
			continue;
		cost = aj_cost_of_wanted_rows(root, with_whole_order(root, path));
		if (cost < least)
		{
			best = path;
			least = cost;
		}
	}
	return best;
}

/*
 * Will core sort all rows, rather than finish this path's order?  At about the same cost,
 * it prefers the earlier start, unless that path claims more rows.
 */
bool
aj_sort_is_cheaper(PlannerInfo *root, Path *ordered)
{
	Path sort;

	aj_cost_sort(&sort, root, ordered->parent->cheapest_total_path);
	ordered = with_whole_order(root, ordered);
	return sort.total_cost < aj_cost_of_wanted_rows(root, ordered) &&
		   (sort.startup_cost <= ordered->startup_cost * AJ_ORDER_MARGIN ||
			sort.rows < ordered->rows);
}

/*
 * aj_contending_paths
 *		The rel's other paths that stock may end up choosing: for their order, their
 *		workers, or an earlier start at about the same cost.
 *
 * None saves more than a sort.
 */
List *
aj_contending_paths(PlannerInfo *root, const Path *chosen)
{
	const RelOptInfo *rel = chosen->parent;
	List *paths = NIL;
	Path sort;
	ListCell *cell;

	aj_cost_sort(&sort, root, chosen);
	if (aj_useful_order(root, chosen) != NIL || aj_parent_may_stop_early(root))
		sort.total_cost =
			aj_cost_of_wanted_rows(root, chosen) * AJ_ORDER_MARGIN;
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path != chosen && path->param_info == NULL &&
			(aj_useful_order(root, path) != NIL ||
			 aj_parent_may_stop_early(root)) &&
			aj_cost_of_wanted_rows(root, path) <= sort.total_cost)
			paths = lappend(paths, path);
	}

	/* Sorting all rows may beat sorting the ties of an order that is only part of the query's. */
	if (aj_useful_order(root, chosen) != NIL &&
		!pathkeys_contained_in(root->query_pathkeys, chosen->pathkeys) &&
		rel->cheapest_total_path != chosen)
		paths = lappend(paths, rel->cheapest_total_path);
	if (rel->partial_pathlist != NIL &&
		parallel_setup_cost +
				((Path *) linitial(rel->partial_pathlist))->total_cost <=
			sort.total_cost)
		paths = lappend(paths, linitial(rel->partial_pathlist));
	return paths;
}

static EquivalenceMember *
sort_member(PlannerInfo *root, const PathKey *key, const AjLeaf *leaf)
{
	return find_computable_ec_member(root, key->pk_eclass,
									 leaf->rel->reltarget->exprs,
									 leaf->rel->relids, false);
}

static bool
can_sort_by(PlannerInfo *root, List *pathkeys, const AjLeaf *leaf)
{
	ListCell *cell;

	foreach(cell, pathkeys)
	{
		const PathKey *key = lfirst(cell);

		if (key->pk_eclass->ec_has_volatile ||
			sort_member(root, key, leaf) == NULL)
			return false;
	}
	return true;
}

/* Has the first leaf read in the order of stock's path; false if it has no such scan. */
bool
aj_island_keep_order(AjIsland *island)
{
	AjLeaf *first = aj_island_leaf(island, 0);
	List *pathkeys = aj_useful_order(island->root, island->stock);
	Path *path = first->stock;

	/* Stock may sort the leaf, or read it in parallel. */
	if (!list_member_ptr(first->rel->pathlist, path) ||
		path->param_info != NULL ||
		!pathkeys_contained_in(pathkeys, path->pathkeys))
		path = get_cheapest_path_for_pathkeys(first->rel->pathlist, pathkeys,
											  NULL, STARTUP_COST, false);
	if (path == NULL || aj_island_is_full(island) ||
		IsA(first->stock, UniquePath) ||
		!can_sort_by(island->root, pathkeys, first))
		return false;
	first->path = path;
	island->pathkeys = pathkeys;
	return true;
}

/*
 * aj_find_page_island
 *		Returns an island that keeps the query's order where no path of stock's does, or NULL.
 *
 * Core cannot probe a subquery, so it joins and sorts everything for one page.  An eddy can
 * follow an index, and look that page's keys up.
 */
AjIsland *
aj_find_page_island(PlannerInfo *root, RelOptInfo *rel)
{
	Path *stock = aj_unwrap_path(rel->cheapest_total_path);
	AjIsland *island;
	bool has_subquery = false;
	ListCell *cell;

	if (root->limit_tuples < 1 ||
		(root->limit_tuples > AJ_MOST_PAGE_SHARE * rel->rows &&
		 aj_enabled != AJ_ENABLED_FORCE) ||
		root->query_pathkeys == NIL || stock != rel->cheapest_total_path ||
		!aj_is_join_path(stock))
		return NULL;
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
		has_subquery |= root->simple_rel_array[relid] != NULL &&
						root->simple_rel_array[relid]->subroot != NULL;
	if (!has_subquery || aj_rel_has_effects(root, rel))
		return NULL;
	stock = &aj_copy_join_path((JoinPath *) stock)->path;
	stock->pathkeys = root->query_pathkeys;
	stock->startup_cost = stock->total_cost;
	island = aj_island_find(root, stock);
	foreach(cell, island ? island->leaves : NIL)
	{
		AjLeaf *leaf = lfirst(cell);

		if (aj_role_is_plain(leaf->role) &&
			leaf->rel->rtekind == RTE_RELATION &&
			leaf->stock->param_info == NULL &&
			get_cheapest_path_for_pathkeys(leaf->rel->pathlist, stock->pathkeys,
										   NULL, STARTUP_COST, false) != NULL)
		{
			island->leaves = lcons(leaf, list_delete_ptr(island->leaves, leaf));
			return !aj_joins_can_fail(root, stock) &&
						   aj_island_keep_order(island) ?
					   island :
					   NULL;
		}
	}
	return NULL;
}

static bool
is_absent_or_constant(const Node *count)
{
	return count == NULL || IsA(count, Const);
}

/* The planner's limit is an estimate unless it comes from constants. */
static int64
certain_limit(const AjIsland *island)
{
	const PlannerInfo *root = island->root;
	const Query *query = root->parse;

	if (island->qual != NIL || root->limit_tuples < 1 ||
		root->limit_tuples > PG_INT32_MAX / 2 ||
		query->limitOption != LIMIT_OPTION_COUNT || query->rowMarks != NIL ||
		query->limitCount == NULL ||
		!is_absent_or_constant(query->limitCount) ||
		!is_absent_or_constant(query->limitOffset) ||
		list_length(island->pathkeys) < list_length(root->query_pathkeys))
		return 0;
	return (int64) root->limit_tuples;
}

void
aj_plan_order(AjIsland *island)
{
	AjPlan *plan = island->plan;
	ListCell *cell;

	if (island->pathkeys == NIL)
		return;
	plan->sort_keys =
		palloc(sizeof(AjPlanSortKey) * list_length(island->pathkeys));
	foreach(cell, island->pathkeys)
	{
		const PathKey *key = lfirst(cell);
		const EquivalenceMember *member =
			sort_member(island->root, key, aj_island_leaf(island, 0));

		plan->sort_keys[plan->nsort_keys++] = (AjPlanSortKey){
			member->em_expr,
			get_opfamily_member(
				key->pk_opfamily, member->em_datatype, member->em_datatype,
				aj_pathkey_descends(key) ? BTGreaterStrategyNumber :
										   BTLessStrategyNumber),
			key->pk_eclass->ec_collation, key->pk_nulls_first};
	}
	plan->limit = certain_limit(island);
}
