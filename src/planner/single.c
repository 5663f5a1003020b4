/*-------------------------------------------------------------------------
 *
 * single.c
 *	  Make an eddy for one table or subquery, if that is large.
 *
 * This is done as the query's upper stages are planned, since only then have all other extensions
 * had their say about the table.  By that time core has given the rel the stage's expressions as
 * its target, and a projection to each of its paths.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/tlist.h"

#include "planner/cache.h"
#include "planner/guards.h"
#include "planner/shards.h"
#include "planner/statement.h"
#include "planner/twin/twin.h"
#include "compat.h"
#include "settings.h"
#include "store/budget.h"

/* An eddy that returns rows gains by those that it drops, which must be at least this share. */
#define AJ_LEAST_DROPPED 0.5

/* Beneath a node that stores rows, taking more columns than this apart may not pay. */
#define AJ_FEW_COLUMNS 8

/* A group takes about this many bytes besides its columns, and as many for each aggregate. */
#define AJ_GROUP_BYTES 48

/* A table of groups that takes more than this misses the processor's cache. */
#define AJ_CACHED_BYTES (8.0 * 1024 * 1024)

static void
report_decline(PlannerInfo *root, const RelOptInfo *rel, const char *reason)
{
	ereport(DEBUG1, (errmsg_internal(
						"adaptive_join leaves the scan of %s to PostgreSQL: %s",
						aj_rel_names(root, rel->relids), reason)));
}

static Path *
scan_in(Path *path)
{
	return aj_without_projection(
		aj_unwrap_path(aj_without_projection(aj_unwrap_path(path))));
}

/* Returns the path of an upper rel that core will choose. */
static Path *
choice_of(PlannerInfo *root, RelOptInfo *rel)
{
	set_cheapest(rel);
	return get_cheapest_fractional_path(rel, root->tuple_fraction);
}

/* Returns the rel's path beneath an upper one, or NULL if that has another shape. */
static Path *
scan_beneath(Path *path, const RelOptInfo *rel)
{
	for (path = scan_in(path); path->parent != rel;
		 path = scan_in(linitial(aj_subpaths_of(path))))
	{
		if (list_length(aj_subpaths_of(path)) != 1)
			return NULL;
	}
	return path;
}

/* "force" takes any table that is aggregated or ranked, and with a budget of 0 anything at all. */
static bool
is_forced(const Path *scan, bool is_reduced)
{
	return aj_enabled == AJ_ENABLED_FORCE &&
		   (aj_stock_budget == 0 ||
			(is_reduced && scan->parent->rtekind == RTE_RELATION));
}

static bool
is_large(const Path *scan, bool is_reduced)
{
	return is_forced(scan, is_reduced) || aj_work_of_path(scan) > AJ_SMALL_JOIN;
}

/* Core frees those of the rel's paths that it has passed on to an upper rel, and then rejected. */
static void
forget_freed_paths(RelOptInfo *rel, const RelOptInfo *upper)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, upper->pathlist)
	{
		Path *path = scan_beneath(lfirst(cell), rel);

		if (path != NULL)
			paths = list_append_unique_ptr(paths, path);
	}
	rel->pathlist = paths;
	rel->cheapest_startup_path = rel->cheapest_total_path =
		paths != NIL ? linitial(paths) : NULL;
}

/* Is the rel all that its level reads, and is it worth a look?  This must cost a small one nothing. */
static bool
is_candidate(PlannerInfo *root, const RelOptInfo *rel, const RelOptInfo *upper,
			 bool is_reduced)
{
	const Path *scan;

	if (rel->reloptkind != RELOPT_BASEREL ||
		root->parse->commandType != CMD_SELECT ||
		!(rel->rtekind == RTE_RELATION || rel->rtekind == RTE_SUBQUERY ||
		  rel->rtekind == RTE_CTE))
		return false;
	scan = scan_beneath(linitial(upper->pathlist), rel);
	if (scan == NULL || !is_large(scan, is_reduced) || IS_DUMMY_APPEND(scan))
		return false;
	aj_cache_tag_plan(&root->glob->invalItems);
	return aj_enabled != AJ_ENABLED_OFF && root->rowMarks == NIL &&
		   !root->parse->hasTargetSRFs && !aj_is_metered_twin(root);
}

static const char *
find_obstacle(PlannerInfo *root, RelOptInfo *rel, const Path *scan)
{
	const char *reason = aj_statement_obstacle(root);

	if (reason != NULL)
		return reason;
	if (aj_has_extension_paths(root, rel) || aj_has_foreign_scan(scan))
		return "another extension or a foreign data wrapper reads it";
	if (aj_has_outer_key(root, rel) ||
		contain_subplans((Node *) aj_bare_clauses(rel->baserestrictinfo)))
		return "its filter has a subquery, or a key from an outer query";
	if (aj_rel_has_effects(root, rel))
		return "it has side effects";
	return NULL;
}

static bool
is_partial(const Path *path, const void *context)
{
	return path->parent == context && path->parallel_aware;
}

/* Can the path be the eddy's child?  It must return all rows, and nothing that is computed. */
static bool
can_be_child(const Path *scan)
{
	return !aj_path_contains(scan, is_partial, scan->parent) &&
		   scan->parallel_workers == 0 &&
		   equal(aj_columns_of(scan->pathtarget->exprs),
				 scan->pathtarget->exprs);
}

/* Describes the island as if the rel's target were still its columns, which is what eddies take. */
static const char *
describe(AjIsland *island)
{
	RelOptInfo *rel = island->rel;
	PathTarget *target = rel->reltarget;
	const char *reason;

	rel->reltarget = island->target = create_empty_pathtarget();
	add_new_columns_to_pathtarget(island->target, aj_columns_of(target->exprs));
	rel->reltarget->width = target->width;
	reason = aj_island_describe(island);
	rel->reltarget = target;
	return reason;
}

/* Returns an eddy that has the rel's target, and reads what the scan does; or NULL. */
static CustomPath *
create_eddy(PlannerInfo *root, Path *scan, bool is_ordered, bool allows_child)
{
	RelOptInfo *rel = scan->parent;
	const char *reason = find_obstacle(root, rel, scan);
	AjIsland *island = aj_island_around(root, scan);
	CustomPath *eddy;
	Path *path;

	aj_island_leaf(island, 0)->is_ordered = is_ordered;
	if (reason == NULL)
		reason = describe(island);
	if (reason == NULL && (island->needs_pacing || island->plan->first_rows))
		reason = "only its first rows may be wanted";
	if (reason == NULL && island->plan->inputs->child != AJ_NONE &&
		!(allows_child && can_be_child(scan)))
		reason = "the eddy would not read its pages";
	if (reason != NULL)
	{
		report_decline(root, rel, reason);
		return NULL;
	}

	/* A scan that is partial cannot stand in for the eddy's own under SERIALIZABLE. */
	if (island->plan->inputs->stock_child != AJ_NONE && !can_be_child(scan))
	{
		island->plan->inputs->stock_child = AJ_NONE;
		island->children = NIL;
	}
	if (island->plan->inputs->child != AJ_NONE)
		linitial(island->children) = aj_scan_branches(root, scan);
	eddy = aj_create_island_path(island);
	path = &eddy->path;
	path->parent = rel;
	path->pathtarget = rel->reltarget;
	path->parallel_safe = rel->consider_parallel && scan->parallel_safe;
	path->rows = rel->rows;
	path->startup_cost = scan->startup_cost;
	path->total_cost =
		scan->total_cost *
		(island->plan->inputs->child == AJ_NONE ? AJ_EDDY_COST_SHARE : 1);
	aj_copy_disabled_nodes(path, scan);
	return eddy;
}

/* A parallel scan is costed for one process, so the eddy takes the place of a serial one. */
static Path *
as_serial(PlannerInfo *root, Path *scan)
{
	Path *serial;

	if (scan->parallel_workers == 0)
		return scan;
	if (scan->pathtype == T_SeqScan)
	{
		serial = create_seqscan_path(root, scan->parent, NULL, 0);
		serial->pathtarget = scan->pathtarget;
		return serial;
	}
	if (IsA(scan, AppendPath))
	{
		List *paths = NIL;
		ListCell *cell;

		foreach(cell, ((AppendPath *) scan)->subpaths)
			paths = lappend(
				paths, ((Path *) lfirst(cell))->parent->cheapest_total_path);
		serial = (Path *) aj_create_append(scan->parent, paths);
		serial->pathtarget = scan->pathtarget;
		return serial;
	}
	for (int i = 0; i < list_length(scan->parent->pathlist); i++)
	{
		serial = scan_in(list_nth(scan->parent->pathlist, i));
		if (serial->parallel_workers == 0 &&
			serial->pathtype == scan->pathtype &&
			(!IsA(scan, IndexPath) || ((IndexPath *) serial)->indexinfo ==
										  ((IndexPath *) scan)->indexinfo))
			return serial;
	}
	return scan;
}

static Path *
in_parallel(const CustomPath *eddy)
{
	const AjPlan *plan = aj_island_of(eddy)->plan;

	return plan->inputs->child == AJ_NONE && !plan->streams_groups ?
			   aj_create_parallel_path(eddy) :
			   NULL;
}

static bool
groups_fit(const PlannerInfo *root, const RelOptInfo *input, const Path *stock)
{
	const double groups = IsA(stock, AggPath) ?
							  ((const AggPath *) stock)->numGroups :
							  stock->rows;

	return groups * (input->reltarget->width +
					 AJ_GROUP_BYTES * (1 + list_length(root->agginfos))) <
		   Min(aj_budget_limit(1) / 2, AJ_CACHED_BYTES);
}

/*
 * Returns a scan in the order of the keys, if the groups are to stream from it.  Stock's own may
 * give its first groups early, or an order within them that the query relies on.
 */
static Path *
find_ordered_scan(PlannerInfo *root, RelOptInfo *input, Path *stock, Path *scan,
				  List *order)
{
	Path *ordered = get_cheapest_path_for_pathkeys(input->pathlist, order, NULL,
												   TOTAL_COST, false);
	const bool is_stocks = pathkeys_contained_in(order, scan->pathkeys);

	ordered = is_stocks ? scan : ordered ? scan_in(ordered) : NULL;
	if (ordered == NULL || !pathkeys_contained_in(order, ordered->pathkeys) ||
		!can_be_child(ordered))
		return NULL;
	if (is_stocks &&
		(root->tuple_fraction > 0 || root->parent_root != NULL ||
		 aj_order_matters(root) || !groups_fit(root, input, stock)))
		return ordered;
	return !groups_fit(root, input, stock) && !aj_order_matters(root) &&
				   ordered->pathtype == T_IndexScan &&
				   scan->pathtype == T_SeqScan &&
				   aj_is_clustered(root, ordered) &&
				   !aj_clause_may_fail(
					   root, aj_bare_clauses(input->baserestrictinfo)) ?
			   ordered :
			   NULL;
}

/* Are the rows too few for a faster aggregate to matter, however long they take to find? */
static bool
has_few_rows(const Path *scan)
{
	return scan->rows <= AJ_SMALL_JOIN && !is_forced(scan, true);
}

/*
 * Might stock's plan stop before rows that would cost the eddy much time, or an error?  A query
 * around this one may choose any path, and a merge there may end first.
 */
static bool
reads_too_far(PlannerInfo *root, const RelOptInfo *grouped, const Path *stock,
			  const AjGroupSpec *spec, bool streams, const RelOptInfo *input)
{
	const bool is_limited = aj_starts_early(stock) && aj_may_be_cut_short(root);
	bool may_stop = is_limited;
	ListCell *cell;

	/* With constant keys there is only one group, for which stock may read just one row. */
	if (spec->order == NIL)
		return spec->is_grouped && !root->parse->hasAggs &&
			   aj_starts_early(stock);
	foreach(cell, root->parent_root != NULL ? grouped->pathlist : NIL)
		may_stop |= aj_starts_early(lfirst(cell));
	if (!may_stop || (is_limited && !streams))
		return may_stop;
	return aj_clause_may_fail(root, aj_bare_clauses(input->baserestrictinfo)) ||
		   aj_groups_may_fail(aj_computed_ahead(spec, streams), true);
}

/*
 * aj_single_input
 *		Return a rel like the input of a grouping, whose only paths are eddies; or NULL.
 *
 * If the groups are to stream, the serial eddy has their order.
 */
RelOptInfo *
aj_single_input(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped,
				const AjGroupSpec *spec)
{
	List *order = spec->order;
	Path *stock;
	Path *scan;
	Path *ordered = NULL;
	CustomPath *eddy;
	RelOptInfo *rel;

	if (!is_candidate(root, input, grouped, true) || !aj_aggregate_pushdown)
		return NULL;
	stock = choice_of(root, grouped);
	scan = scan_beneath(stock, input);
	if (scan == NULL || !is_large(scan, true))
		return NULL;
	scan = as_serial(root, scan);
	if (order != NIL && spec->clauses != NIL &&
		root->parse->groupingSets == NIL)
		ordered = find_ordered_scan(root, input, stock, scan, order);
	if (reads_too_far(root, grouped, stock, spec, ordered != NULL, input))
	{
		report_decline(root, input, "only its first rows may be wanted");
		return NULL;
	}
	eddy = create_eddy(root, ordered ? ordered : scan,
					   ordered != NULL ||
						   (scan->pathtype != T_SeqScan &&
							!IsA(scan, AppendPath) && aj_order_matters(root)) ||
						   (scan->pathkeys != NIL && aj_order_matters(root)),
					   !has_few_rows(scan));
	if (eddy == NULL)
		return NULL;
	rel = aj_copy_struct(input, sizeof(RelOptInfo));
	rel->nparts = 0;
	rel->pathlist = list_make1(eddy);
	if (ordered != NULL)
	{
		aj_island_of(eddy)->plan->streams_groups = true;
		eddy->path.pathkeys = order;
		eddy->path.total_cost =
			Min(eddy->path.total_cost, AJ_EDDY_COST_SHARE * stock->total_cost);
	}
	rel->partial_pathlist =
		aj_island_leaf(aj_island_of(eddy), 0)->is_ordered ?
			NIL :
			list_delete_ptr(list_make1(in_parallel(eddy)), NULL);
	return rel;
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

	if (!is_candidate(root, input, ordered, has_limit))
		return;
	stock = choice_of(root, ordered);
	scan = scan_beneath(stock, input);
	if (scan == NULL || !is_large(scan, has_limit) ||
		!(has_limit || drops_many(root, scan)) ||
		!aj_path_contains(stock, is_whole_sort, input))
		return;
	forget_freed_paths(input, ordered);
	eddy = create_eddy(root, as_serial(root, scan), false, false);
	if (eddy == NULL ||
		(aj_island_of(eddy)->plan->nrank_keys == 0 && !drops_many(root, scan)))
		return;
	part = ordered->consider_parallel ? in_parallel(eddy) : NULL;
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
		!is_candidate(root, input, final, false) || aj_may_be_cursor())
		return;
	scan = scan_beneath(choice_of(root, final), input);
	if (scan == NULL || !is_large(scan, false) || !drops_many(root, scan) ||
		aj_risk_of(&(AjIsland){root},
				   aj_bare_clauses(input->baserestrictinfo)) != AJ_RISK_NONE)
		return;
	forget_freed_paths(input, final);
	eddy = create_eddy(root, as_serial(root, scan),
					   scan->pathtype != T_SeqScan && !IsA(scan, AppendPath),
					   false);
	if (eddy == NULL)
		return;
	part = scan->parallel_workers > 0 ? in_parallel(eddy) : NULL;
	offer(final, &eddy->path,
		  part ? (Path *) create_gather_path(root, input, part,
											 part->pathtarget, NULL, NULL) :
				 NULL);
}

/* Returns an eddy's child path, with eddies for the large tables that a UNION ALL has as branches. */
Path *
aj_scan_branches(PlannerInfo *root, Path *path)
{
	AppendPath *append;
	ListCell *cell;

	if (!IsA(path, AppendPath) || path->parent->rtekind != RTE_SUBQUERY ||
		path->pathkeys != NIL || path->param_info != NULL ||
		root->rowMarks != NIL)
		return path;
	append = aj_copy_struct(path, sizeof(AppendPath));
	append->subpaths = list_copy(append->subpaths);
	foreach(cell, append->subpaths)
	{
		Path *scan = lfirst(cell);
		CustomPath *eddy = scan->pathtype == T_SeqScan &&
								   scan->parallel_workers == 0 &&
								   is_large(scan, false) ?
							   create_eddy(root, scan, false, false) :
							   NULL;

		if (eddy != NULL)
			lfirst(cell) = eddy;
	}
	return &append->path;
}
