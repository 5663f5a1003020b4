/*-------------------------------------------------------------------------
 *
 * explain_input.c
 *	  What EXPLAIN shows of each of an eddy's inputs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "node/explain.h"

static List *
describe_access(const AjEddy *eddy, const AjInput *input)
{
	static const char *const finds[] = {[AJ_FINDS_ROWS] = "",
										[AJ_FINDS_COMPUTED_ROWS] = "by key ",
										[AJ_FINDS_EXTREMES] = "of extremes "};
	const AjPlanInput *plan = input->plan;
	List *methods = list_make1(
		input->child ?
			psprintf("child plan %d", plan->child + 1) :
		OidIsValid(plan->order_index) ?
			psprintf("index scan using %s",
					 quote_identifier(get_rel_name(plan->order_index))) :
			pstrdup(plan->is_sampled ? "sample scan" : "table scan"));

	if (aj_set_has(eddy->status->facts.streams, input->number))
		return methods;
	for (int i = 0; i < plan->nlookups; i++)
		methods = lappend(
			methods,
			psprintf("%s lookup using %s",
					 plan->lookups[i].index_only ? "index-only" : "index",
					 quote_identifier(get_rel_name(plan->lookups[i].index))));
	for (int i = 0; i < plan->nparam_scans; i++)
		methods = lappend(methods, psprintf("lookup %sthrough child plan %d",
											finds[plan->param_scans[i].finds],
											plan->param_scans[i].child + 1));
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
				aj_word_expr(&explain->wording, lfirst(cell));
		aj_show_lines(explain, "Filter Orders",
					  aj_word_routes(input->filter_orders, labels));
	}
	if (input->plan->nparts > 0)
		aj_show_count(explain, "Partitions Pruned", counts->pruned);
	aj_show_count(explain, "Rows Scanned", counts->scanned);
	aj_show_count(explain, "Index Lookups", counts->lookups);
	aj_show_count(explain, "Rows Fetched by Lookups", counts->fetched);
	aj_show_count(explain, "Rows Removed by Filter", counts->removed);
	aj_show_count(explain, "Rows Removed by Key Filter", counts->unmatched);
	if (explain->eddy->sink->threshold != NULL)
		aj_show_count(explain, "Rows Removed by Top-N", counts->outranked);
	if (aj_role_is_dependent(input->plan->role))
		aj_show_count(explain, "Rows Removed by Match Filter",
					  input->matcher->removed);
	if (aj_role_has_last_pass(input->plan->role))
		aj_show_count(explain, "Rows Without a Match", counts->left_over);
	aj_show_count(explain, "Rows Driven", counts->driven);
	aj_show_count(explain, "Rows Hashed", counts->stored);
	if (explain->eddy->parallel &&
		(counts->shared_bytes > 0 || !aj_explain_is_text(explain)))
		ExplainPropertyInteger(
			aj_label(explain, "Shared Memory"), "kB",
			(int64) ceil(counts->shared_bytes / explain->loops / 1024),
			explain->es);
	aj_show_count(explain, "Tuples Deferred", counts->deferred);
	aj_show_count(explain, "Dead Ends", counts->dead);
	aj_show_count(explain, "Lookup Cache Drops", counts->cache_drops);
	aj_show_count(explain, "Lists Counted", counts->lists_counted);
	aj_show_count(explain, "Partial Results", counts->partials);
	aj_show_count(explain, "Partial Results Reused", counts->partials_reused);
	aj_show_count(explain, "Shortest Lists Taken", counts->shortest_lists);
	aj_show_count(explain, "Lists Intersected", counts->intersections);
	aj_show_count(explain, "Range Searches", counts->range_searches);
	aj_show_count(explain, "OR Searches", counts->or_searches);
}

/* Shows an input's name and rows.  In text they make one line, like a plan node's first. */
static void
show_input_heading(const AjExplain *explain, const AjInput *input)
{
	ExplainState *es = explain->es;
	const AjActualRows actual = aj_actual_rows(explain->eddy, input);

	if (!aj_explain_is_text(explain))
	{
		ExplainPropertyText("Name", explain->wording.names[input->number], es);
		if (OidIsValid(input->schema->table_id))
			ExplainPropertyText("Table", get_rel_name(input->schema->table_id),
								es);
		ExplainPropertyFloat("Estimated Rows", NULL, input->plan->rows, 0, es);
		if (explain->analyzed)
		{
			ExplainPropertyFloat("Actual Rows", NULL, actual.count, 0, es);
			ExplainPropertyBool("All Rows Examined", actual.is_whole, es);
		}
		return;
	}
	appendStringInfo(es->str, "%*sInput %s", es->indent * 2, "",
					 aj_word_input(&explain->wording, input));
	if (explain->analyzed)
		appendStringInfo(es->str, ": estimated rows=%.0f, actual rows=%.0f%s",
						 input->plan->rows, actual.count,
						 actual.is_whole ? "" : " (of those examined)");
	else if (es->costs)
		appendStringInfo(es->str, ": estimated rows=%.0f", input->plan->rows);
	appendStringInfoChar(es->str, '\n');
}

static void
show_input_details(const AjExplain *explain, const AjInput *input)
{
	ExplainState *es = explain->es;

	if (!aj_role_is_plain(input->plan->role) || !aj_explain_is_text(explain))
		ExplainPropertyText(aj_label(explain, "Role"),
							aj_role_traits(input->plan->role)->name, es);
	aj_show_clauses(explain, "Match Keys", input->plan->match_equalities);
	aj_show_clauses(explain, "Match Filter", input->plan->match_conditions);
	ExplainPropertyList(aj_label(explain, "Access Methods"),
						describe_access(explain->eddy, input), es);
	if (input->plan->nparts > 0)
		ExplainPropertyInteger(aj_label(explain, "Partitions"), NULL,
							   input->plan->nparts, es);
	aj_show_clauses(explain, "Filter", input->plan->filters);
	if (explain->analyzed)
		show_input_counts(explain, input);
}

void
aj_show_input(const AjExplain *explain, const AjInput *input)
{
	ExplainState *es = explain->es;
	AjExplain details = *explain;

	if (aj_explain_is_flat(es))
		details.owner = explain->wording.names[input->number];
	ExplainOpenGroup("Input", NULL, true, es);
	show_input_heading(explain, input);
	es->indent += aj_explain_is_text(explain);
	show_input_details(&details, input);
	es->indent -= aj_explain_is_text(explain);
	ExplainCloseGroup("Input", NULL, true, es);
}
