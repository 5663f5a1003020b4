/*-------------------------------------------------------------------------
 *
 * query.c
 *	  Run a query without lasting effects, and draw its eddies.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"

#include "diagram/diagram.h"
#include "node/node.h"
#include "node/outcome.h"
#include "script/script.h"

typedef struct AjTour
{
	const ExplainState *es;
	List *ancestors; /* as EXPLAIN has them, to name parameters by */
	List *seen;
	List *panels;
} AjTour;

static bool draw_eddies(PlanState *state, AjTour *tour);

static void
draw_subplans(List *subplans, AjTour *tour)
{
	List *ancestors = tour->ancestors;
	ListCell *cell;

	foreach(cell, subplans)
	{
		SubPlanState *subplan = lfirst(cell);

		tour->ancestors = lcons(subplan->subplan, list_copy(ancestors));
		draw_eddies(subplan->planstate, tour);
	}
	tour->ancestors = ancestors;
}

static bool
draw_eddies(PlanState *state, AjTour *tour)
{
	List *ancestors = tour->ancestors;
	AjEddy *eddy = aj_eddy_of(state);

	/* Core's walker comes to subplans again, and so may several nodes. */
	if (list_member_ptr(tour->seen, state))
		return false;
	tour->seen = lappend(tour->seen, state);
	if (eddy != NULL)
	{
		const AjWording wording = aj_wording(state, eddy, ancestors, tour->es);

		tour->panels =
			lappend(tour->panels,
					aj_draw_panel(&wording, list_length(tour->panels) + 1));
	}
	tour->ancestors = lcons(state->plan, list_copy(ancestors));
	draw_subplans(state->initPlan, tour);
	draw_subplans(state->subPlan, tour);
	planstate_tree_walker(state, draw_eddies, tour);
	tour->ancestors = ancestors;
	return false;
}

/* EXPLAIN's text is dropped, but the names that it has chosen are of use. */
static List *
draw_plan(QueryDesc *query)
{
	ExplainState *es = NewExplainState();
	AjTour tour = {.es = es};

	ExplainPrintPlan(es, query);
	draw_eddies(query->planstate, &tour);
	return tour.panels;
}

static bool
has_eddy(PlanState *state, void *context)
{
	return aj_eddy_of(state) != NULL ||
		   planstate_tree_walker(state, has_eddy, context);
}

static bool
has_serial_eddy(PlanState *state, void *context)
{
	return (aj_eddy_of(state) != NULL && !state->plan->parallel_aware) ||
		   planstate_tree_walker(state, has_serial_eddy, context);
}

/* Only a parallel eddy tells the leader what it did in a worker. */
static bool
workers_hide_eddy(PlanState *state, void *context)
{
	const bool gathers =
		IsA(state, GatherState) || IsA(state, GatherMergeState);

	return (gathers && has_serial_eddy(outerPlanState(state), context)) ||
		   planstate_tree_walker(state, workers_hide_eddy, context);
}

static PlannedStmt *
plan_select(const char *text)
{
	Query *query = aj_parse_select(text, "a diagram", NULL);

	if (query == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("a diagram can be drawn only of a read-only SELECT"),
			 errhint("EXPLAIN ANALYZE shows the eddies of any statement.")));
	return pg_plan_query(linitial(pg_rewrite_query(query)), text,
						 CURSOR_OPT_PARALLEL_OK, NULL);
}

static List *
run_and_draw(const char *text)
{
	PlannedStmt *plan = plan_select(text);
	QueryDesc *query;
	List *panels;

	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();
	query = CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot,
							None_Receiver, NULL, NULL, INSTRUMENT_ROWS);
	ExecutorStart(query, 0);
	if (!has_eddy(query->planstate, NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "there is nothing to draw, since the query's plan has no eddy"),
			 errhint(
				 "The query needs a join, and \"adaptive_join.enabled\" must not be off. With \"client_min_messages\" at debug2, EXPLAIN says why a join was left to PostgreSQL.")));
	if (workers_hide_eddy(query->planstate, NULL))
		plan->parallelModeNeeded = false;
	aj_run_to_end(query);
	ExecutorFinish(query);
	panels = draw_plan(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	return panels;
}

/* The argument lists the query's text, and then gets its panels. */
static void
draw_query(void *argument)
{
	List *drawing = argument;
	ErrorContextCallback callback = {error_context_stack, aj_point_into_query,
									 linitial(drawing)};

	error_context_stack = &callback;
	lsecond(drawing) = run_and_draw(linitial(drawing));
	error_context_stack = callback.previous;
}

/* Returns an AjPanel for each eddy. */
List *
aj_draw_query(const char *text)
{
	List *drawing = list_make2(unconstify(char *, text), NIL);
	ErrorData *error = aj_try_read_only(draw_query, drawing);

	if (error != NULL)
		ReThrowError(error);
	return lsecond(drawing);
}
