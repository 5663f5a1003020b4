/*-------------------------------------------------------------------------
 *
 * stand_in_hints.c
 *	  A library that uses the planner's hooks as pg_hint_plan does, for other_extensions.py.
 *
 * It plans a statement that has a hint comment under a level of settings of its own,
 * in which only merge joins are enabled, and does not pass its join search on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

static planner_hook_type next_planner;
static join_search_hook_type next_join_search;

/* Whether the innermost statement that is being planned has a hint. */
static bool is_hinted;

static void
disable(const char *setting)
{
	(void) set_config_option(setting, "off", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options,
			   ParamListInfo parameters)
{
	const bool outer_is_hinted = is_hinted;
	const int level =
		text != NULL && strstr(text, "/*+") != NULL ? NewGUCNestLevel() : 0;
	PlannedStmt *plan;

	is_hinted = level > 0;
	PG_TRY();
	{
		if (is_hinted)
		{
			disable("enable_hashjoin");
			disable("enable_nestloop");
		}
		plan = next_planner(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		is_hinted = outer_is_hinted;
		if (level > 0)
			AtEOXact_GUC(true, level);
	}
	PG_END_TRY();
	return plan;
}

static RelOptInfo *
search_joins(PlannerInfo *root, int levels_needed, List *initial_rels)
{
	return is_hinted ? standard_join_search(root, levels_needed, initial_rels) :
					   next_join_search(root, levels_needed, initial_rels);
}

void
_PG_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	next_join_search =
		join_search_hook ? join_search_hook : standard_join_search;
	join_search_hook = search_joins;
}
