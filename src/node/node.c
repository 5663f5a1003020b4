/*-------------------------------------------------------------------------
 *
 * node.c
 *	  CustomScan callbacks, and handing the eddy's rows to the parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "eddy/eddy.h"
#include "node/node.h"

static int
output_column(const AjEddy *eddy, int place)
{
	int column = 0;

	while (eddy->output_places[column] != place)
		column++;
	return column;
}

/* A target list of plain columns is written straight into the result slot. */
static void
map_output(AjNode *node)
{
	const AjEddy *eddy = node->eddy;
	List *targets = node->scan.ss.ps.plan->targetlist;
	ListCell *cell;

	foreach(cell, targets)
		node->projects |= !IsA(lfirst_node(TargetEntry, cell)->expr, Var);
	node->slot = node->projects ? node->scan.ss.ss_ScanTupleSlot :
								  node->scan.ss.ps.ps_ResultTupleSlot;
	node->nattributes =
		node->projects ? eddy->output_layout.ncolumns : list_length(targets);
	node->attributes = palloc(sizeof(int) * node->nattributes);
	node->columns = palloc(sizeof(int) * node->nattributes);
	for (int i = 0; i < node->nattributes; i++)
	{
		node->attributes[i] = node->projects ? eddy->output_places[i] : i;
		node->columns[i] =
			node->projects ?
				i :
				output_column(
					eddy, ((Var *) list_nth_node(TargetEntry, targets, i)->expr)
								  ->varattno -
							  1);
	}
}

static inline TupleTableSlot *
return_row(AjNode *node)
{
	TupleTableSlot *slot = node->slot;
	uint32 row = node->next_row++;

	/*
	 * The parent may have had the last row copied into the slot's own memory.
	 */
	if (unlikely(TTS_SHOULDFREE(slot)))
		ExecClearTuple(slot);
	for (int i = 0; i < node->nattributes; i++)
	{
		const AjColumn *column =
			&node->eddy->output.rows.columns[node->columns[i]];

		slot->tts_values[node->attributes[i]] = column->values[row];
		slot->tts_isnull[node->attributes[i]] = aj_column_is_null(column, row);
	}
	if (node->projects)
	{
		ResetExprContext(node->scan.ss.ps.ps_ExprContext);
		return ExecProject(node->scan.ss.ps.ps_ProjInfo);
	}
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) node->nattributes;
	return slot;
}

static pg_noinline TupleTableSlot *
run_eddy(AjNode *node)
{
	bool found = aj_eddy_run(node->eddy);

	node->next_row = 0;
	node->nrows = found ? node->eddy->output.nrows : 0;
	return found ? return_row(node) :
				   ExecClearTuple(node->scan.ss.ps.ps_ResultTupleSlot);
}

static TupleTableSlot *
exec_node(PlanState *state)
{
	AjNode *node = (AjNode *) state;

	CHECK_FOR_INTERRUPTS();
	return likely(node->next_row < node->nrows) ? return_row(node) :
												  run_eddy(node);
}

static TupleTableSlot *
exec_scan(CustomScanState *scan)
{
	return exec_node(&scan->ss.ps);
}

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
	AjNode *node = (AjNode *) scan;
	ListCell *cell;

	/* A child is seldom read twice, since the eddy keeps what it can. */
	foreach(cell, ((CustomScan *) scan->ss.ps.plan)->custom_plans)
		scan->custom_ps = lappend(
			scan->custom_ps,
			ExecInitNode(lfirst(cell), estate,
						 eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK)));
	node->eddy = aj_eddy_create(scan, eflags);
	map_output(node);

	/* Saves the call through ExecCustomScan for each row. */
	scan->ss.ps.ExecProcNode = exec_node;
}

static void
rescan(CustomScanState *scan)
{
	AjNode *node = (AjNode *) scan;
	Bitmapset *changed = scan->ss.ps.chgParam;
	ListCell *cell;

	foreach(cell, scan->custom_ps)
	{
		if (changed != NULL)
			UpdateChangedParamSet(lfirst(cell), changed);
	}
	ResetExprContext(scan->ss.ps.ps_ExprContext);
	aj_eddy_rescan(node->eddy, changed);
	node->next_row = node->nrows = 0;
}

static void
end_scan(CustomScanState *scan)
{
	ListCell *cell;

	aj_eddy_end(((AjNode *) scan)->eddy);
	foreach(cell, scan->custom_ps)
		ExecEndNode(lfirst(cell));
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Eddy",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = aj_explain,
};

static Node *
create_state(CustomScan *plan)
{
	AjNode *node = (AjNode *) newNode(sizeof(AjNode), T_CustomScanState);

	node->scan.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods aj_scan_methods = {
	.CustomName = "Eddy",
	.CreateCustomScanState = create_state,
};
