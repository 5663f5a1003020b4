/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  Decide whether the eddy can open a leaf's tables, and should read their pages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_statistic.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "planner/guards.h"
#include "expr/selection.h"
#include "policy/clock.h"
#include "source/sample.h"
#include "source/server/meter.h"

/* A column whose order correlates this well with that of the rows leads from page to page. */
#define AJ_LEAST_CORRELATION 0.98

static bool
are_plain_columns(List *columns, bool or_ctid, bool or_tableoid)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const Var *var = lfirst(cell);

		if (!IsA(var, Var) || var->varno == ROWID_VAR ||
			!(var->varattno > 0 ||
			  (or_ctid && var->varattno == SelfItemPointerAttributeNumber) ||
			  (or_tableoid && var->varattno == TableOidAttributeNumber)))
			return false;
	}
	return true;
}

static bool
is_heap_table(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *rte = planner_rt_fetch(rel->relid, root);
	Relation table;
	bool is_heap;

	if ((rte->tablesample && !aj_is_sampled(rte)) ||
		(rte->relkind != RELKIND_RELATION && rte->relkind != RELKIND_MATVIEW))
		return false;
	table = table_open(rte->relid, NoLock);
	is_heap = table->rd_tableam == GetHeapamTableAmRoutine();
	table_close(table, NoLock);
	return is_heap;
}

/* Is it other than what core makes for a table that has these parts? */
static bool
is_foreign_to_core(const Path *path, const void *parts)
{
	switch (nodeTag(path))
	{
		case T_Path:
		case T_IndexPath:
		case T_BitmapHeapPath:
		case T_TidPath:
		case T_TidRangePath:
			return !list_member_ptr(parts, path->parent);
		case T_ForeignPath:
			return path->parent->fdwroutine == NULL;
		case T_AppendPath:
		case T_MergeAppendPath:
		case T_GatherPath:
		case T_GatherMergePath:
		case T_ProjectionPath:
		case T_SortPath:
		case T_IncrementalSortPath:
			return false;
		default:
			return true;
	}
}

/*
 * aj_has_extension_paths
 *		Has another extension supplied paths for the table, or for one of its parts?
 *
 * Its pages and indexes then need not hold its rows, so only those paths may read it.
 */
bool
aj_has_extension_paths(PlannerInfo *root, RelOptInfo *rel)
{
	List *parts;
	ListCell *cell;

	if (set_rel_pathlist_hook == NULL || rel->rtekind != RTE_RELATION)
		return false;
	parts = aj_parts_of(root, rel);
	foreach(cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
	{
		if (aj_path_contains(lfirst(cell), is_foreign_to_core, parts))
			return true;
	}
	return false;
}

/*
 * The rels of the heap tables that have the leaf's rows, if only ordinary columns and
 * the ctid, or a sample's tableoid, are wanted of them; or else NIL.  Nothing but a TID scan can evaluate
 * WHERE CURRENT OF.
 */
List *
aj_tables_to_open(PlannerInfo *root, const AjLeaf *leaf)
{
	RelOptInfo *rel = leaf->rel;
	List *tables;
	ListCell *cell;

	if (!IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION ||
		IsA(leaf->path, UniquePath) || IS_DUMMY_REL(rel) ||
		aj_has_extension_paths(root, rel) ||
		!are_plain_columns(rel->reltarget->exprs, true,
						   aj_is_sampled(planner_rt_fetch(rel->relid, root))) ||
		!are_plain_columns(
			aj_columns_of(aj_bare_clauses(rel->baserestrictinfo)), false,
			false))
		return NIL;
	tables = aj_parts_of(root, rel);

	/* Only an Append can recheck a partition's row, or prune by a parameter. */
	if (!list_member_ptr(tables, rel) &&
		(root->rowMarks != NIL || aj_prunes_at_run_time(root, rel)))
		return NIL;
	foreach(cell, tables)
	{
		const RelOptInfo *table = lfirst(cell);

		if (!is_heap_table(root, table) ||
			IsA(table == rel ?
					leaf->path :
					aj_without_projection(table->cheapest_total_path),
				TidPath))
			return NIL;
	}
	return tables;
}

/*
 * Does reading all pages count as less work than the path?  The planner's costs take the
 * pages of an index scan to be on disk, and nearly every filter to be cheap.
 */
static bool
pages_are_less_work(const RelOptInfo *rel, const Path *path)
{
	const double rows = aj_work_of_path(path) / AJ_METER_INDEX_ROW;
	double filtering = 0;
	ListCell *cell;

	/* Most leakproof filters are comparisons, which have kernels. */
	foreach(cell, aj_bare_clauses(rel->baserestrictinfo))
		filtering += aj_predicate_cost(aj_clause_operators(lfirst(cell)),
									   !aj_clause_can_fail(lfirst(cell)));
	return rel->pages * AJ_COST_PAGE +
			   rel->tuples * (AJ_COST_HEAP_ROW + filtering) <
		   rows * (AJ_COST_HEAP_FETCH + AJ_COST_CHILD_ROW);
}

/* Does reading all pages beat a path that finds the rows for a table's filters? */
static bool
pages_beat_path(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	Cost page_cost = seq_page_cost * rel->pages;
	Cost scan_cost;

	if (IsA(path, GatherPath))
		path = ((const GatherPath *) path)->subpath;
	path = aj_without_projection(path);

	/* A keyed node will stand above the scan, and spare it all but a few calls. */
	if (aj_has_outer_key(root, rel))
		return false;
	if (path->pathtype == T_SeqScan || path->pathtype == T_SampleScan)
		return true;

	/* Under SERIALIZABLE, reading all pages would lock the whole table. */
	if (!enable_seqscan || IsolationIsSerializable())
		return false;

	/* The share of rows that pass is then a guess, and may be far too high. */
	if (aj_has_parameter((Node *) aj_bare_clauses(rel->baserestrictinfo), NULL))
		return false;
	scan_cost = create_seqscan_path(root, rel, NULL, 0)->total_cost;
	return page_cost + AJ_PAGE_READER_CPU_SHARE * (scan_cost - page_cost) <
			   path->total_cost &&
		   pages_are_less_work(rel, path);
}

/* Is reading the pages of all of those tables better than the leaf's path? */
bool
aj_prefers_pages(PlannerInfo *root, const AjLeaf *leaf, List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		RelOptInfo *table = lfirst(cell);

		if (!pages_beat_path(root, table,
							 table == leaf->rel ? leaf->path :
												  table->cheapest_total_path))
			return false;
	}
	return tables != NIL;
}

/* Returns how well a value follows the order of its table's rows, from -1 to 1.  Unknown is 0. */
double
aj_correlation_of(PlannerInfo *root, Expr *expr)
{
	VariableStatData column;
	AttStatsSlot slot;
	double correlation = 0;

	examine_variable(root, (Node *) expr, 0, &column);
	if (HeapTupleIsValid(column.statsTuple) &&
		get_attstatsslot(&slot, column.statsTuple, STATISTIC_KIND_CORRELATION,
						 InvalidOid, ATTSTATSSLOT_NUMBERS))
	{
		correlation = slot.numbers[0];
		free_attstatsslot(&slot);
	}
	ReleaseVariableStats(column);
	return correlation;
}

/* Is it the scan of an index whose order the table's rows nearly have? */
bool
aj_is_clustered(PlannerInfo *root, const Path *path)
{
	return IsA(path, IndexPath) &&
		   fabs(aj_correlation_of(
			   root,
			   linitial_node(TargetEntry,
							 ((const IndexPath *) path)->indexinfo->indextlist)
				   ->expr)) >= AJ_LEAST_CORRELATION;
}
