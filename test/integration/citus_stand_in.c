/*-------------------------------------------------------------------------
 *
 * citus_stand_in.c
 *	  A library that uses the planner's hooks as Citus does, for citus_rules.py.
 *
 * It reads each table named "distributed" through a custom scan that returns no
 * rows, and counts the calls of the hooks that adaptive_join must pass on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

static int join_searches;
static int upper_stages;

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
}

static TupleTableSlot *
next_row(CustomScanState *scan)
{
	return NULL;
}

static void
leave_scan(CustomScanState *scan)
{
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Citus Adaptive",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = next_row,
	.EndCustomScan = leave_scan,
	.ReScanCustomScan = leave_scan,
};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *scan = makeNode(CustomScanState);

	scan->methods = &exec_methods;
	return (Node *) scan;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "Citus Adaptive",
	.CreateCustomScanState = create_state,
};

static Plan *
create_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
			List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = targets;
	scan->scan.scanrelid = rel->relid;
	scan->methods = &scan_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "CitusCustomScanPath",
	.PlanCustomPath = create_scan,
};

static void
replace_paths(PlannerInfo *root, RelOptInfo *rel, Index index,
			  RangeTblEntry *rte)
{
	CustomPath *path;

	if (rte->rtekind != RTE_RELATION ||
		strcmp(get_rel_name(rte->relid), "distributed") != 0)
		return;
	path = makeNode(CustomPath);
	path->path = *create_seqscan_path(root, rel, NULL, 0);
	path->path.type = T_CustomPath;
	path->path.pathtype = T_CustomScan;
	path->path.parallel_safe = false;
	path->methods = &path_methods;
	rel->pathlist = list_make1(path);
	rel->partial_pathlist = NIL;
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	join_searches++;
	return standard_join_search(root, levels_needed, initial_rels);
}

static void
add_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				RelOptInfo *output, void *extra)
{
	upper_stages++;
}

static void
define_counter(const char *name, int *counter)
{
	DefineCustomIntVariable(name, "Counts the calls of a hook.", NULL, counter,
							0, 0, INT_MAX, PGC_USERSET, 0, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	if (join_search_hook != NULL || create_upper_paths_hook != NULL)
		elog(ERROR, "the stand-in for Citus must be loaded first");
	define_counter("stand_in.join_searches", &join_searches);
	define_counter("stand_in.upper_stages", &upper_stages);
	set_rel_pathlist_hook = replace_paths;
	join_search_hook = search_joins;
	create_upper_paths_hook = add_upper_paths;
}
