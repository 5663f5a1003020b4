/*-------------------------------------------------------------------------
 *
 * adaptive_join.c
 *	  Library entry point and settings.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "compat.h"
#include "continuous/continuous.h"
#include "keyed/keyed.h"
#include "node/node.h"
#include "planner/cache.h"
#include "planner/planner.h"
#include "policy/routing.h"
#include "settings.h"
#include "source/param_scan.h"
#include "stats/exclusions.h"
#include "stats/stats.h"

PG_MODULE_MAGIC;

/* Larger batches leave the processor's cache; smaller ones route too often. */
#define AJ_DEFAULT_BATCH_SIZE 1024

/*
 * The default is that of pg_stat_statements.  The maximum keeps the statistics small
 * enough to be copied in one piece.
 */
#define AJ_DEFAULT_MAX_TRACKED 5000
#define AJ_MOST_TRACKED 1000000

int aj_enabled = AJ_ENABLED_ON;
int aj_state = AJ_STATE_AUTO;
int aj_read_in_turn = AJ_TURNS_AUTO;
int aj_routing = 0;
int aj_migration = AJ_MIGRATION_COST;
bool aj_aggregate_pushdown = true;
int aj_batch_size = AJ_DEFAULT_BATCH_SIZE;
int aj_seed = 0;
int aj_stock_budget = -1;
bool aj_flat_explain = false;
int aj_max_tracked = AJ_DEFAULT_MAX_TRACKED;

static const struct config_enum_entry enabled_values[] = {
	{"on", AJ_ENABLED_ON, false},		{"off", AJ_ENABLED_OFF, false},
	{"force", AJ_ENABLED_FORCE, false}, {"true", AJ_ENABLED_ON, true},
	{"false", AJ_ENABLED_OFF, true},	{"yes", AJ_ENABLED_ON, true},
	{"no", AJ_ENABLED_OFF, true},		{"1", AJ_ENABLED_ON, true},
	{"0", AJ_ENABLED_OFF, true},		{NULL, 0, false},
};

static const struct config_enum_entry state_values[] = {
	{"auto", AJ_STATE_AUTO, false},
	{"stem", AJ_STATE_STEM, false},
	{"stair", AJ_STATE_STAIR, false},
	{"shj", AJ_STATE_SHJ, false},
	{NULL, 0, false},
};

static const struct config_enum_entry turns_values[] = {
	{"auto", AJ_TURNS_AUTO, false},
	{"on", AJ_TURNS_ON, false},
	{"off", AJ_TURNS_OFF, false},
	{NULL, 0, false},
};

static const struct config_enum_entry migration_values[] = {
	{"cost", AJ_MIGRATION_COST, false},
	{"follow", AJ_MIGRATION_FOLLOW, false},
	{"off", AJ_MIGRATION_OFF, false},
	{"random", AJ_MIGRATION_RANDOM, false},
	{NULL, 0, false},
};

const EState *aj_uninterrupted_query;

static ExecutorRun_hook_type previous_run;

PGDLLEXPORT void _PG_init(void);

/* These three functions take the variable's initial value as the setting's default. */
static void
define_enum(const char *name, const char *description, int *variable,
			const struct config_enum_entry *values)
{
	DefineCustomEnumVariable(name, description, NULL, variable, *variable,
							 values, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							 NULL);
}

static void
define_int(const char *name, const char *description, int *variable, int min)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, min,
							INT_MAX, PGC_USERSET, GUC_EXPLAIN, NULL, NULL,
							NULL);
}

static void
define_bool(const char *name, const char *description, bool *variable)
{
	DefineCustomBoolVariable(name, description, NULL, variable, *variable,
							 PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
}

/* This runs only during preloading, since a postmaster's setting cannot be defined later. */
static void
install_statistics(void)
{
	DefineCustomIntVariable(
		"adaptive_join.max_tracked",
		"Sets the most statements that pg_stat_adaptive_join keeps.",
		"Zero turns the statistics off.", &aj_max_tracked, aj_max_tracked, 0,
		AJ_MOST_TRACKED, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	if (aj_max_tracked > 0)
		aj_stats_install();
}

static void
run_executor(AJ_RUN_PARAMETERS)
{
	const EState *outer = aj_uninterrupted_query;

	aj_cache_check_plan(query->plannedstmt);
	aj_uninterrupted_query = count == 0 ? query->estate : NULL;
	(previous_run ? previous_run : standard_ExecutorRun)(AJ_RUN_ARGUMENTS);
	aj_uninterrupted_query = outer;
}

void
_PG_init(void)
{
	DefineCustomEnumVariable(
		"adaptive_join.enabled", "Sets which joins run in an eddy.", NULL,
		&aj_enabled, aj_enabled, enabled_values, PGC_USERSET, GUC_EXPLAIN, NULL,
		aj_cache_assign_enabled, NULL);
	DefineCustomBoolVariable("adaptive_join.aggregate_pushdown",
							 "Lets an eddy compute the aggregate above it.",
							 NULL, &aj_aggregate_pushdown,
							 aj_aggregate_pushdown, PGC_USERSET, GUC_EXPLAIN,
							 NULL, aj_cache_assign_pushdown, NULL);
	define_enum("adaptive_join.state",
				"Sets how an eddy stores the rows that it joins.", &aj_state,
				state_values);
	define_enum("adaptive_join.read_in_turn",
				"Sets whether an eddy with SteMs reads its inputs in turn.",
				&aj_read_in_turn, turns_values);
	define_enum("adaptive_join.routing",
				"Sets how an eddy orders its filters and joins.", &aj_routing,
				aj_routing_values());
	define_enum("adaptive_join.migration",
				"Sets when an eddy moves stored intermediate results.",
				&aj_migration, migration_values);
	define_int("adaptive_join.batch_size",
			   "Sets the most rows that an eddy routes together.",
			   &aj_batch_size, 1);
	define_int("adaptive_join.seed", "Picks the draws of an eddy's lottery.",
			   &aj_seed, INT_MIN);
	define_int(
		"adaptive_join.stock_budget",
		"Sets the work, in rows, that PostgreSQL's own plan may do before an eddy takes over.",
		&aj_stock_budget, -1);
	define_bool("adaptive_join.flat_explain",
				"Words an eddy's text plan so that plan viewers can read it.",
				&aj_flat_explain);
	if (process_shared_preload_libraries_in_progress)
	{
		install_statistics();
		aj_workers_install();
	}
	MarkGUCPrefixReserved("adaptive_join");

	RegisterCustomScanMethods(&aj_scan_methods);
	RegisterCustomScanMethods(&aj_combiner_methods);
	RegisterCustomScanMethods(&aj_feeder_methods);
	RegisterCustomScanMethods(&aj_incumbent_methods);
	RegisterCustomScanMethods(&aj_keyed_scan_methods);
	RegisterCustomScanMethods(&aj_membership_methods);
	aj_planner_install();
	aj_exclusions_install();
	previous_run = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;

	/* Joins planned before the library was loaded lack the tags of planner/cache.c. */
	ResetPlanCache();
}
