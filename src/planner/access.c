/*-------------------------------------------------------------------------
 *
 * access.c
 *	  Choose how an input is scanned and looked up, and list its columns and filters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "planner/guards.h"
#include "source/sample.h"

/*
 * Can the leaf's path return each row's TID?  An index-only scan has none, and a one-time
 * filter above a scan hides them.
 */
static bool
can_supply_tids(const AjLeaf *leaf)
{
	ListCell *cell;

	foreach(cell, leaf->rel->baserestrictinfo)
	{
		if (((RestrictInfo *) lfirst(cell))->pseudoconstant)
			return false;
	}
	return leaf->path->pathtype == T_IndexScan ||
		   leaf->path->pathtype == T_BitmapHeapScan;
}

/*
 * Lists the input's filters, and makes gates of the one-time filters that allow it.  Of
 * the guarded filters, only those that can be tried run with the others.
 */
static void
list_filters(AjIsland *island, AjPlanInput *input, const AjLeaf *leaf)
{
	ListCell *cell;

	input->nmarks = list_length(leaf->guarded);
	foreach(cell, leaf->filters)
	{
		RestrictInfo *rinfo = lfirst(cell);
		const int mark = aj_mark_of(leaf, rinfo);

		if (rinfo->pseudoconstant && !aj_role_keeps_unmatched(input->role) &&
			leaf->awaited == NULL)
			island->plan->gates = lappend(island->plan->gates, rinfo->clause);
		else if (mark == AJ_NONE ||
				 aj_guard_of(island, rinfo->clause)->risk == AJ_RISK_DEFERRABLE)
		{
			if (rinfo == leaf->awaited)
				input->awaited_filter = list_length(input->filters);
			input->filters = lappend(input->filters, rinfo->clause);
			input->filter_marks = lappend_int(input->filter_marks, mark);
		}
	}
}

/*
 * Describes a table that the eddy opens, to scan it or to look rows up.  Returns its
 * columns.
 */
static List *
describe_table(AjIsland *island, AjPlanInput *input, const AjLeaf *leaf,
			   bool reads_pages)
{
	Var *tid = makeVar((int) leaf->rel->relid, SelfItemPointerAttributeNumber,
					   TIDOID, -1, InvalidOid, 0);
	List *columns =
		list_concat_unique(list_copy(leaf->rel->reltarget->exprs),
						   aj_columns_of(aj_bare_clauses(leaf->guarded)));
	Path *path = leaf->path;

	if (!reads_pages && leaf->guarded != NIL)
		path = aj_path_without_guarded(leaf, path, columns);
	Assert(path != NULL);
	input->tid_column = list_length(columns);
	columns = lappend(columns, tid);
	input->has_tids = aj_role_is_plain(input->role) && input->nlookups > 0 &&
					  input->nparam_scans == 0 &&
					  (reads_pages || can_supply_tids(leaf));
	if (!reads_pages && input->has_tids)
	{
		PathTarget *target = copy_pathtarget(path->pathtarget);

		add_column_to_pathtarget(target, (Expr *) tid, 0);
		path = (Path *) create_projection_path(island->root, path->parent, path,
											   target);
	}
	if (!reads_pages)
		input->child = aj_island_add_child(island, path);
	input->is_sampled =
		reads_pages &&
		aj_is_sampled(island->root->simple_rte_array[leaf->rel->relid]);
	list_filters(island, input, leaf);
	return list_concat_unique(columns, aj_columns_of(input->filters));
}

static bool
is_index_scan(const Path *path, const void *context)
{
	return IsA(path, IndexPath) || IsA(path, BitmapHeapPath) ||
		   IsA(path, TidRangePath);
}

static void
note_stock_access(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];

	if (leaf->stock->param_info != NULL)
		input->stock_access = AJ_STOCK_PROBES;
	else if (leaf->rel->rtekind == RTE_RELATION && IS_SIMPLE_REL(leaf->rel) &&
			 aj_path_contains(leaf->stock, is_index_scan, NULL))
		input->stock_access =
			leaf->merged_with ? AJ_STOCK_MERGES : AJ_STOCK_READS_INDEX;
	input->stock_after = aj_island_inputs_of(
		island, leaf->after ? leaf->after : leaf->merged_with);

	/* The order of the inputs is the first route, and must be a legal one. */
	if (!aj_set_within(input->stock_after, aj_set_first(number)))
		input->stock_after = AJ_EMPTY_SET;
}

static bool
reads_ctid(const AjLeaf *leaf)
{
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) leaf->rel->reltarget->exprs, leaf->rel->relid,
				   &columns);
	return bms_is_member(SelfItemPointerAttributeNumber -
							 FirstLowInvalidHeapAttributeNumber,
						 columns);
}

/* Can the eddy follow the index itself?  It then needs neither bounds nor rows that are copied. */
static bool
follows_index(AjPlanInput *input, const Path *path)
{
	const IndexPath *scan = (const IndexPath *) path;

	if (path->pathtype != T_IndexScan ||
		scan->indexinfo->relam != BTREE_AM_OID || scan->indexclauses != NIL)
		return false;
	input->order_index = scan->indexinfo->indexoid;
	input->is_backward = ScanDirectionIsBackward(scan->indexscandir);
	return true;
}

static bool
reads_pages(const AjIsland *island, int number, List *tables)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);

	if (tables == NIL || (number == 0 && island->pathkeys != NIL))
		return false;
	if (leaf->is_ordered)
		return !reads_ctid(leaf) &&
			   follows_index(&island->plan->inputs[number], leaf->path);
	return aj_prefers_pages(island->root, leaf, tables) ||
		   (leaf->guarded != NIL &&
			aj_path_without_guarded(leaf, leaf->path, NIL) == NULL);
}

static const char *
hold_input(AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	const AjPlanInput *input = &island->plan->inputs[number];

	if (aj_set_is_empty(input->stock_after) ||
		!aj_can_probe_like_stock(island, number))
		return "an expression can fail unless an input is probed as PostgreSQL's plan does it";
	aj_plan_hold(island->plan, number,
				 leaf->is_held ? AJ_HOLD_ALWAYS : AJ_HOLD_UNTIL_TESTED);
	return NULL;
}

/*
 * Chooses how the input is scanned and looked up.  It must have its keys and its
 * estimates already.
 */
const char *
aj_plan_access(AjIsland *island, int number)
{
	AjLeaf *leaf = aj_island_leaf(island, number);
	AjPlanInput *input = &island->plan->inputs[number];
	const bool is_fixed_driver = number == 0 && island->is_paced;
	List *tables = leaf->is_held || is_fixed_driver ?
					   NIL :
					   aj_tables_to_open(island->root, leaf);
	const bool by_pages = reads_pages(island, number, tables);

	input->child = input->stock_child = input->tid_column =
		input->awaited_filter = AJ_NONE;
	note_stock_access(island, number);

	/*
	 * A dependent input's parameterised scan may need only inputs that it waits for.  A
	 * guarded one needs all that stock joins first, so the input must wait for those.
	 */
	if (aj_role_is_dependent(input->role) && aj_is_guarded(island, leaf))
		input->after = aj_set_union(
			input->after, leaf->after ? input->stock_after : AJ_EMPTY_SET);

	if (list_member_ptr(tables, leaf->rel) && island->plan->ninputs > 1)
		aj_add_param_scans(island, number,
						   aj_paths_to_index_ends(island, number),
						   AJ_FINDS_EXTREMES);

	/*
	 * Lookups would be preferred to the ends of an index.  Beside a child they would share its
	 * subplans, which keep state.
	 */
	if (list_member_ptr(tables, leaf->rel) && input->nparam_scans == 0 &&
		(by_pages || !contain_subplans((Node *) aj_bare_clauses(
						 list_difference_ptr(leaf->filters, leaf->guarded)))))
		aj_plan_lookups(island, number);
	if (!is_fixed_driver && island->plan->ninputs > 1)
		aj_plan_param_scans(island, number);
	if (by_pages || input->nlookups > 0 || leaf->guarded != NIL)
		leaf->columns = describe_table(island, input, leaf, by_pages);
	else
	{
		input->child = aj_island_add_child(island, leaf->path);
		leaf->columns =
			aj_scan_target(island->root, leaf->path->pathtarget)->exprs;
	}
	aj_plan_index_only(island, number);
	if (!is_fixed_driver)
		aj_plan_parts(island, number);
	island->needs_pacing |=
		leaf->tests_output && !aj_can_probe_like_stock(island, number);
	return leaf->is_held || leaf->awaited ? hold_input(island, number) : NULL;
}

/*
 * Returns the path without the guarded filters, which any scan of the input leaves to the
 * eddy.  Returns NULL if the path cannot do without them.
 */
static Path *
as_spare_scan(const AjIsland *island, int number, Path *path)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);

	if (leaf->guarded == NIL)
		return path;
	return aj_path_without_guarded(
		leaf, path,
		list_truncate(list_copy(leaf->columns),
					  island->plan->inputs[number].tid_column));
}

/*
 * Returns a path that takes no more predicate locks than stock's does, if the input's own
 * scan would take more.  Otherwise, or if there is none, returns NULL.
 */
static Path *
find_stock_scan(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	const AjPlanInput *input = &island->plan->inputs[number];
	Path *path = aj_leaf_can_run_stock(leaf) ? leaf->stock : leaf->path;

	if ((input->stock_access != AJ_STOCK_READS_INDEX &&
		 input->stock_access != AJ_STOCK_MERGES) ||
		IsA(path, UniquePath))
		return NULL;
	if (input->child == AJ_NONE)
		return as_spare_scan(island, number, path);
	return path != leaf->path && input->tid_column != AJ_NONE &&
				   !(number == 0 && island->pathkeys != NIL) ?
			   as_spare_scan(island, number, path) :
			   NULL;
}

/* Adds the children that only some runs have; see restrictions.c. */
void
aj_add_spare_children(AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		AjPlanInput *input = &island->plan->inputs[i];
		Path *stock_scan = find_stock_scan(island, i);

		if (stock_scan != NULL)
			input->stock_child = aj_island_add_child(island, stock_scan);
		input->recheck_child = input->child;
		if (island->plan->has_rechecks && input->child == AJ_NONE)
			input->recheck_child = aj_island_add_child(
				island,
				as_spare_scan(island, i,
							  create_seqscan_path(
								  island->root, aj_island_leaf(island, i)->rel,
								  NULL, 0)));
	}
}
