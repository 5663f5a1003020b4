/*-------------------------------------------------------------------------
 *
 * groups.c
 *	  Make the eddies that are to group one table, perhaps in the order of an index.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "planner/guards.h"
#include "planner/single/scan.h"
#include "settings.h"
#include "store/budget.h"

/* A group takes about this many bytes besides its columns, and as many for each aggregate. */
#define AJ_GROUP_BYTES 48

/* A table of groups that takes more than this misses the processor's cache. */
#define AJ_CACHED_BYTES (8.0 * 1024 * 1024)

/* Under DISTINCT ON a group's row may be replaced often, which costs more than a sort beyond so many columns. */
#define AJ_MOST_RANKED_COLUMNS 24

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

	ordered = is_stocks ? scan : ordered ? aj_scan_in(ordered) : NULL;
	if (ordered == NULL || !pathkeys_contained_in(order, ordered->pathkeys) ||
		!aj_single_can_be_child(ordered))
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

/* Does a LIMIT stop stock's plan after as little work as a small table takes? */
static bool
ends_soon(const PlannerInfo *root, const Path *stock, const Path *scan)
{
	return !aj_single_is_forced(scan, true) && root->tuple_fraction >= 1 &&
		   aj_starts_early(stock) &&
		   pathkeys_contained_in(root->sort_pathkeys, stock->pathkeys) &&
		   aj_work_of_path(scan) * root->tuple_fraction <=
			   AJ_SMALL_JOIN * stock->rows;
}

/* Are the rows too few for a faster aggregate to matter, however long they take to find? */
static bool
has_few_rows(const Path *scan)
{
	return scan->rows <= AJ_SMALL_JOIN && !aj_single_is_forced(scan, true);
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

	if (!aj_single_is_candidate(root, input, grouped, true) ||
		!aj_aggregate_pushdown)
		return NULL;
	stock = aj_choice_of(root, grouped);
	scan = aj_scan_beneath(stock, input);
	if (scan == NULL || !aj_single_is_large(scan, true) ||
		ends_soon(root, stock, scan) ||
		(spec->ranks != NIL &&
		 list_length(spec->results) > AJ_MOST_RANKED_COLUMNS &&
		 aj_enabled != AJ_ENABLED_FORCE))
		return NULL;
	scan = aj_scan_as_serial(root, scan);
	if (order != NIL && spec->clauses != NIL &&
		root->parse->groupingSets == NIL)
		ordered = find_ordered_scan(root, input, stock, scan, order);
	if (reads_too_far(root, grouped, stock, spec, ordered != NULL, input))
	{
		aj_single_decline(root, input, "only its first rows may be wanted");
		return NULL;
	}
	eddy = aj_single_create_eddy(
		root, ordered ? ordered : scan,
		ordered != NULL ||
			(scan->pathtype != T_SeqScan && scan->pathtype != T_SampleScan &&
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
			list_delete_ptr(list_make1(aj_single_in_parallel(eddy)), NULL);
	return rel;
}
