/*-------------------------------------------------------------------------
 *
 * meter.c
 *	  Count the work of stock's nodes, and stop them when it is too much.
 *
 * A node may drop any number of rows between two that it returns, but only by testing each
 * against a qual.  So the quals get a shell that counts.  To stop, a shell jumps out of the
 * whole subtree: a false end of data would make an outer join or an aggregate return wrong
 * rows.  A node holds no lock on a page while it tests a row, and ending it frees the rest.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/syncscan.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"

#include "compat.h"
#include "source/server/meter.h"

/* This takes the place of one of a node's expressions, which may be an absent qual. */
typedef struct AjShell
{
	ExprState state;
	ExprState *inner;
	AjMeter *meter;
	PlanState *node;
	int work;
} AjShell;

static Datum
count(ExprState *state, ExprContext *context, bool *is_null)
{
	const AjShell *shell = (AjShell *) state;

	shell->meter->left -= shell->work;
	if (shell->inner != NULL)
		return ExecEvalExpr(shell->inner, context, is_null);
	*is_null = false;
	return BoolGetDatum(true);
}

static Datum
count_or_stop(ExprState *state, ExprContext *context, bool *is_null)
{
	const AjShell *shell = (AjShell *) state;
	AjMeter *meter = shell->meter;

	if (unlikely(meter->left <= 0))
	{
		meter->left = PG_INT64_MAX;
		meter->refunds = 0;
		if (meter->may_stop(meter))
		{
			meter->interrupted = shell->node;
			siglongjmp(meter->exit, 1);
		}
	}
	return count(state, context, is_null);
}

/* This is the qual of the topmost join, so a row that passes it is one of its results. */
static Datum
count_result(ExprState *state, ExprContext *context, bool *is_null)
{
	AjMeter *meter = ((AjShell *) state)->meter;
	const Datum passes = count(state, context, is_null);

	if (DatumGetBool(passes) && meter->refunds > 0)
	{
		meter->refunds--;
		meter->left += AJ_METER_REFUND;
	}
	return passes;
}

static void
add_shell(AjMeter *meter, PlanState *node, ExprState **expr,
		  ExprStateEvalFunc function, int work)
{
	AjShell *shell = palloc(sizeof(AjShell));

	*shell = (AjShell){
		{.type = T_ExprState, .flags = EEO_FLAG_IS_QUAL, .evalfunc = function},
		*expr,
		meter,
		node,
		work};
	*expr = &shell->state;
}

/* An index scan computes its keys once for each descent, even if that finds no row. */
static void
count_descents(AjMeter *meter, PlanState *node, Relation index,
			   IndexRuntimeKeyInfo *keys, int nkeys)
{
	/* Plain EXPLAIN opens no index. */
	if (nkeys > 0 && index != NULL)
		add_shell(meter, node, &keys[0].key_expr, count,
				  aj_meter_descent(index->rd_rel->relam) +
					  (IsA(node, BitmapIndexScanState) ? AJ_METER_BITMAP : 0));
}

static bool
add_shells(PlanState *node, AjMeter *meter)
{
	Assert(node->subPlan == NIL);
	switch (nodeTag(node))
	{
		case T_HashJoinState:
			add_shell(meter, node, aj_outer_hash_key((HashJoinState *) node),
					  count_or_stop, 1);
			add_shell(meter, node, &((JoinState *) node)->joinqual,
					  count_or_stop, 1);
			break;
		case T_NestLoopState:
		case T_MergeJoinState:
			add_shell(meter, node, &((JoinState *) node)->joinqual,
					  count_or_stop, 1);
			break;
		case T_SeqScanState:
			/* Without a qual it never looks for one, since version 18.  Its join counts its rows. */
			if (node->qual != NULL)
				add_shell(meter, node, &node->qual, count_or_stop, 1);
			break;
		case T_IndexScanState:
			count_descents(meter, node,
						   ((IndexScanState *) node)->iss_RelationDesc,
						   ((IndexScanState *) node)->iss_RuntimeKeys,
						   ((IndexScanState *) node)->iss_NumRuntimeKeys);
			add_shell(meter, node, &node->qual, count_or_stop,
					  AJ_METER_INDEX_ROW);
			break;
		case T_IndexOnlyScanState:
			count_descents(meter, node,
						   ((IndexOnlyScanState *) node)->ioss_RelationDesc,
						   ((IndexOnlyScanState *) node)->ioss_RuntimeKeys,
						   ((IndexOnlyScanState *) node)->ioss_NumRuntimeKeys);
			add_shell(meter, node, &node->qual, count_or_stop, 1);
			break;
		case T_BitmapIndexScanState:
			count_descents(
				meter, node, ((BitmapIndexScanState *) node)->biss_RelationDesc,
				((BitmapIndexScanState *) node)->biss_RuntimeKeys,
				((BitmapIndexScanState *) node)->biss_NumRuntimeKeys);
			break;
		case T_BitmapHeapScanState:
			add_shell(meter, node, &node->qual, count_or_stop,
					  AJ_METER_INDEX_ROW);
			break;
		case T_CteScanState:
		case T_FunctionScanState:
		case T_ValuesScanState:
			add_shell(meter, node, &node->qual, count_or_stop, 1);
			break;
		default:
			break;
	}
	return planstate_tree_walker(node, add_shells, meter);
}

/* The subtree must have only core's nodes and no subplans, and must not have run. */
void
aj_meter_attach(AjMeter *meter, PlanState *top)
{
	PlanState *join = top;

	meter->top = top;
	meter->refunds = AJ_METER_MOST_REFUNDED * meter->left / AJ_METER_REFUND;
	add_shells(top, meter);
	while (join != NULL && !IsA(join, NestLoopState) &&
		   !IsA(join, HashJoinState) && !IsA(join, MergeJoinState))
		join = outerPlanState(join);
	if (join != NULL)
		add_shell(meter, join, &join->qual, count_result, 0);
}

/* Tells the instruments of the nodes that were jumped out of that their call is over. */
static bool
stop_instruments(PlanState *node, AjMeter *meter)
{
	if (node != meter->interrupted &&
		!planstate_tree_walker(node, stop_instruments, meter))
		return false;
	InstrStopNode(node->instrument, 0);
	return true;
}

/*
 * Leaves the subtree's sequential scans as they would be after their last row.  They then
 * pin no pages, and later scans of a large table start where this one did.
 */
static bool
end_sequential_scans(PlanState *node, void *context)
{
	ScanState *state = (ScanState *) node;
	TableScanDesc scan =
		IsA(node, SeqScanState) ? state->ss_currentScanDesc : NULL;

	if (scan == NULL)
		return planstate_tree_walker(node, end_sequential_scans, context);
	if (scan->rs_rd->rd_tableam == GetHeapamTableAmRoutine() &&
		(scan->rs_flags & SO_ALLOW_SYNC))
		ss_report_location(scan->rs_rd, ((HeapScanDesc) scan)->rs_startblock);
	ExecClearTuple(state->ss_ScanTupleSlot);
	table_endscan(scan);
	state->ss_currentScanDesc = NULL;
	return false;
}

/* Returns the subtree's next row.  There is none at its end, or if it is stopped. */
TupleTableSlot *
aj_meter_next(AjMeter *meter)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(!aj_meter_has_stopped(meter));
	if (sigsetjmp(meter->exit, 0) == 0)
		return ExecProcNode(meter->top);
	MemoryContextSwitchTo(caller);
	end_sequential_scans(meter->top, NULL);
	if (meter->top->instrument != NULL)
		stop_instruments(meter->top, meter);
	return NULL;
}
