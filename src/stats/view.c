/*-------------------------------------------------------------------------
 *
 * view.c
 *	  The SQL functions behind pg_stat_adaptive_join.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "stats/table.h"
#include "stats/view.h"

/* The install script of version 1.1 names these directly. */
AJ_SQL_FUNCTION(aj_stat_rows);
AJ_SQL_FUNCTION(aj_stat_reset);

void
aj_stats_publish_view(void)
{
	static AjStatsView view = {aj_stat_rows, aj_stat_reset};

	*find_rendezvous_variable(AJ_STATS_RENDEZVOUS) = &view;
}

static void
put_row(const ReturnSetInfo *result, const AjStatsRow *row, bool shows_id)
{
	const AjStatsCounts *counts = &row->counts;
	Datum values[] = {ObjectIdGetDatum(row->key.user),
					  ObjectIdGetDatum(row->key.database),
					  Int64GetDatum(row->key.query_id),
					  Int64GetDatum(counts->executions),
					  Float8GetDatum(counts->time),
					  Int64GetDatum(counts->route_changes),
					  Int64GetDatum(counts->driver_changes),
					  Int64GetDatum(counts->access_changes),
					  Int64GetDatum(counts->migrations),
					  Int64GetDatum(counts->bytes_spilled),
					  Float8GetDatum(counts->worst_row_ratio),
					  TimestampTzGetDatum(row->first_run),
					  TimestampTzGetDatum(row->last_run)};
	bool nulls[lengthof(values)] = {false, false, !shows_id};

	if (result->setDesc->natts != lengthof(values))
		elog(ERROR, "pg_stat_adaptive_join() has the wrong number of columns");
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* As in pg_stat_statements, other users' query ids need pg_read_all_stats. */
Datum
aj_stat_rows(PG_FUNCTION_ARGS)
{
	const bool sees_all =
		has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	const AjStatsRow *rows;
	int nrows;

	aj_stats_require_view();
	InitMaterializedSRF(fcinfo, 0);
	rows = aj_stats_table_copy(&nrows);
	for (int i = 0; i < nrows; i++)
		put_row((ReturnSetInfo *) fcinfo->resultinfo, &rows[i],
				sees_all || rows[i].key.user == GetUserId());
	return (Datum) 0;
}

Datum
aj_stat_reset(PG_FUNCTION_ARGS)
{
	aj_stats_require_view();
	aj_stats_table_remove(
		(AjStatsKey){PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT64(2)});
	PG_RETURN_VOID();
}
