/*-------------------------------------------------------------------------
 *
 * statement.c
 *	  Do what must come before or after the planning of a whole statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "planner/cache.h"
#include "planner/statement.h"
#include "planner/subquery/subquery.h"
#include "planner/twin/twin.h"
#include "settings.h"
#include "stats/exclusions.h"

static planner_hook_type previous_planner;

/* These are the cursor options of the statement that is being planned. */
static int present_options;

/*
 * Might WHERE CURRENT OF come to search the plan for its scan?  It cannot rely on finding that in
 * one that may have workers.
 */
bool
aj_may_be_cursor(void)
{
	return (present_options & CURSOR_OPT_PARALLEL_OK) == 0;
}

static bool
has_subqueries(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->lateral)
			return true;
	}
	return statement->subplans != NIL;
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options,
			   ParamListInfo parameters)
{
	const double outer_growth = aj_jit_begin();
	const int outer_options = present_options;
	PlannedStmt *statement;

	if (aj_enabled != AJ_ENABLED_OFF)
		aj_remove_needless_limits(query, parameters);
	present_options = options;
	PG_TRY();
	statement = (previous_planner ? previous_planner : standard_planner)(
		query, text, options, parameters);
	PG_FINALLY();
	present_options = outer_options;
	PG_END_TRY();
	if (has_subqueries(statement))
	{
		aj_cache_tag_plan(&statement->invalItems);
		if (aj_enabled != AJ_ENABLED_OFF &&
			!aj_is_excluded((int64) query->queryId))
			aj_adapt_subqueries(
				statement,
				(options & (CURSOR_OPT_SCROLL | CURSOR_OPT_FAST_PLAN)) != 0);
	}
	aj_jit_finish(statement, outer_growth);
	return statement;
}

void
aj_statement_install(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_statement;
}
