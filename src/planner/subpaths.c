/*-------------------------------------------------------------------------
 *
 * subpaths.c
 *	  Search, sort, copy and weigh paths, which core has no functions for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "compat.h"
#include "planner/planner.h"
#include "policy/clock.h"
#include "source/server/meter.h"

#define AJ_ONLY_CHILD(type) \
	case T_##type: \
		return list_make1(((const type *) path)->subpath)

/* The paths whose plans will be the children of this one's. */
List *
aj_subpaths_of(const Path *path)
{
	switch (nodeTag(path))
	{
		AJ_ONLY_CHILD(AggPath);
		AJ_ONLY_CHILD(GatherMergePath);
		AJ_ONLY_CHILD(GatherPath);
		AJ_ONLY_CHILD(GroupPath);
		AJ_ONLY_CHILD(GroupingSetsPath);
		AJ_ONLY_CHILD(LimitPath);
		AJ_ONLY_CHILD(LockRowsPath);
		AJ_ONLY_CHILD(MaterialPath);
		AJ_ONLY_CHILD(MemoizePath);
		AJ_ONLY_CHILD(ProjectSetPath);
		AJ_ONLY_CHILD(ProjectionPath);
		AJ_ONLY_CHILD(SortPath);
		AJ_ONLY_CHILD(SubqueryScanPath);
		AJ_ONLY_CHILD(UniquePath);
		AJ_ONLY_CHILD(UpperUniquePath);
		AJ_ONLY_CHILD(WindowAggPath);
		case T_IncrementalSortPath:
			return list_make1(((const SortPath *) path)->subpath);
		case T_NestPath:
		case T_MergePath:
		case T_HashPath:
			return list_make2(((const JoinPath *) path)->outerjoinpath,
							  ((const JoinPath *) path)->innerjoinpath);
		case T_RecursiveUnionPath:
			return list_make2(((const RecursiveUnionPath *) path)->leftpath,
							  ((const RecursiveUnionPath *) path)->rightpath);
		case T_SetOpPath:
			return aj_set_op_subpaths((const SetOpPath *) path);
		case T_AppendPath:
			return ((const AppendPath *) path)->subpaths;
		case T_MergeAppendPath:
			return ((const MergeAppendPath *) path)->subpaths;
		case T_CustomPath:
			return ((const CustomPath *) path)->custom_paths;
		default:
			return NIL;
	}
}

/* Does the path pass the test, or any beneath it, also in a subquery? */
bool
aj_path_contains(const Path *path, AjPathTest test, const void *context)
{
	List *subpaths;
	ListCell *cell;

	check_stack_depth();
	if (test(path, context))
		return true;
	subpaths = aj_subpaths_of(path);
	foreach(cell, subpaths)
	{
		if (aj_path_contains(lfirst(cell), test, context))
			return true;
	}
	return false;
}

/* For list_sort(). */
int
aj_compare_path_costs(const ListCell *a, const ListCell *b)
{
	return compare_path_costs(lfirst(a), lfirst(b), TOTAL_COST);
}

/* Core takes a mix of hashed and sorted grouping sets to start at once, even if none is sorted. */
Cost
aj_start_of(const Path *path)
{
	return IsA(path, GroupingSetsPath) &&
				   ((const GroupingSetsPath *) path)->subpath->pathkeys == NIL ?
			   path->total_cost :
			   path->startup_cost;
}

JoinPath *
aj_copy_join_path(const JoinPath *join)
{
	return aj_copy_struct(join, IsA(join, NestPath)	 ? sizeof(NestPath) :
								IsA(join, MergePath) ? sizeof(MergePath) :
													   sizeof(HashPath));
}

static bool
is_added_function(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

static bool
calls_added_function(Node *node, void *context)
{
	return node != NULL &&
		   (check_functions_in_node(node, is_added_function, NULL) ||
			expression_tree_walker(node, calls_added_function, context));
}

/*
 * Does a second scan find the same rows, and cost no more than those?  A user's function
 * may do any amount of work.  Sequences and stable functions can show the server's state.
 */
static bool
can_scan_twice(const RangeTblEntry *rte)
{
	switch (rte->rtekind)
	{
		case RTE_RELATION:
			return rte->tablesample == NULL && rte->relkind != RELKIND_SEQUENCE;
		case RTE_CTE:
			return !rte->self_reference;
		case RTE_VALUES:
			return !contain_subplans((Node *) rte->values_lists);
		case RTE_FUNCTION:
			return !contain_subplans((Node *) rte->functions) &&
				   !calls_added_function((Node *) rte->functions, NULL) &&
				   !contain_mutable_functions((Node *) rte->functions);
		default:
			return rte->inh;
	}
}

/*
 * Can these rels be in two plans, which will find the same rows?  Core cannot
 * finish a subquery's plan twice, and a subplan keeps state between its calls.
 * Planning a join of partitions changes their paths in place.
 */
bool
aj_can_plan_twice(PlannerInfo *root, Relids relids)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];
		const RangeTblEntry *rte = root->simple_rte_array[relid];
		List *exprs;

		if (rel == NULL || !(bms_is_member(relid, relids) ||
							 bms_overlap(rel->top_parent_relids, relids)))
			continue;
		exprs = list_concat(aj_bare_clauses(list_concat_copy(
								rel->baserestrictinfo, rel->joininfo)),
							rel->reltarget->exprs);
		if (!can_scan_twice(rte) ||
			(rel->consider_partitionwise_join &&
			 bms_membership(relids) == BMS_MULTIPLE) ||
			contain_subplans((Node *) exprs))
			return false;
	}
	return true;
}

/* A B-tree that is searched by later columns alone is read from end to end, several entries to a row's time. */
static double
entries_passed_over(const IndexPath *path)
{
	return path->indexinfo->relam == BTREE_AM_OID &&
				   path->indexclauses != NIL &&
				   linitial_node(IndexClause, path->indexclauses)->indexcol >
					   0 ?
			   Min(path->indexinfo->tuples / AJ_METER_INDEX_ROW,
				   path->indextotalcost / cpu_tuple_cost) :
			   0;
}

/* Estimates the work of one run of a path, as source/server/meter.c would count it. */
double
aj_work_of_path(const Path *path)
{
	double work = 0;
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(path))
	{
		case T_IndexPath:
			return aj_meter_descent(
					   ((const IndexPath *) path)->indexinfo->relam) +
				   entries_passed_over((const IndexPath *) path) +
				   AJ_METER_INDEX_ROW *
					   ((const IndexPath *) path)->indexselectivity *
					   path->parent->tuples;
		case T_BitmapHeapPath:
			path = ((const BitmapHeapPath *) path)->bitmapqual;
			return IsA(path, IndexPath) ?
					   aj_work_of_path(path) :
					   AJ_METER_DESCENT +
						   AJ_METER_INDEX_ROW * path->parent->tuples *
							   (IsA(path, BitmapOrPath) ?
									((const BitmapOrPath *) path)
										->bitmapselectivity :
									((const BitmapAndPath *) path)
										->bitmapselectivity);
		case T_NestPath:
		{
			const Path *outer = ((const JoinPath *) path)->outerjoinpath;
			const Path *inner = ((const JoinPath *) path)->innerjoinpath;

			return aj_work_of_path(outer) + outer->rows * inner->rows +
				   (IsA(inner, MaterialPath) ? 1 : outer->rows) *
					   aj_work_of_path(inner);
		}
		case T_Path:
			return Max(path->parent->tuples, path->rows);
		default:
			foreach(cell, aj_subpaths_of(path))
				work += aj_work_of_path(lfirst(cell));
			return work + path->rows;
	}
}

/* Does it get its rows elsewhere than from a table's pages? */
bool
aj_path_hides_its_work(const Path *path, const void *context)
{
	return IsA(path, ForeignPath) || IsA(path, CustomPath) ||
		   (IsA(path, Path) && path->pathtype != T_SeqScan);
}

/*
 * Estimates one run of a path on the eddy's clock.  The planner's cost is a poor guide for
 * an index scan, whose pages it takes to be on disk.
 */
double
aj_nominal_cost(const Path *path)
{
	const double planned = path->total_cost * AJ_COST_PLANNER_UNIT;

	return aj_path_contains(path, aj_path_hides_its_work, NULL) ?
			   planned :
			   Min(planned,
				   aj_work_of_path(path) * AJ_COST_DESCENT / AJ_METER_DESCENT +
					   path->rows * AJ_COST_CHILD_ROW);
}

/*
 * Does the path intersect another index with a search by a join's condition that has no
 * B-tree?  The estimate of such a search is a constant, and a bitmap cannot be made in slices.
 */
bool
aj_path_may_stall(const Path *path, const void *context)
{
	const Path *bitmap = IsA(path, BitmapHeapPath) ?
							 ((const BitmapHeapPath *) path)->bitmapqual :
							 path;
	ListCell *cell;

	foreach(cell, IsA(bitmap, BitmapAndPath) ?
					  ((const BitmapAndPath *) bitmap)->bitmapquals :
					  NIL)
	{
		const IndexPath *search = lfirst(cell);

		if (IsA(search, IndexPath) && search->path.param_info != NULL &&
			search->indexinfo->relam != BTREE_AM_OID)
			return true;
	}
	return false;
}

/* Appends paths that have the rel's columns in order, whatever those are called. */
AppendPath *
aj_create_append(RelOptInfo *rel, List *paths)
{
	AppendPath *append = makeNode(AppendPath);
	ListCell *cell;

	append->path.pathtype = T_Append;
	append->path.parent = rel;
	append->path.pathtarget = rel->reltarget;
	append->path.parallel_safe = rel->consider_parallel;
	append->path.rows = rel->rows;
	append->path.startup_cost = ((Path *) linitial(paths))->startup_cost;
	aj_copy_disabled_nodes(&append->path, rel->cheapest_total_path ?
											  rel->cheapest_total_path :
											  linitial(paths));
	append->subpaths = paths;
	append->first_partial_path = list_length(paths);
	append->limit_tuples = -1;
	foreach(cell, paths)
	{
		append->path.total_cost += ((Path *) lfirst(cell))->total_cost;
		append->path.parallel_safe &= ((Path *) lfirst(cell))->parallel_safe;
	}
	return append;
}

/* Can a sort of the path's columns restore its order? */
bool
aj_can_sort(PlannerInfo *root, const Path *path)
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
