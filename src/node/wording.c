/*-------------------------------------------------------------------------
 *
 * wording.c
 *	  Put inputs, routes and switches into words.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "node/outcome.h"

/* Routes beyond this many are summed up in one line. */
#define AJ_MAX_SHOWN_ROUTES 8

static char *
input_name(const AjInput *input, const ExplainState *es)
{
	Index range_index = input->schema->range_index;
	char *name = range_index != 0 ?
					 list_nth(es->rtable_names, (int) range_index - 1) :
					 NULL;

	return name ? pstrdup(quote_identifier(name)) : input->plan->name;
}

/* Prepares to name things.  "eddy" is NULL for a node that has only expressions to name. */
AjWording
aj_wording(PlanState *state, AjEddy *eddy, List *ancestors,
		   const ExplainState *es)
{
	const int ninputs = eddy ? eddy->plan->ninputs : 0;
	char **names = palloc(sizeof(char *) * ninputs);

	for (int i = 0; i < ninputs; i++)
		names[i] = input_name(&eddy->inputs[i], es);
	return (AjWording){
		eddy, set_deparse_context_plan(es->deparse_cxt, state->plan, ancestors),
		names};
}

char *
aj_word_expr(const AjWording *wording, Expr *expr)
{
	return deparse_expression((Node *) expr, wording->deparse_context, true,
							  false);
}

/* Returns the input's name, followed by its table's if that differs. */
char *
aj_word_input(const AjWording *wording, const AjInput *input)
{
	char *name = wording->names[input->number];
	const char *table =
		OidIsValid(input->schema->table_id) ?
			quote_identifier(get_rel_name(input->schema->table_id)) :
			name;

	return strcmp(table, name) == 0 ? name : psprintf("%s on %s", name, table);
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

/* Returns a line for each of the busiest routes.  "labels" names the steps. */
List *
aj_word_routes(const AjTrail *trail, char **labels)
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
describe_switch(const AjWording *wording, const AjSwitch *event)
{
	const char *from = wording->names[event->from];
	const char *to = wording->names[event->to];
	const char *plural = event->after == 1 ? "" : "s";

	switch (event->kind)
	{
		case AJ_SWITCH_DRIVER:
			return psprintf(
				"driving input changed from %s to %s after %.0f row%s", from,
				to, event->after, plural);
		case AJ_SWITCH_ROUTE:
			return psprintf(
				"route changed to join %s before %s after %.0f row%s", to, from,
				event->after, plural);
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

/* Returns a line for each recorded switch, and one that counts any others. */
List *
aj_word_switches(const AjWording *wording)
{
	const AjHistory *history = &wording->eddy->history;
	List *lines = NIL;

	for (int i = 0; i < Min(history->nswitches, AJ_MAX_SWITCHES); i++)
		lines = lappend(lines, describe_switch(wording, &history->switches[i]));
	if (history->nswitches > AJ_MAX_SWITCHES)
		lines = lappend(
			lines, psprintf("and %lld more", (long long) (history->nswitches -
														  AJ_MAX_SWITCHES)));
	return lines;
}
