/*-------------------------------------------------------------------------
 *
 * node.c
 *	  CustomScan callbacks, and handing the eddy's rows to the parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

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

	node->projects =
		node->plan->nsort_keys > 0 || node->scan.ss.ps.qual != NULL;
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

static inline void
load_row(AjNode *node, uint32 row)
{
	TupleTableSlot *slot = node->slot;

	for (int i = 0; i < node->nattributes; i++)
	{
		const AjColumn *column =
			&node->eddy->output.rows.columns[node->columns[i]];

		slot->tts_values[node->attributes[i]] = column->values[row];
		slot->tts_isnull[node->attributes[i]] = aj_column_is_null(column, row);
	}
}

/* Puts one of the eddy's rows into the scan slot of a node that projects. */
void
aj_node_load_row(AjNode *node, uint32 row)
{
	load_row(node, row);
}

/* The result for the row in the scan slot. */
TupleTableSlot *
aj_node_project(AjNode *node)
{
	PlanState *state = &node->scan.ss.ps;

	ResetExprContext(state->ps_ExprContext);
	return ExecProject(state->ps_ProjInfo);
}

static inline TupleTableSlot *
return_row(AjNode *node)
{
	TupleTableSlot *slot = node->slot;

	/*
	 * The parent may have had the last row copied into the slot's own memory.
	 */
	if (unlikely(TTS_SHOULDFREE(slot)))
		ExecClearTuple(slot);
	load_row(node, node->next_row++);
	if (node->projects)
		return aj_node_project(node);
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = (AttrNumber) node->nattributes;
	return slot;
}

/* Gets the eddy's next rows; false at its end. */
bool
aj_node_refill(AjNode *node)
{
	bool found = aj_eddy_run(node->eddy);

	node->next_row = 0;
	node->nrows = found ? node->eddy->output.nrows : 0;
	return found;
}

static pg_noinline TupleTableSlot *
run_eddy(AjNode *node)
{
	return aj_node_refill(node) ?
			   return_row(node) :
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

/* Returns the groups that pass HAVING. */
static TupleTableSlot *
exec_having(PlanState *state)
{
	AjNode *node = (AjNode *) state;

	while (node->next_row < node->nrows || aj_node_refill(node))
	{
		CHECK_FOR_INTERRUPTS();
		load_row(node, node->next_row++);
		if (ExecQualAndReset(state->qual, state->ps_ExprContext))
			return aj_node_project(node);
		InstrCountFiltered1(state, 1);
	}
	return ExecClearTuple(state->ps_ResultTupleSlot);
}

static ExecProcNodeMtd
exec_function(const AjNode *node)
{
	return node->merger			 ? aj_order_next :
		   node->scan.ss.ps.qual ? exec_having :
								   exec_node;
}

static TupleTableSlot *
exec_scan(CustomScanState *scan)
{
	return exec_function((AjNode *) scan)(&scan->ss.ps);
}

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
	AjNode *node = (AjNode *) scan;
	AjPlan *plan = aj_plan_decode((CustomScan *) scan->ss.ps.plan);

	if (estate->es_epq_active != NULL && plan->has_rechecks)
		aj_plan_for_recheck(plan);
	node->plan = plan;
	node->eddy = aj_eddy_create(scan, plan, eflags);
	map_output(node);

	/* Core makes none if the scan list is all that is returned. */
	if (node->projects && scan->ss.ps.ps_ProjInfo == NULL)
		ExecAssignProjectionInfo(&scan->ss.ps, node->slot->tts_tupleDescriptor);
	if (plan->nsort_keys > 0)
		aj_order_begin(node);

	/* Saves the call through ExecCustomScan for each row. */
	scan->ss.ps.ExecProcNode = exec_function(node);
}

static bool
reads_parameter(Node *expr, Bitmapset *params)
{
	if (expr == NULL)
		return false;
	if (IsA(expr, Param))
		return ((Param *) expr)->paramkind == PARAM_EXEC &&
			   bms_is_member(((Param *) expr)->paramid, params);
	return IsA(expr, SubPlan) ||
		   expression_tree_walker(expr, reads_parameter, params);
}

/* Otherwise only HAVING or the target list reads them, and groups can be kept. */
static bool
affects_join(const CustomScanState *scan, Bitmapset *params)
{
	const CustomScan *plan = (const CustomScan *) scan->ss.ps.plan;
	ListCell *cell;

	foreach(cell, plan->custom_plans)
	{
		if (bms_overlap(((Plan *) lfirst(cell))->extParam, params))
			return true;
	}
	return params != NULL &&
		   reads_parameter((Node *) plan->custom_exprs, params);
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
	if (node->merger)
		aj_order_reset(node);
	if (!(node->plan->is_grouped && !affects_join(scan, changed) &&
		  aj_aggregator_rewind(node->eddy->aggregator)))
		aj_eddy_rescan(node->eddy, changed);
	node->next_row = node->nrows = 0;
}

static void
end_scan(CustomScanState *scan)
{
	AjNode *node = (AjNode *) scan;
	ListCell *cell;

	if (node->merger)
		aj_order_reset(node);
	aj_eddy_end(node->eddy);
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
