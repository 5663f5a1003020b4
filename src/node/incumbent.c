/*-------------------------------------------------------------------------
 *
 * incumbent.c
 *	  Run stock's plan for a small join, and an eddy only if that takes too long.
 *
 * Starting an eddy costs more than a join of a few rows does, and no estimate can tell such a
 * join from a disaster.  So this node has both plans as children.  Stock's runs first, under
 * a budget of counted work.  If it overruns, the eddy is initialised and does the whole join,
 * and as many of its rows are left out as stock's plan has returned already.
 *
 * In a *race*, the second plan is the arms of an OR, and may well be the slower.  Whenever the
 * work of stock's plan has doubled, the arms start afresh with a share of that.  They take over
 * only if they come to their end.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "flat_explain.h"
#include "node/node.h"
#include "node/returned.h"
#include "source/server/meter.h"

/* Remembering this many bytes counts as one row of work, which bounds the memory. */
#define AJ_BYTES_PER_ROW 64

/* The arms get one part in this many of stock's work, so all of their attempts add a quarter. */
#define AJ_PARTS_PER_ATTEMPT 8

/* The node's state, which lives as long as the query.  Only this file writes it. */
typedef struct AjIncumbent
{
	CustomScanState scan;

	/* All scans share this budget, so a subquery that runs often comes to use the eddy. */
	AjMeter meter;

	/* This is NULL until the eddy is needed.  It is then started as it would have been. */
	PlanState *eddy;
	int eflags;
	Oid user;
	int security;
	uint64 rights;

	/* These are the rows of the present scan that stock's plan has produced. */
	AjReturned returned;

	/* Whether they wait for its end, and so many of them have been handed on since. */
	bool holds_back;
	bool has_ended;
	int handed_on;

	/* The eddy can no longer be started, or this is a recheck of one row. */
	bool keeps_stock;

	/* In a race, stock's plan has been given this much work, and its rows take so many bytes. */
	bool races;
	int64 work_given;
	Size bytes_returned;
	AjMeter arms;
} AjIncumbent;

static CustomScan *
plan_of(const AjIncumbent *node)
{
	return (CustomScan *) node->scan.ss.ps.plan;
}

/* Rights are those of the user who began the query.  An abort restores the present one. */
static void
start_eddy(AjIncumbent *node)
{
	EState *estate = node->scan.ss.ps.state;
	Oid user;
	int security;

	Assert(CurrentMemoryContext == estate->es_query_cxt);
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(node->user, node->security);
	node->eddy = ExecInitNode(lsecond(plan_of(node)->custom_plans), estate,
							  node->eflags);
	SetUserIdAndSecContext(user, security);
	node->scan.custom_ps = lappend(node->scan.custom_ps, node->eddy);
}

static bool
always_stop(AjMeter *meter)
{
	return true;
}

/* Runs the arms for their share of the work.  Either way, they are then back at their start. */
static bool
arms_have_won(AjIncumbent *node)
{
	MemoryContext caller =
		MemoryContextSwitchTo(node->scan.ss.ps.state->es_query_cxt);
	PlanState *arms;
	const TupleTableSlot *row;
	bool has_won;

	if (node->eddy == NULL)
		start_eddy(node);
	for (arms = node->eddy; !IsA(arms, AppendState);)
		arms = outerPlanState(arms);
	node->arms = (AjMeter){.left = node->work_given / AJ_PARTS_PER_ATTEMPT,
						   .may_stop = always_stop};
	aj_meter_attach(&node->arms, arms);
	do
		row = aj_meter_next(&node->arms);
	while (!TupIsNull(row) && --node->arms.left > 0);
	has_won = TupIsNull(row) && !aj_meter_has_stopped(&node->arms);
	node->arms.left = PG_INT64_MAX;
	if (has_won)
		ExecReScan(arms);
	else
	{
		node->scan.custom_ps = list_delete_last(node->scan.custom_ps);
		ExecEndNode(node->eddy);
		start_eddy(node);
		node->meter.left = node->work_given;
		node->work_given *= 2;
	}
	MemoryContextSwitchTo(caller);
	return has_won;
}

static bool
may_stop(AjMeter *meter)
{
	AjIncumbent *node =
		(AjIncumbent *) ((char *) meter - offsetof(AjIncumbent, meter));

	node->keeps_stock |=
		(node->eddy == NULL || node->races) &&
		!aj_can_start_late(lsecond(plan_of(node)->custom_plans),
						   node->scan.ss.ps.state, node->rights);
	return !node->keeps_stock && (!node->races || arms_have_won(node));
}

static TupleTableSlot *
next_from_stock(AjIncumbent *node)
{
	TupleTableSlot *row = aj_meter_next(&node->meter);

	if (!TupIsNull(row) && (node->holds_back || !node->keeps_stock))
	{
		const Size bytes = aj_returned_add(&node->returned, row);

		node->meter.left -= (int64) bytes / AJ_BYTES_PER_ROW;

		/* A race has no last round, but a plan that returns so much has little to fear. */
		node->bytes_returned += bytes;
		node->keeps_stock |=
			node->races && node->bytes_returned > (Size) work_mem * 1024;
	}
	return row;
}

/* This is for rows that the eddy might return with other bytes, such as sums of floats. */
static TupleTableSlot *
next_held_back(AjIncumbent *node)
{
	TupleTableSlot *slot = node->scan.ss.ss_ScanTupleSlot;

	while (!node->has_ended)
	{
		const TupleTableSlot *row = next_from_stock(node);

		node->has_ended = TupIsNull(row);
	}
	if (aj_meter_has_stopped(&node->meter))
		aj_returned_clear(&node->returned);
	if (node->handed_on == list_length(node->returned.rows))
		return NULL;
	ExecForceStoreMinimalTuple(list_nth(node->returned.rows, node->handed_on++),
							   slot, false);
	return slot;
}

/* A sort may have added columns, and returns another kind of slot than the node's own. */
static TupleTableSlot *
as_virtual(AjIncumbent *node, TupleTableSlot *row)
{
	TupleTableSlot *slot = ExecClearTuple(node->scan.ss.ss_ScanTupleSlot);
	const int ncolumns = slot->tts_tupleDescriptor->natts;

	slot_getsomeattrs(row, ncolumns);
	memcpy(slot->tts_values, row->tts_values, sizeof(Datum) * ncolumns);
	memcpy(slot->tts_isnull, row->tts_isnull, sizeof(bool) * ncolumns);
	return ExecStoreVirtualTuple(slot);
}

static TupleTableSlot *
next_from_eddy(AjIncumbent *node)
{
	ExprContext *context = node->scan.ss.ps.ps_ExprContext;

	if (unlikely(node->eddy == NULL))
		start_eddy(node);
	for (;;)
	{
		TupleTableSlot *row = ExecProcNode(node->eddy);

		if (node->races && !TupIsNull(row))
			row = as_virtual(node, row);

		if (node->returned.left == 0 || TupIsNull(row) ||
			!aj_returned_strike_off(&node->returned, row,
									context->ecxt_per_tuple_memory))
			return row;
		ResetExprContext(context);
	}
}

/* Joins and eddies return virtual tuples, so their slots can stand for the node's own. */
static TupleTableSlot *
exec_incumbent(CustomScanState *scan)
{
	AjIncumbent *node = (AjIncumbent *) scan;
	PlanState *state = &scan->ss.ps;
	TupleTableSlot *row = NULL;

	ResetExprContext(state->ps_ExprContext);
	if (!aj_meter_has_stopped(&node->meter))
		row = node->holds_back ? next_held_back(node) : next_from_stock(node);
	if (aj_meter_has_stopped(&node->meter))
		row = next_from_eddy(node);
	if (TupIsNull(row))
		return NULL;
	Assert(TTS_IS_VIRTUAL(row));
	if (state->ps_ProjInfo == NULL)
		return row;
	state->ps_ExprContext->ecxt_scantuple = row;
	return ExecProject(state->ps_ProjInfo);
}

static void
begin_incumbent(CustomScanState *scan, EState *estate, int eflags)
{
	AjIncumbent *node = (AjIncumbent *) scan;
	const CustomScan *plan = plan_of(node);

	node->eflags = eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
	GetUserIdAndSecContext(&node->user, &node->security);
	node->rights = aj_version_of_rights();
	node->holds_back =
		boolVal(list_nth(plan->custom_private, AJ_INCUMBENT_HOLDS_BACK));
	node->returned.ignored =
		list_nth(plan->custom_private, AJ_INCUMBENT_ARBITRARY);
	node->keeps_stock =
		estate->es_epq_active != NULL &&
		boolVal(list_nth(plan->custom_private, AJ_INCUMBENT_HAS_RECHECKS));
	node->races = boolVal(list_nth(plan->custom_private, AJ_INCUMBENT_RACES));
	node->meter.left = node->work_given =
		intVal(list_nth(plan->custom_private, AJ_INCUMBENT_BUDGET));
	node->meter.may_stop = may_stop;
	scan->custom_ps = list_make1(
		ExecInitNode(linitial(plan->custom_plans), estate, node->eflags));
	aj_meter_attach(&node->meter, linitial(scan->custom_ps));

	/* EXPLAIN shows the eddy, and a parallel query needs the same nodes in each process. */
	if ((eflags & EXEC_FLAG_EXPLAIN_ONLY) || estate->es_instrument)
		start_eddy(node);
}

static void
rescan_incumbent(CustomScanState *scan)
{
	AjIncumbent *node = (AjIncumbent *) scan;
	PlanState *child =
		aj_meter_has_stopped(&node->meter) ? node->eddy : node->meter.top;

	ExecClearTuple(scan->ss.ss_ScanTupleSlot);
	aj_returned_clear(&node->returned);
	node->has_ended = false;
	node->handed_on = 0;
	node->bytes_returned = 0;
	if (scan->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(child, scan->ss.ps.chgParam);
	if (child->chgParam == NULL)
		ExecReScan(child);
}

static void
end_incumbent(CustomScanState *scan)
{
	ListCell *cell;

	aj_returned_clear(&((AjIncumbent *) scan)->returned);
	foreach(cell, scan->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void
explain_incumbent(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	const AjIncumbent *node = (AjIncumbent *) scan;

	aj_flatten_node_name(scan, ancestors, es);
	if (es->costs)
		ExplainPropertyInteger("Stock Budget", "rows",
							   intVal(list_nth(plan_of(node)->custom_private,
											   AJ_INCUMBENT_BUDGET)),
							   es);

	/* The eddy's count of loops includes those in workers. */
	if (es->analyze && scan->ss.ps.instrument->nloops > 0)
		ExplainPropertyText("Stock Plan",
							aj_meter_has_stopped(&node->meter) ||
									node->eddy->instrument->nloops > 0 ?
								"overran its budget" :
								"finished first",
							es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Stock First",
	.BeginCustomScan = begin_incumbent,
	.ExecCustomScan = exec_incumbent,
	.EndCustomScan = end_incumbent,
	.ReScanCustomScan = rescan_incumbent,
	.ExplainCustomScan = explain_incumbent,
};

static Node *
create_state(CustomScan *plan)
{
	AjIncumbent *node =
		(AjIncumbent *) newNode(sizeof(AjIncumbent), T_CustomScanState);

	node->scan.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods aj_incumbent_methods = {
	.CustomName = "Stock First",
	.CreateCustomScanState = create_state,
};
