/*-------------------------------------------------------------------------
 *
 * subpaths.c
 *	  Search and sort paths, which core has no walker or comparator for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat.h"
#include "planner/planner.h"

#define AJ_ONLY_CHILD(type) \
	case T_##type: \
		return list_make1(((const type *) path)->subpath)

/* The paths whose plans will be the children of this one's. */
static List *
subpaths_of(const Path *path)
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
	subpaths = subpaths_of(path);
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
