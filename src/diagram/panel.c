/*-------------------------------------------------------------------------
 *
 * panel.c
 *	  Draw one eddy: its inputs, its operators, and the tuples that went between them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"

#include "diagram/diagram.h"
#include "node/outcome.h"

/* Filters are cut to these limits, or a box would dwarf the rest of the picture. */
#define AJ_MOST_FILTER_CHARACTERS 60
#define AJ_MOST_FILTERS 4

/*
 * These are the widths of arrows, in points.  An arrow grows with the square root of its
 * tuples, so that small flows still show.
 */
#define AJ_LEAST_WIDTH 1.0
#define AJ_MOST_WIDTH 8.0

static char *
counted(double count, const char *noun)
{
	return psprintf("%.0f %s%s", count, noun, rint(count) == 1 ? "" : "s");
}

static AjBox *
add_box(AjPanel *panel, AjBoxKind kind, List *lines)
{
	AjBox *box = palloc(sizeof(AjBox));

	*box = (AjBox){
		psprintf("e%d_%d", panel->number, list_length(panel->boxes) + 1), kind,
		lines};
	panel->boxes = lappend(panel->boxes, box);
	return box;
}

static void
add_arrow(AjPanel *panel, AjArrow arrow)
{
	panel->arrows = lappend(panel->arrows, memcpy(palloc(sizeof(AjArrow)),
												  &arrow, sizeof(AjArrow)));
}

static List *
describe_input(const AjWording *wording, const AjInput *input)
{
	const AjActualRows actual = aj_actual_rows(wording->eddy, input);
	List *filters = input->plan->filters;
	List *lines = list_make1(pstrdup(aj_word_input(wording, input)));

	for (int i = 0; i < Min(list_length(filters), AJ_MOST_FILTERS); i++)
	{
		const char *text = aj_word_expr(wording, list_nth(filters, i));
		const int shown = pg_mbcharcliplen(text, (int) strlen(text),
										   AJ_MOST_FILTER_CHARACTERS);

		lines = lappend(lines, psprintf("%s%s", pnstrdup(text, shown),
										text[shown] ? "..." : ""));
	}
	if (list_length(filters) > AJ_MOST_FILTERS)
		lines = lappend(lines, counted(list_length(filters) - AJ_MOST_FILTERS,
									   "more filter"));
	return lappend(lines,
				   psprintf("estimated %s, found %s%.0f",
							counted(input->plan->rows, "row"),
							actual.is_whole ? "" : "at least ", actual.count));
}

static const char *
state_name(const AjEddy *eddy, const AjInput *input)
{
	if (eddy->status->first_mode != AJ_MODE_TREE ||
		!aj_set_has(eddy->plan->inner, input->number))
		return "SteM";
	return aj_state == AJ_STATE_SHJ ? "symmetric hash join" : "STAIR";
}

static List *
describe_operator(const AjWording *wording, const AjInput *input)
{
	const AjInputCounts *counts = &input->counts;
	List *lines = list_make1(psprintf("%s with %s",
									  aj_role_traits(input->plan->role)->name,
									  wording->names[input->number]));

	if (counts->lookups > 0)
		lines = lappend(lines, counted(counts->lookups, "index lookup"));
	if (counts->stored > 0)
		lines = lappend(lines,
						psprintf("%s of %s", state_name(wording->eddy, input),
								 counted(counts->stored, "row")));
	if (counts->deferred > 0)
		lines = lappend(lines, psprintf("%s waited on disk",
										counted(counts->deferred, "tuple")));
	return lines;
}

static double
tuples_into(AjFlows *flows, int station)
{
	double tuples = 0;

	for (int from = 0; from < 2 * flows->ninputs; from++)
		tuples += *aj_flow(flows, from, station);
	return tuples;
}

static List *
describe_result(const AjEddy *eddy)
{
	const double found = aj_result_rows(eddy);
	const double abandoned =
		tuples_into(eddy->history.flows, AJ_TO_RESULT(eddy->plan->ninputs)) -
		found;
	List *lines = list_make2(
		eddy->plan->has_aggregation ? "aggregate" : "result",
		psprintf("estimated %s, found %.0f", counted(eddy->plan->rows, "row"),
				 found / Max(eddy->history.scans, 1)));

	if (!eddy->plan->has_aggregation && abandoned > 0)
		lines = lappend(lines,
						psprintf("%.0f more in abandoned batches", abandoned));
	return lines;
}

/* Fills in the boxes of the stations that tuples leave, and of those that they reach. */
static void
draw_stations(AjPanel *panel, const AjWording *wording, const AjBox **origins,
			  const AjBox **targets)
{
	const AjEddy *eddy = wording->eddy;
	AjFlows *flows = eddy->history.flows;
	const int ninputs = flows->ninputs;

	for (int i = 0; i < ninputs; i++)
	{
		const AjInput *input = &eddy->inputs[i];
		const AjBox *scan =
			add_box(panel, AJ_BOX_INPUT, describe_input(wording, input));

		origins[AJ_FROM_SCAN(ninputs, i)] = scan;
		if (tuples_into(flows, i) == 0)
			continue;
		origins[i] = targets[i] =
			add_box(panel, AJ_BOX_OPERATOR, describe_operator(wording, input));
		add_arrow(panel, (AjArrow){scan, targets[i],
								   counted(input->counts.stored +
											   input->counts.fetched,
										   "row"),
								   AJ_LEAST_WIDTH, true});
	}
	targets[AJ_TO_RESULT(ninputs)] =
		add_box(panel, AJ_BOX_RESULT, describe_result(eddy));
	if (tuples_into(flows, AJ_TO_PARTIAL_RESULTS(ninputs)) > 0)
		targets[AJ_TO_PARTIAL_RESULTS(ninputs)] =
			add_box(panel, AJ_BOX_RESULT, list_make1("partial results by key"));
}

static void
draw_flows(AjPanel *panel, AjFlows *flows, const AjBox **origins,
		   const AjBox **targets)
{
	double most = 0;

	for (int i = 0; i < flows->count; i++)
		most = Max(most, flows->tuples[i]);
	for (int from = 0; from < 2 * flows->ninputs; from++)
	{
		for (int to = 0; to < flows->ninputs + 2; to++)
		{
			const double tuples = *aj_flow(flows, from, to);

			if (tuples > 0)
				add_arrow(panel,
						  (AjArrow){origins[from], targets[to],
									counted(tuples, "tuple"),
									AJ_LEAST_WIDTH +
										(AJ_MOST_WIDTH - AJ_LEAST_WIDTH) *
											sqrt(tuples / most)});
		}
	}
}

/*
 * Draws an eddy, which must have been instrumented.  The panel refers to nothing of the
 * eddy's, so it can outlast it.
 */
AjPanel *
aj_draw_panel(const AjWording *wording, int number)
{
	const AjHistory *history = &wording->eddy->history;
	const int ninputs = wording->eddy->plan->ninputs;
	const AjBox **origins = palloc0(sizeof(AjBox *) * 2 * ninputs);
	const AjBox **targets = palloc0(sizeof(AjBox *) * (ninputs + 2));
	List *switches = aj_word_switches(wording);
	AjPanel *panel = palloc0(sizeof(AjPanel));

	panel->number = number;
	panel->title =
		history->scans == 1 ?
			psprintf("Eddy %d", number) :
			psprintf("Eddy %d, in %s", number, counted(history->scans, "loop"));
	draw_stations(panel, wording, origins, targets);
	draw_flows(panel, history->flows, origins, targets);
	add_box(panel, AJ_BOX_NOTE,
			switches != NIL ? switches :
							  list_make1("the routing never changed"));
	return panel;
}
