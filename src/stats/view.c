/*-------------------------------------------------------------------------
 *
 * view.c
 *	  The SQL functions behind pg_stat_adaptive_join and pg_stat_progress_adaptive_join.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "stats/progress.h"
#include "stats/table.h"
#include "stats/view.h"

/* pg_stat_adaptive_join() has only the columns of version 1.1, which are the first. */
#define AJ_COLUMNS_IN_1_1 13

/* The install script of version 1.1 names these directly. */
AJ_SQL_FUNCTION(aj_stat_rows);
AJ_SQL_FUNCTION(aj_stat_reset);

static Datum progress_rows(PG_FUNCTION_ARGS);

void
aj_stats_publish_view(void)
{
	static AjStatsView view = {aj_stat_rows, aj_stat_reset, progress_rows};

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
					  TimestampTzGetDatum(row->last_run),
					  Float8GetDatum(counts->max_time),
					  Int64GetDatum(counts->cancelled)};
	bool nulls[lengthof(values)] = {false, false, !shows_id};

	if (result->setDesc->natts != lengthof(values) &&
		result->setDesc->natts != AJ_COLUMNS_IN_1_1)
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

/* A name from another database may be in another encoding. */
static Datum
driver_name(AjProgress *row)
{
	if (!pg_verifymbstr(row->driver, (int) strlen(row->driver), true))
	{
		for (char *c = row->driver; *c != '\0'; c++)
			*c = IS_HIGHBIT_SET(*c) ? '?' : *c;
	}
	return CStringGetTextDatum(row->driver);
}

/* As in core's progress views, anyone may see the first two columns. */
static void
put_progress(const ReturnSetInfo *result, AjProgress *row, bool shows_details)
{
	Datum values[] = {Int32GetDatum(row->pid),
					  ObjectIdGetDatum(row->database),
					  Int32GetDatum(row->leader_pid),
					  Int64GetDatum(row->query_id),
					  driver_name(row),
					  Float8GetDatum(row->fraction_done),
					  Int64GetDatum(row->rows_out),
					  Int64GetDatum(row->memory),
					  Int64GetDatum(row->disk)};
	bool nulls[lengthof(values)] = {false, false, row->leader_pid == 0};

	if (result->setDesc->natts != lengthof(values))
		elog(ERROR, "adaptive_join_progress() has the wrong number of columns");
	for (int i = 2; i < result->setDesc->natts; i++)
		nulls[i] |= !shows_details;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static Datum
progress_rows(PG_FUNCTION_ARGS)
{
	const bool sees_all =
		has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	List *rows = aj_progress_copy();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, rows)
	{
		AjProgress *row = lfirst(cell);

		put_progress((ReturnSetInfo *) fcinfo->resultinfo, row,
					 sees_all || has_privs_of_role(GetUserId(), row->user));
	}
	return (Datum) 0;
}
