/*-------------------------------------------------------------------------
 *
 * stand_in_storage.c
 *	  A library that keeps rows in a form of its own, for other_extensions.py.
 *
 * As with TimescaleDB's compressed chunks, the tables are ordinary heaps, and only
 * the library's paths find their rows.  A table whose name begins with "negated"
 * must have only integer columns, and its pages and indexes hold their negations.
 *
 * A table named "claimed" keeps core's paths, and only gets the mark that TimescaleDB
 * puts on the tables whose writes it manages.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "nodes/extensible.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

typedef struct NegatedScan
{
	CustomScanState node;
	TableScanDesc heap;
	TupleTableSlot *stored;
} NegatedScan;

static set_rel_pathlist_hook_type previous_pathlist;

static void
begin_scan(CustomScanState *node, EState *estate, int eflags)
{
	NegatedScan *scan = (NegatedScan *) node;
	Relation table = node->ss.ss_currentRelation;

	scan->heap = table_beginscan(table, estate->es_snapshot, 0, NULL);
	scan->stored = table_slot_create(table, &estate->es_tupleTable);
}

static TupleTableSlot *
decode_row(ScanState *node)
{
	NegatedScan *scan = (NegatedScan *) node;
	TupleTableSlot *row = ExecClearTuple(node->ss_ScanTupleSlot);

	if (!table_scan_getnextslot(scan->heap, ForwardScanDirection, scan->stored))
		return row;
	slot_getallattrs(scan->stored);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		row->tts_values[i] =
			Int32GetDatum(-DatumGetInt32(scan->stored->tts_values[i]));
		row->tts_isnull[i] = scan->stored->tts_isnull[i];
	}
	row->tts_tid = scan->stored->tts_tid;
	row->tts_tableOid = scan->stored->tts_tableOid;
	return ExecStoreVirtualTuple(row);
}

static bool
recheck_row(ScanState *node, TupleTableSlot *row)
{
	return true;
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	return ExecScan(&node->ss, decode_row, recheck_row);
}

static void
rescan(CustomScanState *node)
{
	table_rescan(((NegatedScan *) node)->heap, NULL);
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	table_endscan(((NegatedScan *) node)->heap);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Negated",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = next_row,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
};

static Node *
create_state(CustomScan *plan)
{
	NegatedScan *scan = palloc0(sizeof(NegatedScan));

	NodeSetTag(scan, T_CustomScanState);
	scan->node.methods = &exec_methods;
	return (Node *) scan;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "Negated",
	.CreateCustomScanState = create_state,
};

static Plan *
create_scan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
			List *clauses, List *children)
{
	CustomScan *scan = makeNode(CustomScan);

	scan->scan.plan.targetlist = targets;
	scan->scan.plan.qual = extract_actual_clauses(clauses, false);
	scan->scan.scanrelid = rel->relid;
	scan->methods = &scan_methods;
	return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Negated",
	.PlanCustomPath = create_scan,
};

/* For "negated_columnar": TimescaleDB and Citus both give their paths this name. */
static const CustomPathMethods columnar_methods = {
	.CustomName = "ColumnarScan",
	.PlanCustomPath = create_scan,
};

/* Each path keeps its cost and its parameters, so that joins keep their usual shapes. */
static void
replace_paths(PlannerInfo *root, RelOptInfo *rel, Index index,
			  RangeTblEntry *rte)
{
	ListCell *cell;

	if (previous_pathlist != NULL)
		previous_pathlist(root, rel, index, rte);
	if (rte->rtekind == RTE_RELATION &&
		strcmp(get_rel_name(rte->relid), "claimed") == 0)
		rel->fdw_private = palloc0(1);
	if (rte->rtekind != RTE_RELATION || rte->inh || IS_DUMMY_REL(rel) ||
		strncmp(get_rel_name(rte->relid), "negated", strlen("negated")) != 0)
		return;
	foreach(cell, rel->pathlist)
	{
		CustomPath *path = makeNode(CustomPath);

		path->path = *(Path *) lfirst(cell);
		path->path.type = T_CustomPath;
		path->path.pathtype = T_CustomScan;
		path->path.pathkeys = NIL;
		path->methods = &path_methods;
		if (strcmp(get_rel_name(rte->relid), "negated_columnar") == 0)
		{
			path->methods = &columnar_methods;
			path->custom_paths = list_make1(lfirst(cell));
		}
		lfirst(cell) = path;
	}
	rel->partial_pathlist = NIL;
}

void
_PG_init(void)
{
	RegisterCustomScanMethods(&scan_methods);
	previous_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_paths;
}
