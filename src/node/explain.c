/*-------------------------------------------------------------------------
 *
 * explain.c
 *	  What EXPLAIN shows of an eddy.
 *
 * Counts of rows are averages over the node's loops, as elsewhere in a plan.
 * A parallel eddy adds up its processes' counts, and averages them over its scans.
 * Text leaves out counts of zero; other formats always have the same keys.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "eddy/eddy.h"
#include "node/explain.h"

void
aj_show_clauses(const AjExplain *explain, const char *label, List *clauses)
{
	if (clauses != NIL)
		ExplainPropertyText(
			aj_label(explain, label),
			aj_word_expr(&explain->wording, make_ands_explicit(clauses)),
			explain->es);
}

void
aj_show_count(const AjExplain *explain, const char *label, double count)
{
	if (count > 0 || !aj_explain_is_text(explain))
		ExplainPropertyFloat(
			aj_label(explain, label), NULL, count / explain->loops,
			count < explain->loops && count > 0 ? 2 : 0, explain->es);
}

/* Shows a list of strings.  In text that is not flat, each of several gets its own line. */
void
aj_show_lines(const AjExplain *explain, const char *label, List *lines)
{
	ExplainState *es = explain->es;
	ListCell *cell;

	if (!aj_explain_is_text(explain) || list_length(lines) == 1 ||
		(lines != NIL && aj_explain_is_flat(es)))
	{
		ExplainPropertyList(aj_label(explain, label), lines, es);
		return;
	}
	if (lines == NIL)
		return;
	appendStringInfo(es->str, "%*s%s:\n", es->indent * 2, "", label);
	foreach(cell, lines)
		appendStringInfo(es->str, "%*s%s\n", es->indent * 2 + 2, "",
						 (char *) lfirst(cell));
}

static void
show_streams(const AjExplain *explain)
{
	List *names = NIL;

	aj_set_foreach(input, explain->eddy->status->facts.streams)
		names = lappend(names, explain->wording.names[input]);
	if (names != NIL || !aj_explain_is_text(explain))
		ExplainPropertyList("Inputs Read in Turn", names, explain->es);
}

static void
show_ranks(const AjExplain *explain, const char *label, const AjPlan *plan)
{
	List *keys = NIL;

	for (int k = 0; k < plan->nrank_keys; k++)
	{
		bool descends = false;

		(void) get_equality_op_for_ordering_op(plan->rank_keys[k].op,
											   &descends);
		keys = lappend(keys, psprintf("%s%s",
									  aj_word_expr(&explain->wording,
												   plan->rank_keys[k].expr),
									  descends ? " DESC" : ""));
	}
	if (keys != NIL)
		ExplainPropertyList(label, keys, explain->es);
}

static List *
word_sets(const AjPlan *plan, List *keys)
{
	List *sets = NIL;
	ListCell *cell;

	for (int s = 0; s < plan->nsets; s++)
	{
		const char *text = "";

		foreach(cell, keys)
		{
			if (aj_set_has(plan->sets[s], foreach_current_index(cell)))
				text = psprintf("%s%s%s", text, *text ? ", " : "",
								(char *) lfirst(cell));
		}
		sets = lappend(sets, psprintf("(%s)", text));
	}
	return sets;
}

static void
show_aggregation(const AjExplain *explain, const AjNode *node)
{
	const CustomScan *scan = (const CustomScan *) node->scan.ss.ps.plan;
	const AjPlan *plan = node->plan;
	List *keys = NIL;
	List *calls = NIL;

	for (int k = 0; k < plan->ngroup_keys; k++)
		keys = lappend(
			keys, aj_word_expr(&explain->wording, plan->group_keys[k].expr));
	for (int a = 0; a < plan->naggregates; a++)
		calls = lappend(
			calls,
			aj_word_expr(&explain->wording,
						 list_nth_node(TargetEntry, scan->custom_scan_tlist,
									   aj_plan_column_count(plan) + a)
							 ->expr));
	if (keys != NIL || !aj_explain_is_text(explain))
		ExplainPropertyList("Group Key", keys, explain->es);
	if (plan->nsets > 0)
		aj_show_lines(explain, "Key Sets", word_sets(plan, keys));
	if (plan->streams_groups)
		ExplainPropertyBool("Presorted", true, explain->es);
	show_ranks(explain, "First Row By", plan);
	if (calls != NIL || !aj_explain_is_text(explain))
		ExplainPropertyList("Aggregates", calls, explain->es);
}

static void
show_groups(const AjExplain *explain, AjResultCounts counts)
{
	aj_show_count(explain, "Groups", counts.groups);
	aj_show_count(explain, "Group Spills", counts.group_spills);
}

static void
show_resources(const AjExplain *explain)
{
	const AjBudget *budget = &explain->eddy->budget;
	const AjHistory *history = &explain->eddy->history;
	const double memory = budget->peak + history->workers_memory;
	const double limit = budget->limit * (history->most_workers + 1);
	const double disk = budget->disk_peak + history->workers_disk;
	ExplainState *es = explain->es;

	if (explain->eddy->parallel)
		aj_show_count(explain, "Tasks Taken", explain->eddy->history.tasks);
	ExplainPropertyInteger("Peak Memory Usage", "kB",
						   (int64) ceil(memory / 1024), es);
	ExplainPropertyInteger("Memory Budget", "kB", (int64) (limit / 1024), es);
	ExplainPropertyInteger("Disk Usage", "kB", (int64) ceil(disk / 1024), es);
}

static void
show_run(const AjExplain *explain)
{
	AjEddy *eddy = explain->eddy;
	ExplainState *es = explain->es;
	List *routes = aj_word_routes(eddy->history.routes, explain->wording.names);

	aj_budget_measure(&eddy->budget);
	aj_show_lines(explain, "Routes",
				  routes == NIL && aj_explain_is_text(explain) ?
					  list_make1("none") :
					  routes);
	aj_show_lines(explain, "Switches", aj_word_switches(&explain->wording));
	aj_show_count(explain, "Rows Removed by Join Filter",
				  eddy->history.removed);
	aj_show_count(explain, "Abandoned Batches", eddy->history.dropped_batches);

	aj_show_count(explain, "Intermediate Tuples", eddy->history.intermediates);
	aj_show_count(explain, "Intermediate Tuples Stored",
				  eddy->history.intermediates_stored);
	ExplainPropertyFloat("Promotions", NULL, eddy->history.promotions, 0, es);
	ExplainPropertyFloat("Demotions", NULL, eddy->history.demotions, 0, es);
	show_resources(explain);
}

static AjExplain
begin_explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	PlanState *state = &scan->ss.ps;
	AjEddy *eddy = ((AjNode *) scan)->eddy;
	double loops = state->instrument ? state->instrument->nloops : 1;

	aj_flatten_node_name(scan, ancestors, es);

	/* Core counts a loop for each process, so the eddy's count of scans is used instead. */
	if (eddy && (eddy->parallel || state->worker_instrument))
		loops = eddy->history.scans;
	return (AjExplain){
		.es = es,
		.eddy = eddy,
		.wording = aj_wording(state, eddy, ancestors, es),
		.analyzed = es->analyze && state->state->es_instrument,
		.loops = Max(loops, 1),
	};
}

/* Explains a combining node.  "aggregator" is NULL if an eddy beneath holds the groups. */
void
aj_explain_combiner(CustomScanState *scan, const AjAggregator *aggregator,
					List *ancestors, ExplainState *es)
{
	const AjExplain explain = begin_explain(scan, ancestors, es);

	show_aggregation(&explain, (AjNode *) scan);
	if (explain.analyzed && aggregator != NULL)
		show_groups(&explain, aj_aggregator_counts(aggregator));
}

void
aj_explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	AjEddy *eddy = ((AjNode *) scan)->eddy;
	const AjPlan *plan = eddy->plan;
	List *conditions = NIL;
	const AjExplain explain = begin_explain(scan, ancestors, es);

	for (int c = 0; c < plan->nconditions; c++)
	{
		if (plan->conditions[c].kind != AJ_CONDITION_RETEST)
			conditions = lappend(conditions, plan->conditions[c].expr);
	}
	if (plan->has_aggregation)
		show_aggregation(&explain, (AjNode *) scan);
	if (plan->has_aggregation && explain.analyzed)
		show_groups(&explain, aj_sink_explain(eddy->sink));
	if (!plan->has_aggregation)
		show_ranks(&explain, "Top-N Key", plan);
	aj_show_clauses(&explain, "One-Time Filter", plan->gates);
	aj_show_clauses(&explain, "Join Keys", plan->equalities);
	aj_show_clauses(&explain, "Join Filter", conditions);

	if (plan->nsort_keys > 0)
		ExplainPropertyText("Keeps Order Of", explain.wording.names[0], es);
	show_streams(&explain);
	ExplainOpenGroup("Inputs", "Inputs", false, es);
	for (int i = 0; i < plan->ninputs; i++)
		aj_show_input(&explain, &eddy->inputs[i]);
	ExplainCloseGroup("Inputs", "Inputs", false, es);

	if (explain.analyzed && plan->nsort_keys > 0)
		aj_show_count(&explain, "Rows Sorted",
					  aj_order_rows_sorted((AjNode *) scan));
	if (explain.analyzed)
		show_run(&explain);
}
