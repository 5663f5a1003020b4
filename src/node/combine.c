/*-------------------------------------------------------------------------
 *
 * combine.c
 *	  The node that combines the groups of partial eddies, and finishes them.
 *
 * Its child is a Gather, an Append or both, and returns parcels of groups.  With a Gather
 * over a single eddy, that eddy gets a head start, so that a short join launches no worker.
 * The leader's groups then stay where they are, and the workers' are added to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"

#include "eddy/eddy.h"
#include "node/node.h"
#include "stats/stats.h"

#define AJ_COMBINER_BATCH_SIZE 1024

/*
 * The executor's state for a node that combines groups.  It lives as long as the query,
 * and only this file writes the fields after "node".
 */
typedef struct AjCombiner
{
	AjNode node;
	PlanState *child;

	/* This is the leader's eddy if the child is a Gather over just that, or else NULL. */
	AjEddy *eddy;

	AjBudget budget;

	/* This is that eddy's aggregator if there is such an eddy, or else the node's own. */
	AjAggregator *aggregator;

	/* The finished groups are handed on from this store. */
	AjLayout layout;
	AjStore output;

	/* All of this scan's groups have been collected. */
	bool has_groups;
} AjCombiner;

/*
 * Lets the leader's eddy run before there are workers.  Returns true if it has done the
 * whole join.
 */
static bool
give_head_start(AjCombiner *combiner)
{
	PlanState *gather = combiner->child;
	PlanState *scan = outerPlanState(gather);
	bool is_done;

	if (gather->chgParam != NULL)
		ExecReScan(gather);
	if (scan->chgParam != NULL)
		ExecReScan(scan);
	if (!gather->state->es_use_parallel_mode ||
		!parallel_leader_participation || parallel_setup_cost == 0)
		return false;
	if (scan->instrument)
		InstrStartNode(scan->instrument);
	is_done = aj_eddy_run_alone(combiner->eddy,
								parallel_setup_cost * AJ_COST_PLANNER_UNIT);
	if (scan->instrument)
		InstrStopNode(scan->instrument, 0);
	return is_done;
}

static void
collect_groups(AjCombiner *combiner)
{
	AjAggregator *aggregator = combiner->aggregator;

	if (combiner->eddy != NULL && give_head_start(combiner))
		return;
	for (;;)
	{
		TupleTableSlot *slot = ExecProcNode(combiner->child);
		MemoryContext caller;
		bool is_null;

		if (TupIsNull(slot))
			return;
		caller = MemoryContextSwitchTo(aggregator->tables.budget->context);
		aj_aggregator_absorb(aggregator, (const bytea *) DatumGetPointer(
											 slot_getattr(slot, 1, &is_null)));
		MemoryContextSwitchTo(caller);
	}
}

static bool
next_groups(AjNode *node)
{
	AjCombiner *combiner = (AjCombiner *) node;
	MemoryContext caller;
	bool found;

	if (!combiner->has_groups)
		collect_groups(combiner);
	caller =
		MemoryContextSwitchTo(combiner->aggregator->tables.budget->context);
	if (!combiner->has_groups)
		aj_aggregator_finish(combiner->aggregator);
	combiner->has_groups = true;
	aj_store_clear(&combiner->output);
	found = aj_aggregator_next(combiner->aggregator, &combiner->output);
	MemoryContextSwitchTo(caller);
	return found;
}

static void
create_aggregator(AjCombiner *combiner)
{
	AjNode *node = &combiner->node;
	const Plan *scan = node->scan.ss.ps.plan;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy combined groups", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	AjEvaluator *evaluator = aj_evaluator_create(&node->scan.ss, node->plan);

	combiner->budget = (AjBudget){.context = context,
								  .limit = (double) get_hash_memory_limit()};
	node->places = aj_evaluator_layout(
		evaluator,
		aj_expr_places((Node *) list_make2(scan->targetlist, scan->qual)),
		&combiner->layout);
	aj_store_init(&combiner->output, &combiner->layout, context);
	combiner->aggregator =
		aj_aggregator_create(node->plan, evaluator, &combiner->budget,
							 combiner->eddy ? 1 : AJ_COMBINER_BATCH_SIZE,
							 node->places, combiner->layout.ncolumns);
	MemoryContextSwitchTo(caller);

	/* Both aggregators have the same columns, so the eddy's can fill this node's output. */
	if (combiner->eddy != NULL)
		combiner->aggregator = aj_group_sink_keep(
			combiner->eddy->sink, combiner->aggregator->outputs);
}

static void
begin_scan(CustomScanState *scan, EState *estate, int eflags)
{
	AjCombiner *combiner = (AjCombiner *) scan;
	const CustomScan *plan = (const CustomScan *) scan->ss.ps.plan;

	combiner->child = ExecInitNode(
		linitial(plan->custom_plans), estate,
		eflags & ~(EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK | EXEC_FLAG_REWIND));
	scan->custom_ps = list_make1(combiner->child);
	if (IsA(combiner->child, GatherState))
		combiner->eddy = aj_eddy_of(outerPlanState(combiner->child));
	combiner->node.plan = aj_plan_decode(plan);
	combiner->node.output = &combiner->output;
	combiner->node.refill = next_groups;
	create_aggregator(combiner);
	aj_node_begin_rows(&combiner->node,
					   combiner->aggregator->tables.batch_size);
}

/* Resets only the node's own aggregator, since an eddy forgets its groups at its rescan. */
static void
rescan(CustomScanState *scan)
{
	AjCombiner *combiner = (AjCombiner *) scan;

	if (scan->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(combiner->child, scan->ss.ps.chgParam);
	if (combiner->child->chgParam == NULL)
		ExecReScan(combiner->child);
	if (combiner->eddy == NULL)
		aj_aggregator_reset(combiner->aggregator);
	combiner->has_groups = false;
	combiner->node.next_row = combiner->node.nrows = 0;
}

static void
end_scan(CustomScanState *scan)
{
	AjCombiner *combiner = (AjCombiner *) scan;

	if (combiner->budget.disk_written > 0 &&
		aj_stats_is_collecting(scan->ss.ps.state))
		aj_stats_collect(
			combiner->node.plan->query_id,
			(AjStatsCounts){.bytes_spilled =
								(int64) combiner->budget.disk_written});
	aj_aggregator_reset(combiner->aggregator);
	ExecEndNode(combiner->child);
}

static void
explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	const AjCombiner *combiner = (AjCombiner *) scan;

	aj_explain_combiner(scan, combiner->eddy ? NULL : combiner->aggregator,
						ancestors, es);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Combine Groups",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = aj_node_exec,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = explain,
};

static Node *
create_state(CustomScan *plan)
{
	AjNode *node = (AjNode *) newNode(sizeof(AjCombiner), T_CustomScanState);

	aj_plan_check_build(plan);
	node->scan.methods = &exec_methods;
	return (Node *) node;
}

const CustomScanMethods aj_combiner_methods = {
	.CustomName = "Combine Groups",
	.CreateCustomScanState = create_state,
};
