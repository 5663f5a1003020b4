/*-------------------------------------------------------------------------
 *
 * adaptive_join_stats.c
 *	  A library of its own, through which SQL reaches the statistics and exclusions.
 *
 * Calling a C function loads its library, and loading adaptive_join turns eddies on.  So
 * the functions point here.  Those of the statistics are passed on, if the server has
 * preloaded that library.  Those that change the exclusions do not need it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "stats/exclusions.h"
#include "stats/view.h"

PG_MODULE_MAGIC;

AJ_SQL_FUNCTION(aj_forward_stat_rows);
AJ_SQL_FUNCTION(aj_forward_stat_reset);
AJ_SQL_FUNCTION(aj_forward_progress);
AJ_SQL_FUNCTION(aj_exclude);
AJ_SQL_FUNCTION(aj_include);
AJ_SQL_FUNCTION(aj_announce_exclusions);

Datum
aj_forward_stat_rows(PG_FUNCTION_ARGS)
{
	return aj_stats_require_view()->rows(fcinfo);
}

Datum
aj_forward_stat_reset(PG_FUNCTION_ARGS)
{
	return aj_stats_require_view()->reset(fcinfo);
}

Datum
aj_forward_progress(PG_FUNCTION_ARGS)
{
	return aj_stats_require_view()->progress(fcinfo);
}

/*
 * Runs a command on the table of exclusions, with the function's argument as $1.  Returns
 * true if it changed a row.  The table is in the function's own schema, wherever that is.
 */
static bool
change_exclusions(FunctionCallInfo fcinfo, const char *verb, const char *rest)
{
	const Oid function = fcinfo->flinfo->fn_oid;
	const char *table = quote_qualified_identifier(
		get_namespace_name(get_func_namespace(function)), AJ_EXCLUSIONS_TABLE);
	Oid type = INT8OID;
	bool has_changed;

	if (PG_ARGISNULL(0))
		ereport(
			ERROR,
			(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			 errmsg("query id must not be null"),
			 errhint(
				 "The statistics show other users' query ids only to roles with the privileges of \"pg_read_all_stats\".")));
	if (PG_GETARG_INT64(0) == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("query id must not be 0"),
			 errdetail(
				 "All statements that have no query id share that value.")));
	PreventCommandIfReadOnly(psprintf("%s()", get_func_name(function)));

	SPI_connect();
	if (SPI_execute_with_args(psprintf("%s %s %s", verb, table, rest), 1, &type,
							  &PG_GETARG_DATUM(0), NULL, false, 0) < 0)
		elog(ERROR, "could not change %s", table);
	has_changed = SPI_processed > 0;
	SPI_finish();
	return has_changed;
}

Datum
aj_exclude(PG_FUNCTION_ARGS)
{
	const bool has_changed = change_exclusions(
		fcinfo, "INSERT INTO", "VALUES ($1) ON CONFLICT DO NOTHING");

	/* This is no error, since other connections may have another setting. */
	if (!IsQueryIdEnabled())
		ereport(
			WARNING,
			(errmsg("this connection computes no query ids"),
			 errdetail(
				 "The exclusion is stored, but applies only in connections that do."),
			 errhint("Set \"compute_query_id\" to \"on\".")));
	PG_RETURN_BOOL(has_changed);
}

Datum
aj_include(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		change_exclusions(fcinfo, "DELETE FROM", "WHERE queryid = $1"));
}

/* A trigger announces the changes, so that those of a restore are noticed too. */
Datum
aj_announce_exclusions(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "aj_announce_exclusions() was not called by a trigger");
	CacheInvalidateRelcacheByRelid(AJ_EXCLUSIONS_SIGNAL);
	return PointerGetDatum(NULL);
}
