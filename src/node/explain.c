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
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "eddy/crew.h"
#include "node/node.h"

/* Further routes are summed up in one line. */
#define AJ_MAX_SHOWN_ROUTES 8

typedef struct AjExplain
{
	ExplainState *es;
	AjEddy *eddy;
	List *deparse_context;
	char **names; /* of the inputs */
	bool analyzed;
	double loops;
} AjExplain;

static const char *const role_names[] = {
	[AJ_ROLE_INNER] = "inner join", [AJ_ROLE_DISTINCT] = "semi join",
	[AJ_ROLE_LEFT] = "left join",	[AJ_ROLE_SEMI] = "semi join",
	[AJ_ROLE_ANTI] = "anti join",
};

static bool
is_text(const AjExplain *explain)
{
	return explain->es->format == EXPLAIN_FORMAT_TEXT;
}

static char *
deparse(const AjExplain *explain, Expr *expr)
{
	return deparse_expression((Node *) expr, explain->deparse_context, true,
							  false);
}

static void
show_clauses(const AjExplain *explain, const char *label, List *clauses)
{
	if (clauses != NIL)
		ExplainPropertyText(
			label, deparse(explain, make_ands_explicit(clauses)), explain->es);
}

static void
show_count(const AjExplain *explain, const char *label, double count)
{
	if (count > 0 || !is_text(explain))
		ExplainPropertyFloat(label, NULL, count / explain->loops,
							 count < explain->loops && count > 0 ? 2 : 0,
							 explain->es);
}

/* In text, each string gets a line of its own. */
static void
show_lines(const AjExplain *explain, const char *label, List *lines)
{
	ExplainState *es = explain->es;
	ListCell *cell;

	if (!is_text(explain) || list_length(lines) == 1)
	{
		ExplainPropertyList(label, lines, es);
		return;
	}
	if (lines == NIL)
		return;
	appendStringInfo(es->str, "%*s%s:\n", es->indent * 2, "", label);
	foreach(cell, lines)
		appendStringInfo(es->str, "%*s%s\n", es->indent * 2 + 2, "",
						 (char *) lfirst(cell));
}

static char *
join_steps(List *steps, char **labels)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, steps)
		appendStringInfo(&text, "%s%s", text.len > 0 ? " -> " : "",
						 labels[lfirst_int(cell)]);
	return text.data;
}

/* A line for each of the busiest routes; "labels" names the steps. */
static List *
describe_routes(const AjTrail *trail, char **labels)
{
	List *routes = aj_trail_routes(trail);
	List *lines = NIL;
	double total = 0;
	double others = 0;
	ListCell *cell;

	foreach(cell, routes)
		total += ((AjTrailRoute *) lfirst(cell))->tuples;
	foreach(cell, routes)
	{
		const AjTrailRoute *route = lfirst(cell);

		if (route->steps == NIL || list_length(lines) == AJ_MAX_SHOWN_ROUTES)
			others += route->tuples;
		else if (route->tuples > 0)
			lines = lappend(lines, psprintf("%s (%.1f%% of rows)",
											join_steps(route->steps, labels),
											100 * route->tuples / total));
	}
	if (others > 0)
		lines = lappend(lines, psprintf("other orders (%.1f%% of rows)",
										100 * others / total));
	return lines;
}

static char *
input_name(const AjExplain *explain, const AjInput *input)
{
	Index range_index = input->schema->range_index;
	char *name = range_index != 0 ? list_nth(explain->es->rtable_names,
											 (int) range_index - 1) :
									NULL;

	return name ? pstrdup(quote_identifier(name)) : input->plan->name;
}

static List *
describe_access(const AjEddy *eddy, const AjInput *input)
{
	const AjPlanInput *plan = input->plan;
	List *methods =
		list_make1(input->child ? psprintf("child plan %d", plan->child + 1) :
								  pstrdup("table scan"));

	if (aj_set_has(eddy->policy.model.streams, input->number))
		return methods;
	for (int i = 0; i < plan->nlookups; i++)
		methods = lappend(
			methods,
			psprintf("%s lookup using %s",
					 plan->lookups[i].index_only ? "index-only" : "index",
					 quote_identifier(get_rel_name(plan->lookups[i].index))));
	for (int i = 0; i < plan->nloops; i++)
		methods = lappend(methods, psprintf("lookup through child plan %d",
											plan->loops[i].child + 1));
	return methods;
}

static void
show_input_counts(const AjExplain *explain, const AjInput *input)
{
	const AjInputCounts *counts = &input->counts;

	if (input->filter_orders)
	{
		char **labels =
			palloc(sizeof(char *) * list_length(input->plan->filters));
		ListCell *cell;

		foreach(cell, input->plan->filters)
			labels[foreach_current_index(cell)] =
				deparse(explain, lfirst(cell));
		show_lines(explain, "Filter Orders",
				   describe_routes(input->filter_orders, labels));
	}
	if (input->plan->nparts > 0)
		show_count(explain, "Partitions Pruned", counts->pruned);
	show_count(explain, "Rows Scanned", counts->scanned);
	show_count(explain, "Index Lookups", counts->lookups);
	show_count(explain, "Rows Fetched by Lookups", counts->fetched);
	show_count(explain, "Rows Removed by Filter", counts->removed);
	show_count(explain, "Rows Removed by Key Filter", counts->unmatched);
	if (aj_role_is_dependent(input->plan->role))
		show_count(explain, "Rows Removed by Match Filter",
				   input->matcher->removed);
	show_count(explain, "Rows Driven", counts->driven);
	show_count(explain, "Rows Hashed", counts->stored);
	if (explain->eddy->crew && (counts->shared_bytes > 0 || !is_text(explain)))
		ExplainPropertyInteger(
			"Shared Memory", "kB",
			(int64) ceil(counts->shared_bytes / explain->loops / 1024),
			explain->es);
	show_count(explain, "Tuples Deferred", counts->deferred);
	show_count(explain, "Dead Ends", counts->dead);
	show_count(explain, "Lookup Cache Drops", counts->cache_drops);
	show_count(explain, "Lists Counted", counts->lists_counted);
	show_count(explain, "Partial Results", counts->partials);
	show_count(explain, "Partial Results Reused", counts->partials_reused);
	show_count(explain, "Shortest Lists Taken", counts->shortest_lists);
	show_count(explain, "Lists Intersected", counts->intersections);
	show_count(explain, "Range Searches", counts->range_searches);
	show_count(explain, "OR Searches", counts->or_searches);
}

/* One line in text, with the rows after the name as on a plan node's line. */
static void
show_input_heading(const AjExplain *explain, const AjInput *input)
{
	ExplainState *es = explain->es;
	const char *name = explain->names[input->number];
	const char *table = input->schema->table ?
							RelationGetRelationName(input->schema->table) :
							NULL;
	const AjInputCounts *counts = &input->counts;
	const bool has_ended = input->scan->exhausted || counts->ends > 0;
	double passed = has_ended ? counts->scan_passed :
								Max(counts->scan_passed, counts->lookup_passed);
	double actual =
		passed / (explain->eddy->crew ? explain->loops : counts->restarts + 1);
	bool whole = has_ended && counts->unfiltered == 0;

	if (!is_text(explain))
	{
		ExplainPropertyText("Name", name, es);
		if (table)
			ExplainPropertyText("Table", table, es);
		ExplainPropertyFloat("Estimated Rows", NULL, input->plan->rows, 0, es);
		if (explain->analyzed)
		{
			ExplainPropertyFloat("Actual Rows", NULL, actual, 0, es);
			ExplainPropertyBool("All Rows Examined", whole, es);
		}
		return;
	}
	appendStringInfo(es->str, "%*sInput %s", es->indent * 2, "", name);
	if (table && strcmp(quote_identifier(table), name) != 0)
		appendStringInfo(es->str, " on %s", quote_identifier(table));
	if (explain->analyzed)
		appendStringInfo(es->str, ": estimated rows=%.0f, actual rows=%.0f%s",
						 input->plan->rows, actual,
						 whole ? "" : " (of those examined)");
	else if (es->costs)
		appendStringInfo(es->str, ": estimated rows=%.0f", input->plan->rows);
	appendStringInfoChar(es->str, '\n');
}

static void
show_input(const AjExplain *explain, const AjInput *input)
{
	ExplainState *es = explain->es;

	ExplainOpenGroup("Input", NULL, true, es);
	show_input_heading(explain, input);
	es->indent += is_text(explain);
	if (input->plan->role != AJ_ROLE_INNER || !is_text(explain))
		ExplainPropertyText("Role", role_names[input->plan->role], es);
	show_clauses(explain, "Match Keys", input->plan->match_equalities);
	show_clauses(explain, "Match Filter", input->plan->match_conditions);
	ExplainPropertyList("Access Methods", describe_access(explain->eddy, input),
						es);
	if (input->plan->nparts > 0)
		ExplainPropertyInteger("Partitions", NULL, input->plan->nparts, es);
	show_clauses(explain, "Filter", input->plan->filters);
	if (explain->analyzed)
		show_input_counts(explain, input);
	es->indent -= is_text(explain);
	ExplainCloseGroup("Input", NULL, true, es);
}

static char *
describe_switch(const AjExplain *explain, const AjSwitch *event)
{
	const char *from = explain->names[event->from];
	const char *to = explain->names[event->to];
	const char *plural = event->after == 1 ? "" : "s";

	switch (event->kind)
	{
		case AJ_SWITCH_DRIVER:
			return psprintf(
				"driving input changed from %s to %s after %.0f row%s", from,
				to, event->after, plural);
		case AJ_SWITCH_TO_HASH:
			return psprintf(
				"access to %s changed from index lookups to a hash table after %.0f lookup%s",
				from, event->after, plural);
		case AJ_SWITCH_SPILL:
			return psprintf(
				"the hash table of %s moved to disk after %.0f row%s", from,
				event->after, plural);
		case AJ_SWITCH_TO_DRIVEN:
			return psprintf(
				"reading in turn ran out of memory after %.0f row%s, and %s drove from then on",
				event->after, plural, to);
		case AJ_SWITCH_EDGE:
			return psprintf(
				"the join of %s with %s changed from a filter to a hash join",
				from, to);
		default:
			return psprintf(
				"the inputs from %s to %s were joined in advance after %.0f row%s",
				from, to, event->after, plural);
	}
}

static List *
describe_switches(const AjExplain *explain)
{
	const AjHistory *history = &explain->eddy->history;
	List *lines = NIL;

	for (int i = 0; i < Min(history->nswitches, AJ_MAX_SWITCHES); i++)
		lines = lappend(lines, describe_switch(explain, &history->switches[i]));
	if (history->nswitches > AJ_MAX_SWITCHES)
		lines = lappend(
			lines, psprintf("and %lld more", (long long) (history->nswitches -
														  AJ_MAX_SWITCHES)));
	return lines;
}

static void
show_streams(const AjExplain *explain)
{
	List *names = NIL;

	aj_set_foreach(input, explain->eddy->policy.model.streams) names =
		lappend(names, explain->names[input]);
	if (names != NIL || !is_text(explain))
		ExplainPropertyList("Inputs Read in Turn", names, explain->es);
}

static void
show_aggregation(const AjExplain *explain, const AjNode *node)
{
	const CustomScan *scan = (const CustomScan *) node->scan.ss.ps.plan;
	const AjPlan *plan = node->plan;
	List *keys = NIL;
	List *calls = NIL;

	for (int k = 0; k < plan->ngroup_keys; k++)
		keys = lappend(keys, deparse(explain, plan->group_keys[k].expr));
	for (int a = 0; a < plan->naggregates; a++)
		calls = lappend(
			calls,
			deparse(explain, list_nth_node(TargetEntry, scan->custom_scan_tlist,
										   aj_plan_column_count(plan) + a)
								 ->expr));
	if (keys != NIL || !is_text(explain))
		ExplainPropertyList("Group Key", keys, explain->es);
	if (calls != NIL || !is_text(explain))
		ExplainPropertyList("Aggregates", calls, explain->es);
}

static void
show_groups(const AjExplain *explain, const AjAggregator *aggregator)
{
	show_count(explain, "Groups", aggregator->ngroups);
	show_count(explain, "Group Spills",
			   aggregator->tables.spills + aggregator->workers_spills);
}

static void
show_resources(const AjExplain *explain)
{
	const AjBudget *budget = &explain->eddy->budget;
	const AjCrew *crew = explain->eddy->crew;
	const double memory = budget->peak + (crew ? crew->workers_memory : 0);
	const double limit = budget->limit * (crew ? crew->most_workers + 1 : 1);
	const double disk = budget->disk_peak + (crew ? crew->workers_disk : 0);
	ExplainState *es = explain->es;

	if (crew)
		show_count(explain, "Tasks Taken", explain->eddy->history.tasks);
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
	List *routes = describe_routes(eddy->history.routes, explain->names);

	aj_budget_measure(&eddy->budget);
	show_lines(explain, "Routes",
			   routes == NIL && is_text(explain) ? list_make1("none") : routes);
	show_lines(explain, "Switches", describe_switches(explain));
	show_count(explain, "Rows Removed by Join Filter", eddy->history.removed);
	show_count(explain, "Abandoned Batches", eddy->history.dropped_batches);

	show_count(explain, "Intermediate Tuples", eddy->history.intermediates);
	show_count(explain, "Intermediate Tuples Stored",
			   eddy->history.intermediates_stored);
	ExplainPropertyFloat("Promotions", NULL, eddy->history.promotions, 0, es);
	ExplainPropertyFloat("Demotions", NULL, eddy->history.demotions, 0, es);
	show_resources(explain);
}

static AjExplain
begin_explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	const PlanState *state = &scan->ss.ps;
	AjEddy *eddy = ((AjNode *) scan)->eddy;
	double loops = state->instrument ? state->instrument->nloops : 1;

	/* Core counts a loop for each process. */
	if (eddy && (eddy->crew || state->worker_instrument))
		loops = eddy->history.scans;
	return (AjExplain){
		.es = es,
		.eddy = eddy,
		.deparse_context =
			set_deparse_context_plan(es->deparse_cxt, state->plan, ancestors),
		.analyzed = es->analyze && state->state->es_instrument,
		.loops = Max(loops, 1),
	};
}

/* "aggregator" is NULL if an eddy beneath holds the groups. */
void
aj_explain_combiner(CustomScanState *scan, const AjAggregator *aggregator,
					List *ancestors, ExplainState *es)
{
	const AjExplain explain = begin_explain(scan, ancestors, es);

	show_aggregation(&explain, (AjNode *) scan);
	if (explain.analyzed && aggregator != NULL)
		show_groups(&explain, aggregator);
}

void
aj_explain(CustomScanState *scan, List *ancestors, ExplainState *es)
{
	AjEddy *eddy = ((AjNode *) scan)->eddy;
	const AjPlan *plan = eddy->plan;
	List *conditions = NIL;
	AjExplain explain = begin_explain(scan, ancestors, es);

	explain.names = palloc(sizeof(char *) * plan->ninputs);
	for (int c = 0; c < plan->nconditions; c++)
		conditions = lappend(conditions, plan->conditions[c].expr);
	if (plan->has_aggregation)
		show_aggregation(&explain, (AjNode *) scan);
	if (plan->has_aggregation && explain.analyzed)
		show_groups(&explain, eddy->aggregator);
	show_clauses(&explain, "One-Time Filter", plan->gates);
	show_clauses(&explain, "Join Keys", plan->equalities);
	show_clauses(&explain, "Join Filter", conditions);

	for (int i = 0; i < plan->ninputs; i++)
		explain.names[i] = input_name(&explain, &eddy->inputs[i]);
	if (plan->nsort_keys > 0)
		ExplainPropertyText("Keeps Order Of", explain.names[0], es);
	show_streams(&explain);
	ExplainOpenGroup("Inputs", "Inputs", false, es);
	for (int i = 0; i < plan->ninputs; i++)
		show_input(&explain, &eddy->inputs[i]);
	ExplainCloseGroup("Inputs", "Inputs", false, es);

	if (explain.analyzed && plan->nsort_keys > 0)
		show_count(&explain, "Rows Sorted",
				   aj_order_rows_sorted((AjNode *) scan));
	if (explain.analyzed)
		show_run(&explain);
}
