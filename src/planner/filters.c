/*-------------------------------------------------------------------------
 *
 * filters.c
 *	  Take the filters that a join guards away from their scans.
 *
 * Such a filter becomes a condition, so that its table can still be scanned, hashed and made
 * to drive.  Where the table cannot be read without it, the input is held instead.
 *
 * A LIMIT guards the rows beyond it.  There the node tests each row as it is asked for, or
 * else the eddy is paced.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "planner/guards.h"

static bool
uses_any(const IndexPath *scan, List *rinfos)
{
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		if (list_member_ptr(rinfos, lfirst_node(IndexClause, cell)->rinfo))
			return true;
	}

	/* The index's predicate implies those that it does not list. */
	return list_difference_ptr(rinfos, scan->indexinfo->indrestrictinfo) != NIL;
}

/*
 * aj_path_without_guarded
 *		A scan of the leaf's table without its guarded filters, for these columns; or NULL.
 */
Path *
aj_path_without_guarded(const AjLeaf *leaf, const Path *original, List *columns)
{
	const Path *scan = IsA(original, BitmapHeapPath) ?
						   ((const BitmapHeapPath *) original)->bitmapqual :
						   original;
	Path *path;

	if (scan->pathtype == T_SeqScan)
		path = aj_copy_struct(scan, sizeof(Path));
	else if (!IsA(scan, IndexPath) ||
			 uses_any((const IndexPath *) scan, leaf->guarded))
		return NULL;
	else if (scan == original)
	{
		IndexPath *copy = aj_copy_struct(scan, sizeof(IndexPath));

		copy->indexinfo = aj_copy_struct(copy->indexinfo, sizeof(IndexOptInfo));
		copy->indexinfo->indrestrictinfo = list_difference_ptr(
			copy->indexinfo->indrestrictinfo, leaf->guarded);
		path = &copy->path;
	}
	else
		path = aj_copy_struct(original, sizeof(BitmapHeapPath));
	path->parent = aj_copy_struct(leaf->rel, sizeof(RelOptInfo));
	path->parent->baserestrictinfo =
		list_difference_ptr(leaf->rel->baserestrictinfo, leaf->guarded);
	path->pathtarget = copy_pathtarget(path->pathtarget);
	add_new_columns_to_pathtarget(path->pathtarget, columns);
	return path;
}

/*
 * An index keeps rows from all filters but its own, whatever they cost.  So where stock
 * uses one, those that can fail come last.
 */
static void
order_filters(const AjIsland *island, AjLeaf *leaf)
{
	List *by_cost =
		aj_in_stock_order(island->root, leaf->rel->baserestrictinfo);

	leaf->filters = leaf->stock->pathtype == T_SeqScan ?
						by_cost :
						aj_in_guard_order(island, leaf->rel->baserestrictinfo);
	for (int i = 0; i < list_length(by_cost); i++)
		leaf->is_reordered |=
			list_nth(by_cost, i) != list_nth(leaf->filters, i);
}

/* Under a LIMIT, stock may have chosen a path for how soon it starts. */
static bool
needs_stock_path(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);

	if (number == 0 && island->pathkeys != NIL)
		return false;
	return leaf->is_reordered || leaf->has_inner_guards ||
		   (number == 0 && island->is_paced) ||
		   (island->plan->first_rows && island->pathkeys == NIL &&
			(number == 0 || leaf->read_lazily));
}

static bool
computes_fallible_values(const Path *path, const void *context)
{
	const AjIsland *island = context;
	List *exprs = NIL;
	ListCell *cell;

	foreach(cell, path->pathtarget->exprs)
		exprs = lappend(exprs, IsA(lfirst(cell), PlaceHolderVar) ?
								   ((PlaceHolderVar *) lfirst(cell))->phexpr :
								   lfirst(cell));
	return aj_risk_of(island, exprs) != AJ_RISK_NONE;
}

static bool
evaluates_fallible_expressions(const Path *path, const void *island)
{
	List *rinfos = list_concat_copy(
		path->parent->baserestrictinfo,
		path->param_info ? path->param_info->ppi_clauses : NIL);

	if (aj_is_join_path(path))
		rinfos =
			list_concat(rinfos, ((const JoinPath *) path)->joinrestrictinfo);
	return computes_fallible_values(path, island) ||
		   aj_risk_of(island, aj_bare_clauses(rinfos)) != AJ_RISK_NONE;
}

static bool
is_join(const Path *path, const void *context)
{
	return aj_is_join_path(path);
}

/* Can something fail within a leaf, apart from a table's filters? */
static bool
can_fail_inside(const AjIsland *island, const AjLeaf *leaf)
{
	return leaf->rel->rtekind == RTE_RELATION && IS_SIMPLE_REL(leaf->rel) ?
			   computes_fallible_values(leaf->stock, island) :
			   aj_path_contains(leaf->stock, evaluates_fallible_expressions,
								island);
}

/* What lies above the leaf in stock's plan, that may keep rows from its guarded filters. */
typedef struct AjExposure
{
	bool is_lazy;
	bool is_uncertain;
	bool is_opaque; /* one of them cannot be tried */
	bool
		hides_rows; /* one of them is row security, which other clauses must follow */
} AjExposure;

static AjExposure
list_guarded(const AjIsland *island, AjLeaf *leaf)
{
	AjExposure exposure = {0};
	ListCell *cell;

	foreach(cell, island->guards != NIL ? leaf->filters : NIL)
	{
		RestrictInfo *rinfo = lfirst(cell);
		const AjGuard *guard = aj_guard_of(island, rinfo->clause);

		if (guard == NULL || (leaf->after == NULL && !guard->is_lazy &&
							  !guard->is_uncertain && leaf->guarded == NIL))
			continue;
		if (rinfo->pseudoconstant ||
			(leaf->guarded == NIL &&
			 aj_fails_for_all_or_none(island, rinfo->clause)))
		{
			leaf->awaited = leaf->after != NULL ? rinfo : NULL;
			continue;
		}
		leaf->guarded = lappend(leaf->guarded, rinfo);
		exposure.is_lazy |= guard->is_lazy;
		exposure.is_uncertain |= guard->is_uncertain;
		exposure.is_opaque |= guard->risk == AJ_RISK_UNKNOWN;
		exposure.hides_rows |=
			rinfo->security_level < island->root->qual_security_level;
	}
	return exposure;
}

/* Can the leaf's rows be had without its guarded filters, and not much more slowly? */
static bool
can_separate(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	List *tables = aj_tables_to_open(island->root, leaf);

	if (tables == NIL || (number == 0 && island->is_paced))
		return false;
	return leaf->after != NULL ||
		   aj_path_without_guarded(leaf, leaf->path, NIL) != NULL ||
		   (!(number == 0 && island->pathkeys != NIL) &&
			aj_prefers_pages(island->root, leaf, tables));
}

/*
 * Can the node apply the guarded filters to the rows that it returns?  One that cannot be
 * tried must come last in stock's plan too, and for each tuple, or that would be slower.
 */
static bool
can_test_output(const AjIsland *island, const AjLeaf *leaf, AjExposure exposure)
{
	return aj_role_is_plain(leaf->role) && !island->plan->has_rechecks &&
		   (!exposure.is_opaque ||
			(leaf->memoized == NULL &&
			 aj_set_count(aj_island_inputs_of(island, leaf->after)) ==
				 island->plan->ninputs - 1));
}

static const char *
separate_filters(AjIsland *island, int number)
{
	AjLeaf *leaf = aj_island_leaf(island, number);
	const AjExposure exposure = list_guarded(island, leaf);
	const bool is_apart = leaf->guarded != NIL && !exposure.hides_rows &&
						  can_separate(island, number);

	if (exposure.is_lazy)
	{
		leaf->tests_output =
			is_apart && can_test_output(island, leaf, exposure);
		island->needs_pacing |= !leaf->tests_output;
	}
	if (is_apart)
	{
		island->tests_last |= exposure.is_uncertain && !leaf->tests_output;
		return NULL;
	}
	if (exposure.is_uncertain && leaf->after == NULL)
		return AJ_UNCERTAIN_GUARD;
	leaf->is_held = leaf->after != NULL &&
					(leaf->guarded != NIL || can_fail_inside(island, leaf));
	leaf->guarded = NIL;
	return NULL;
}

/* The guards of the island's join clauses, and of their sides. */
static List *
guards_of_clauses(const AjIsland *island)
{
	List *exprs = NIL;
	List *guards = NIL;
	ListCell *cell;

	foreach(cell, aj_island_all_clauses(island))
	{
		const RestrictInfo *rinfo = lfirst(cell);

		exprs = lappend(exprs, rinfo->clause);
		if (rinfo->can_join)
			exprs = list_concat(exprs, ((OpExpr *) rinfo->clause)->args);
	}
	foreach(cell, island->guards)
	{
		if (list_member(exprs, ((AjGuard *) lfirst(cell))->expr))
			guards = lappend(guards, lfirst(cell));
	}
	return guards;
}

/* Must something that can fail be evaluated before all inputs have been joined? */
static bool
has_early_risk(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, aj_island_all_clauses(island))
	{
		const RestrictInfo *rinfo = lfirst(cell);

		if (OidIsValid(rinfo->hashjoinoperator) &&
			aj_guard_of(island, rinfo->clause))
			return true;
	}
	foreach(cell, island->leaves)
	{
		const AjLeaf *leaf = lfirst(cell);

		if (leaf->is_held ||
			aj_risk_of(island, aj_bare_clauses(leaf->clauses)) !=
				AJ_RISK_NONE ||
			(leaf->guarded != NIL && !aj_role_is_plain(leaf->role)))
			return true;
	}
	return false;
}

/*
 * A clause whose guard is uncertain comes after all joins.  But it may guard others itself,
 * so all that can fail must be able to follow it there.
 */
static const char *
check_uncertain_guards(AjIsland *island)
{
	List *guards = guards_of_clauses(island);
	ListCell *cell;

	foreach(cell, guards)
		island->tests_last |= ((AjGuard *) lfirst(cell))->is_uncertain;
	if (!island->tests_last)
		return NULL;
	foreach(cell, guards)
		((AjGuard *) lfirst(cell))->is_unconditional = false;
	return has_early_risk(island) ? AJ_UNCERTAIN_GUARD : NULL;
}

/*
 * Might stock's plan stop before it has met a row for which something fails?  The eddy has
 * no way to wait for such a guard in a full join, whose filters must come before the matching.
 */
static bool
may_stop_before_failing(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->guards)
	{
		const AjGuard *guard = lfirst(cell);

		if (guard->is_lazy || guard->is_uncertain)
			return true;
	}
	foreach(cell, island->plan->first_rows ? island->leaves : NIL)
	{
		const AjLeaf *leaf = lfirst(cell);

		if ((foreach_current_index(cell) == 0 || leaf->read_lazily) &&
			can_fail_inside(island, leaf))
			return true;
	}
	return false;
}

/* Gives each leaf its filters, and the path that reads it once through. */
const char *
aj_separate_filters(AjIsland *island)
{
	if (aj_island_is_full(island) && may_stop_before_failing(island))
		return "it is a full join, and may fail for rows beyond the LIMIT";
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		AjLeaf *leaf = aj_island_leaf(island, i);
		const char *obstacle;

		order_filters(island, leaf);
		leaf->has_inner_guards = aj_path_contains(leaf->stock, is_join, NULL) &&
								 can_fail_inside(island, leaf);
		if (needs_stock_path(island, i) && aj_leaf_can_run_stock(leaf))
			leaf->path = leaf->stock;
		if (leaf->merged_with != NULL && leaf->rel->subroot != NULL &&
			aj_later_rows_may_fail(
				planner_rt_fetch(leaf->rel->relid, island->root)->subquery))
			return AJ_UNCERTAIN_GUARD;
		if (leaf->path == NULL || leaf->path->param_info != NULL)
			return "an input can only be read for one row at a time";
		obstacle = separate_filters(island, i);
		if (obstacle != NULL)
			return obstacle;
	}
	return island->guards != NIL ? check_uncertain_guards(island) : NULL;
}
