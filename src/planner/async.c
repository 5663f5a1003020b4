/*-------------------------------------------------------------------------
 *
 * async.c
 *	  Mark the foreign scans that an eddy can read without waiting.
 *
 * A marked scan returns no rows to ExecProcNode(), so it must end up directly
 * beneath the eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "foreign/fdwapi.h"
#include "optimizer/cost.h"
#include "optimizer/planmain.h"

#include "planner/shards.h"

static void
mark_async(Plan *plan, Path *path)
{
	const FdwRoutine *wrapper = path->parent->fdwroutine;

	/* The first two kinds of node will be left out of the finished plan. */
	if (IsA(plan, SubqueryScan) && IsA(path, SubqueryScanPath) &&
		trivial_subqueryscan((SubqueryScan *) plan))
		mark_async(((SubqueryScan *) plan)->subplan,
				   ((SubqueryScanPath *) path)->subpath);
	else if (IsA(plan, Append) && IsA(path, AppendPath) &&
			 list_length(((Append *) plan)->appendplans) == 1)
		mark_async(linitial(((Append *) plan)->appendplans),
				   linitial(((AppendPath *) path)->subpaths));
	else if (IsA(plan, ForeignScan) && IsA(path, ProjectionPath))
		mark_async(plan, ((ProjectionPath *) path)->subpath);
	else if (IsA(plan, ForeignScan) && IsA(path, ForeignPath) &&
			 !path->parallel_safe && wrapper->IsForeignPathAsyncCapable != NULL)
		plan->async_capable =
			wrapper->IsForeignPathAsyncCapable((ForeignPath *) path);
}

/* Core does this only for the children of an Append. */
void
aj_mark_async_children(List *children, List *paths)
{
	for (int i = 0; enable_async_append && i < list_length(children); i++)
		mark_async(list_nth(children, i), list_nth(paths, i));
}
