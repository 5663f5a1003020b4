/*-------------------------------------------------------------------------
 *
 * node.c
 *	  An eddy's CustomScan callbacks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/inval.h"

#include "eddy/eddy.h"
#include "node/node.h"
#include "node/outcome.h"

static void count_cancelled(void *eddy);

static const AjWatchMethods watch_methods = {
	.describe = aj_describe_progress,
	.count_cancelled = count_cancelled,
};

static bool
run_eddy(AjNode *node)
{
	const bool found = aj_eddy_run(node->eddy);

	/* An eddy that is rescanned keeps its row of progress between its scans. */
	if (!found && !node->eddy->rescanned)
		aj_watch_withdraw(node->eddy->watch);
	return found;
}

/* The sink of a partial eddy makes one row at a time, whose only column is a parcel. */
static TupleTableSlot *
exec_partial(PlanState *state)
{
	AjNode *node = (AjNode *) state;
	TupleTableSlot *slot = ExecClearTuple(state->ps_ResultTupleSlot);

	CHECK_FOR_INTERRUPTS();
	if (!run_eddy(node))
		return slot;
	slot->tts_values[0] = node->output->rows.columns[0].values[0];
	slot->tts_isnull[0] = false;
	return ExecStoreVirtualTuple(slot);
}

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
	AjNode *node = (AjNode *) scan;
	AjPlan *plan = aj_plan_decode((CustomScan *) scan->ss.ps.plan);

	/* If the statement has been excluded in mid-transaction, this run is its last. */
	AcceptInvalidationMessages();
	if (estate->es_epq_active != NULL && plan->has_rechecks)
		aj_plan_for_recheck(plan);
	else if (IsolationIsSerializable())
		aj_plan_for_serializable(plan);
	node->plan = plan;
	node->eddy = aj_eddy_create(scan, plan, eflags);
	node->eddy->watch =
		aj_watch_create(&watch_methods, node->eddy, estate, plan->query_id);
	node->output = &node->eddy->sink->output;
	node->places = node->eddy->sink->places;
	node->refill = run_eddy;
	if (plan->is_partial)
		node->next = exec_partial;
	else
		aj_node_begin_rows(node, node->eddy->batch_size);
	if (plan->nsort_keys > 0)
	{
		aj_order_begin(node);
		node->next = aj_order_next;
	}

	/* This saves the call through ExecCustomScan for each row. */
	scan->ss.ps.ExecProcNode = node->next;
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

/*
 * Does the join depend on any of these parameters?  If not, only HAVING or the target
 * list reads them, and the groups can be kept.
 */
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
	if (!(node->plan->is_grouped && !node->eddy->was_restricted &&
		  !affects_join(scan, changed) && aj_sink_rewind(node->eddy->sink)))
		aj_eddy_rescan(node->eddy, changed);
	node->next_row = node->nrows = 0;
}

/*
 * Adds the run to the cumulative statistics, unless it has been reported to the leader.
 * Even an eddy that has not run here counts in a parallel query, since it may have run in
 * a worker, which counts no execution.
 */
static void
count_run(const AjEddy *eddy)
{
	if (aj_stats_is_collecting(eddy->estate) && !eddy->history.is_reported &&
		(eddy->history.scans > 0 || eddy->history.tasks > 0 ||
		 eddy->estate->es_plannedstmt->parallelModeNeeded))
		aj_stats_collect(eddy->plan->query_id, aj_outcome_counts(eddy));
}

static void
count_cancelled(void *eddy)
{
	aj_eddy_stop_timing(eddy);
	count_run(eddy);
}

static void
end_scan(CustomScanState *scan)
{
	AjNode *node = (AjNode *) scan;
	ListCell *cell;

	if (node->merger)
		aj_order_reset(node);
	aj_node_shut_down(scan);
	count_run(node->eddy);
	aj_eddy_end(node->eddy);
	foreach(cell, scan->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void
restrict_to(PlanState *state, int target, const AjKeyFilter *filter)
{
	const Var *var =
		filter ?
			(Var *) list_nth_node(TargetEntry, state->plan->targetlist, target)
				->expr :
			NULL;

	if (var == NULL || IsA(var, Var))
		aj_eddy_restrict(((AjNode *) state)->eddy,
						 var ? var->varattno - 1 : AJ_NONE, filter);
}

static const AjSupplierMethods exec_methods = {
	.supply = aj_node_supply,
	.restrict_to = restrict_to,
	.exec =
		{
			.CustomName = aj_eddy_name,
			.BeginCustomScan = begin_scan,
			.ExecCustomScan = aj_node_exec,
			.EndCustomScan = end_scan,
			.ReScanCustomScan = rescan,
			.EstimateDSMCustomScan = aj_node_estimate_shared,
			.InitializeDSMCustomScan = aj_node_initialize_shared,
			.ReInitializeDSMCustomScan = aj_node_reinitialize_shared,
			.InitializeWorkerCustomScan = aj_node_attach_shared,
			.ShutdownCustomScan = aj_node_shut_down,
			.ExplainCustomScan = aj_explain,
		},
};

/* Returns a node's eddy, or NULL if the node is of another kind. */
AjEddy *
aj_eddy_of(PlanState *state)
{
	return IsA(state, CustomScanState) &&
				   ((CustomScanState *) state)->methods == &exec_methods.exec ?
			   ((AjNode *) state)->eddy :
			   NULL;
}

static Node *
create_state(CustomScan *plan)
{
	AjNode *node = (AjNode *) newNode(sizeof(AjNode), T_CustomScanState);

	aj_plan_check_build(plan);
	node->scan.methods = &exec_methods.exec;
	return (Node *) node;
}

const CustomScanMethods aj_scan_methods = {
	.CustomName = "Eddy",
	.CreateCustomScanState = create_state,
};
