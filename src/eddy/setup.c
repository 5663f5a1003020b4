/*-------------------------------------------------------------------------
 *
 * setup.c
 *	  Create and end an eddy.
 *
 * Creating one does all that core does when the executor starts: it compiles every
 * expression, which checks the user's rights, and opens every table, index and child
 * plan.  A cursor may be fetched by another user, or after DDL.  It evaluates nothing.
 * Filter sets, routes and the state of scans are made on first use.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"

#include "eddy/core/remaining.h"
#include "eddy/eddy.h"
#include "eddy/flow/flow.h"
#include "eddy/input/input.h"
#include "eddy/parallel/parallel.h"

/*
 * Batches may take about this share of the budget, at these bytes for each row of a
 * tuple.
 */
#define AJ_BATCH_SHARE 0.25
#define AJ_BATCH_ROW_BYTES 128

/* Smaller batches would spend too much time on routing, so a small budget is exceeded. */
#define AJ_LEAST_BATCH_SIZE 64

/* Returns the places in the scan list that the node reads from the sink's output. */
static Bitmapset *
output_places(const AjPlan *plan, const Plan *scan)
{
	List *exprs =
		plan->is_partial ? NIL : list_make2(scan->targetlist, scan->qual);

	for (int i = 0; i < plan->nsort_keys; i++)
		exprs = lappend(exprs, plan->sort_keys[i].expr);
	return aj_expr_places((Node *) exprs);
}

/* Returns the places that are read after a row has been stored, given those of the output. */
static Bitmapset *
needed_places(const AjPlan *plan, const Bitmapset *output)
{
	List *exprs = list_copy(plan->group_columns);

	for (int c = 0; c < plan->nconditions; c++)
		exprs = lappend(exprs, plan->conditions[c].expr);
	aj_set_foreach(key, plan->spanning_keys)
		exprs = lappend(exprs, aj_plan_member(plan, key, AJ_NONE)->expr);
	for (int i = 0; i < plan->ninputs; i++)
	{
		exprs = list_concat(exprs, plan->inputs[i].match_conditions);
		for (int l = 0; l < plan->inputs[i].nparam_scans; l++)
			exprs = list_concat(exprs, plan->inputs[i].param_scans[l].args);
	}
	for (int k = 0; k < plan->ngroup_keys; k++)
		exprs = lappend(exprs, plan->group_keys[k].expr);
	for (int a = 0; a < plan->naggregates; a++)
		exprs = lappend(list_concat(exprs, plan->aggregates[a].args),
						plan->aggregates[a].filter);
	for (int k = 0; k < plan->nrank_keys; k++)
		exprs = lappend(exprs, plan->rank_keys[k].expr);
	return bms_add_members(aj_expr_places((Node *) exprs), output);
}

static bool
find_params(Node *node, AjInput *input)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		input->params =
			bms_add_member(input->params, ((Param *) node)->paramid);
	input->has_subplans |= IsA(node, SubPlan);
	return expression_tree_walker(node, find_params, input);
}

static void
compile_input(AjEddy *eddy, AjInput *input)
{
	const AjPlanInput *plan = input->plan;

	input->filters = palloc(sizeof(AjSelection *) * list_length(plan->filters));
	for (int i = 0; i < list_length(plan->filters); i++)
		input->filters[i] = aj_selection_for_filter(eddy->evaluator, eddy->plan,
													input->number, i);
	if (plan->awaited_filter != AJ_NONE)
		input->awaited_filter = input->filters[plan->awaited_filter];

	/* A lookup's fixed values are parts of the filters, so they add no parameters. */
	input->lookup_values = palloc(sizeof(AjExpr **) * plan->nlookups);
	for (int i = 0; i < plan->nlookups; i++)
	{
		const AjPlanLookup *lookup = &plan->lookups[i];

		input->lookup_values[i] = palloc(sizeof(AjExpr *) * lookup->nquals);
		for (int q = 0; q < lookup->nquals; q++)
			input->lookup_values[i][q] =
				lookup->quals[q].value ?
					aj_expr_compile(eddy->evaluator, lookup->quals[q].value) :
					NULL;
	}

	for (int i = 0; i < plan->nindexables; i++)
	{
		for (int t = 0; t < plan->indexables[i].nterms; t++)
		{
			aj_source_foresee(eddy->evaluator,
							  plan->indexables[i].terms[t].own);
			aj_source_foresee(eddy->evaluator,
							  plan->indexables[i].terms[t].other);
		}
	}
	if (!aj_role_is_plain(plan->role))
		input->matcher =
			aj_matcher_create(eddy->plan, input->number, eddy->evaluator,
							  eddy->batch_size, eddy->rows);
	for (int c = 0; c < list_length(plan->match_conditions); c++)
		input->model->match_cost +=
			aj_selection_cost(input->matcher->conditions[c]);
	find_params((Node *) plan->filters, input);

	/* The rows' marks are the verdicts of guarded filters. */
	for (int c = 0; c < eddy->plan->nconditions; c++)
	{
		if (eddy->plan->conditions[c].input == input->number)
			find_params((Node *) eddy->plan->conditions[c].expr, input);
	}
	for (int c = 0; c < list_length(plan->match_conditions); c++)
	{
		if (list_nth_int(plan->match_marks, c) != AJ_NONE)
			find_params(list_nth(plan->match_conditions, c), input);
	}
	aj_set_foreach(key, plan->keys)
		find_params(
			(Node *) aj_plan_member(eddy->plan, key, input->number)->expr,
			input);
}

/* Opens the indexes now, which keeps DDL, and a standby's replay, from taking them away. */
static void
open_indexes(AjEddy *eddy, AjInput *input)
{
	input->indexes = palloc(sizeof(Relation) * input->plan->nlookups);
	for (int i = 0; i < input->plan->nlookups; i++)
		input->indexes[i] =
			index_open(input->plan->lookups[i].index,
					   exec_rt_fetch(input->schema->range_index, eddy->estate)
						   ->rellockmode);
}

static void
init_input(AjEddy *eddy, AjInput *input, AjSchema *schema,
		   CustomScanState *node, int eflags)
{
	input->number = schema->input;
	input->plan = schema->plan;
	input->schema = schema;
	input->model = &eddy->policy.model.inputs[input->number];
	input->stem = aj_stem_create(schema);
	input->turn_size = 1;
	input->shaped_by = aj_set_of(input->number);
	input->param_scans =
		palloc(sizeof(AjParamScan) * input->plan->nparam_scans);
	for (int i = 0; i < input->plan->nparam_scans; i++)
		aj_param_scan_init(
			&input->param_scans[i], &input->plan->param_scans[i],
			aj_child_create(node, input->plan->param_scans[i].child, eflags),
			eddy->evaluator);
	if (input->plan->child != AJ_NONE)
	{
		input->child = aj_child_create(node, input->plan->child, eflags);
		input->model->startup_cost =
			Min(input->child->state->plan->startup_cost * AJ_COST_PLANNER_UNIT,
				input->plan->child_cost);

		/* A subquery that has driven serves no more lookups, so its first row commits to much. */
		if (aj_input_has_twin(input->plan))
			input->model->startup_cost =
				Max(input->model->startup_cost, input->plan->child_cost / 2);
	}
	input->scan = aj_scan_create(schema, input->child, &node->ss.ps, eflags);
	if (aj_scan_has_pages(input->scan))
		input->model->pages = input->scan->pages;
	aj_remaining_create(eddy, input);
	if (!(eflags & EXEC_FLAG_EXPLAIN_ONLY))
		open_indexes(eddy, input);
	if (eddy->history.routes && list_length(input->plan->filters) > 1)
		input->filter_orders = aj_trail_create();
	if (aj_role_is_distinct(input->plan->role))
		aj_distinct_init(eddy, input);
	if (aj_role_has_last_pass(input->plan->role))
		aj_last_pass_init(eddy, input);
	compile_input(eddy, input);
}

static void
init_inputs(AjEddy *eddy, CustomScanState *node, const Bitmapset *needed,
			int eflags)
{
	const AjPlan *plan = eddy->plan;
	const AjSet streams = eddy->status->facts.streams;
	AjSchema **schemas = palloc(sizeof(AjSchema *) * plan->ninputs);

	eddy->inputs = palloc0(sizeof(AjInput) * plan->ninputs);
	for (int i = 0; i < plan->ninputs; i++)
	{
		schemas[i] = aj_schema_create(plan, i, eddy->evaluator, needed,
									  eddy->batch_size, eflags);
		if (aj_set_has(streams, i) && aj_set_count(streams) > 1)
			aj_schema_add_newness(schemas[i]);
		init_input(eddy, &eddy->inputs[i], schemas[i], node, eflags);
	}
	aj_prober_init(&eddy->prober, plan, schemas, eddy->evaluator);
}

static void
compile_clauses(AjEddy *eddy)
{
	const AjPlan *plan = eddy->plan;
	ListCell *cell;

	eddy->conditions = palloc(sizeof(AjSelection *) * plan->nconditions);
	for (int c = 0; c < plan->nconditions; c++)
	{
		eddy->conditions[c] =
			aj_selection_for_condition(eddy->evaluator, plan, c);
		eddy->policy.model.conditions[c] =
			aj_rate_guess(plan->conditions[c].selectivity,
						  aj_selection_cost(eddy->conditions[c]));
	}
	foreach(cell, plan->gates)
		eddy->gates = lappend(eddy->gates,
							  aj_expr_compile(eddy->evaluator, lfirst(cell)));

	/* These are never run, but the user must be allowed to run them. */
	(void) ExecInitExprList(plan->equalities, &eddy->evaluator->node->ps);
	for (int i = 0; i < plan->ninputs; i++)
		(void) ExecInitExprList(plan->inputs[i].match_equalities,
								&eddy->evaluator->node->ps);
}

static int
choose_batch_size(const AjEddy *eddy)
{
	const double most = AJ_BATCH_SHARE * eddy->budget.limit /
						(AJ_BATCH_ROW_BYTES * eddy->plan->ninputs);

	return (int) Min(Min(aj_batch_size, AJ_MAX_BATCH_SIZE),
					 Max(most, AJ_LEAST_BATCH_SIZE));
}

static void
init_routing(AjEddy *eddy)
{
	const AjPlan *plan = eddy->plan;
	const Size batch_bytes = sizeof(uint32) * eddy->batch_size;

	eddy->routes = AllocSetContextCreate(eddy->budget.context, "eddy routes",
										 ALLOCSET_DEFAULT_SIZES);
	eddy->filter_sources = palloc(sizeof(int) * plan->nkeys);
	eddy->complete = palloc0(sizeof(AjStore *) * plan->ninputs);
	aj_frames_init(eddy);
	eddy->positions = palloc(batch_bytes);
	eddy->missing = palloc(batch_bytes);
	eddy->tuples = palloc(batch_bytes);
	aj_batch_init(&eddy->reading, plan->ninputs, eddy->batch_size, NULL);
	aj_drive_resize(eddy, 1);
	eddy->expansion_size = 1;
}

AjEddy *
aj_eddy_create(CustomScanState *node, AjPlan *plan, int eflags)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "eddy",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	AjEddy *eddy = palloc0(sizeof(AjEddy));
	const Bitmapset *output = output_places(plan, node->ss.ps.plan);

	eddy->plan = plan;
	eddy->estate = node->ss.ps.state;
	eddy->subtransaction = GetCurrentSubTransactionId();
	eddy->command = eddy->estate->es_snapshot->curcid;
	eddy->budget = (AjBudget){.context = context,
							  .limit = aj_budget_limit(plan->hash_tables),
							  .share = (double) get_hash_memory_limit()};
	eddy->batch_size = choose_batch_size(eddy);
	eddy->evaluator = aj_evaluator_create(&node->ss, plan);
	eddy->policy.routing = aj_routing_by_value(aj_routing);
	eddy->status = aj_status_create(plan, eddy->policy.routing.keeps_driver);
	aj_policy_init(&eddy->policy, plan, &eddy->status->facts, &eddy->budget);
	if (eddy->estate->es_instrument)
	{
		eddy->history.routes = aj_trail_create();
		eddy->history.flows = aj_flows_create(plan->ninputs);
	}

	eddy->rows = palloc0(sizeof(AjRows *) * plan->ninputs);
	init_inputs(eddy, node, needed_places(plan, output), eflags);
	compile_clauses(eddy);
	eddy->sink = plan->has_aggregation ?
					 aj_group_sink_create(plan, eddy->evaluator, output,
										  &eddy->budget, eddy->batch_size) :
					 aj_row_sink_create(plan, eddy->evaluator, output,
										&eddy->budget, eddy->batch_size);

	init_routing(eddy);
	eddy->next_poll = INFINITY;
	if (node->ss.ps.plan->parallel_aware)
		aj_parallel_create(eddy);
	aj_stairs_init(eddy);
	aj_budget_measure(&eddy->budget);
	eddy->initial_memory = eddy->budget.used;
	eddy->evaluator->is_sealed = true;

	MemoryContextSwitchTo(caller);
	return eddy;
}

/*
 * Closes the eddy's files, indexes and scans.  Its memory is freed only with the query's,
 * since the node's subplans are in it.
 */
void
aj_eddy_end(AjEddy *eddy)
{
	aj_eddy_stop(eddy);
	aj_sink_reset(eddy->sink);
	for (int i = 0; i < eddy->plan->ninputs; i++)
	{
		aj_lookup_close(&eddy->inputs[i]);
		eddy->inputs[i].scan->methods->end(eddy->inputs[i].scan);
	}
}
