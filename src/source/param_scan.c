/*-------------------------------------------------------------------------
 *
 * param_scan.c
 *	  Find an input's rows for one tuple, through a parameterised scan.
 *
 * The child plan is a Nested Loop.  Its outer side is the feeder, a node that returns the
 * one row that it was last given.  The Nested Loop passes that row's columns to its inner
 * side as parameters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "flat_explain.h"
#include "source/param_scan.h"

/* The feeder's row waits in its scan slot while "has_row" is set. */
typedef struct AjFeeder
{
	CustomScanState scan;
	bool has_row;
} AjFeeder;

void
aj_param_scan_init(AjParamScan *param_scan, const AjPlanParamScan *plan,
				   AjChild *child, const AjEvaluator *evaluator)
{
	*param_scan =
		(AjParamScan){plan, child, list_length(plan->args),
					  palloc(sizeof(AjColumnRef) * list_length(plan->args))};
	for (int i = 0; i < param_scan->nargs; i++)
	{
		if (!aj_evaluator_find_column(evaluator, list_nth(plan->args, i),
									  &param_scan->args[i]))
			elog(ERROR, "no input supplies argument %d of a lookup", i + 1);
	}
}

/*
 * Makes the child return the rows for one tuple.  The tuple's values are not copied, so
 * they must last until those rows have been read.
 */
void
aj_param_scan_seek(AjParamScan *param_scan, const AjBatch *batch, int tuple)
{
	PlanState *state = param_scan->child->state;
	AjFeeder *feeder = (AjFeeder *) outerPlanState(state);
	TupleTableSlot *slot = feeder->scan.ss.ss_ScanTupleSlot;
	MemoryContext caller;

	ExecClearTuple(slot);
	for (int i = 0; i < param_scan->nargs; i++)
	{
		const AjColumn *column = aj_batch_column(batch, param_scan->args[i]);
		uint32 row = batch->ids[param_scan->args[i].input][tuple];

		slot->tts_values[i] = column->values[row];
		slot->tts_isnull[i] = aj_column_is_null(column, row);
	}
	caller = MemoryContextSwitchTo(state->state->es_query_cxt);
	aj_child_abandon(param_scan->child);
	ExecReScan(state);
	MemoryContextSwitchTo(caller);
	feeder->has_row = true;
}

static TupleTableSlot *
feed(CustomScanState *scan)
{
	AjFeeder *feeder = (AjFeeder *) scan;

	if (!feeder->has_row)
		return NULL;
	feeder->has_row = false;
	return ExecStoreVirtualTuple(scan->ss.ss_ScanTupleSlot);
}

/* The feeder holds nothing of its own, so it has nothing to set up, reset or free. */
static void
begin_feeder(CustomScanState *scan, EState *estate, int eflags)
{
}

static void
leave_feeder(CustomScanState *scan)
{
}

static const CustomExecMethods feeder_exec_methods = {
	.CustomName = "Lookup Keys",
	.BeginCustomScan = begin_feeder,
	.ExecCustomScan = feed,
	.EndCustomScan = leave_feeder,
	.ReScanCustomScan = leave_feeder,
	.ExplainCustomScan = aj_flatten_node_name,
};

static Node *
create_feeder(CustomScan *plan)
{
	AjFeeder *feeder =
		(AjFeeder *) newNode(sizeof(AjFeeder), T_CustomScanState);

	feeder->scan.methods = &feeder_exec_methods;
	return (Node *) feeder;
}

const CustomScanMethods aj_feeder_methods = {
	.CustomName = "Lookup Keys",
	.CreateCustomScanState = create_feeder,
};
