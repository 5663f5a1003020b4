/*-------------------------------------------------------------------------
 *
 * hints.c
 *	  Notice that another extension is steering the statement's plan.
 *
 * pg_hint_plan passes the join search on only for a statement without hints.  So if it is
 * loaded later, no eddy is ever planned for one with hints.  If it is loaded earlier, it is
 * we who call it, and it does not tell.  But it enforces hints by changing the planner's
 * settings, for which it opens a level of settings around the planner.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/planner.h"
#include "utils/guc.h"

#include "planner/planner.h"

static planner_hook_type previous_planner;

/* The level at which the statement went on to earlier extensions, or 0 if none did. */
static int level_at_start;

static int
current_level(void)
{
	const int level = NewGUCNestLevel();

	AtEOXact_GUC(true, level);
	return level;
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options,
			   ParamListInfo parameters)
{
	const int outer_level = level_at_start;
	PlannedStmt *plan;

	level_at_start = current_level();
	PG_TRY();
	{
		plan = previous_planner(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		level_at_start = outer_level;
	}
	PG_END_TRY();
	return plan;
}

/* For when an earlier extension has taken over the join search. */
void
aj_hints_install(void)
{
	previous_planner = planner_hook;
	if (previous_planner != NULL)
		planner_hook = plan_statement;
}

bool
aj_statement_has_hints(void)
{
	return level_at_start > 0 && current_level() > level_at_start;
}
