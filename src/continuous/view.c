/*-------------------------------------------------------------------------
 *
 * view.c
 *	  The rows of adaptive_join_continuous_queries.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "continuous/refresh.h"

AJ_SQL_FUNCTION(aj_continuous_queries);

typedef enum AjViewColumn
{
	AJ_VIEW_NAME,
	AJ_VIEW_DEFINITION,
	AJ_VIEW_INTERVAL,
	AJ_VIEW_PENDING,
	AJ_VIEW_REFRESHED,
	AJ_VIEW_DURATION,
	AJ_VIEW_RECOMPUTED,
	AJ_VIEW_ERROR,
	AJ_VIEW_COLUMNS
} AjViewColumn;

/* A segment that is being truncated has nothing pending, so it is not waited for. */
static int64
count_pending(AjScript *script, const AjPosition *position, ArrayType *sources)
{
	int64 pending = 0;

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(sources), ARR_DIMS(sources));
		 i++)
	{
		for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
		{
			const Oid logs[AJ_LOG_SEGMENTS] = {aj_find_helper(
				aj_log_name(((Oid *) ARR_DATA_PTR(sources))[i], segment),
				script->home->schema, script->home->keeper)};

			if (!OidIsValid(logs[0]) ||
				!ConditionalLockRelationOid(logs[0], AccessShareLock))
				continue;
			if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(logs[0])))
				pending += aj_log_count(script, position, logs, PG_INT64_MAX);
		}
	}
	return pending;
}

/* An error's text may quote rows, so only the owner sees it. */
static void
add_status(AjScript *script, const AjDefinition *definition, Datum *values,
		   bool *nulls)
{
	const bool is_owner = has_privs_of_role(GetUserId(), definition->owner);
	AjSpool *status = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT refreshed, duration, recomputed, error, sources, horizon, open, own, command FROM %s WHERE name = %u::oid",
			aj_sql_helper(script, script->home->status), definition->table));
	const int shown = AJ_VIEW_COLUMNS - AJ_VIEW_REFRESHED;

	if (aj_spool_next(status))
	{
		const AjPosition position = aj_position_from(script, status, shown + 1);

		memcpy(values + AJ_VIEW_REFRESHED, status->slot->tts_values,
			   sizeof(Datum) * shown);
		memcpy(nulls + AJ_VIEW_REFRESHED, status->slot->tts_isnull,
			   sizeof(bool) * shown);
		nulls[AJ_VIEW_ERROR] |= !is_owner;
		nulls[AJ_VIEW_PENDING] =
			nulls[AJ_VIEW_REFRESHED] ||
			!(is_owner ||
			  has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS));
		if (!nulls[AJ_VIEW_PENDING])
			values[AJ_VIEW_PENDING] = Int64GetDatum(count_pending(
				script, &position,
				DatumGetArrayTypeP(aj_spool_value(status, shown))));
	}
	aj_spool_free(script, status);
}

static void
add_query(AjScript *script, Oid id, const ReturnSetInfo *result)
{
	Relation table = try_relation_open(id, AccessShareLock);
	const AjDefinition *definition =
		table != NULL ? aj_read_definition(script->home, table) : NULL;
	Datum values[AJ_VIEW_COLUMNS] = {0};
	bool nulls[AJ_VIEW_COLUMNS];

	if (table != NULL)
		relation_close(table, AccessShareLock);
	if (definition == NULL)
		return;
	for (int i = 0; i < AJ_VIEW_COLUMNS; i++)
		nulls[i] = i > AJ_VIEW_INTERVAL ||
				   (i == AJ_VIEW_INTERVAL && definition->interval == 0);
	values[AJ_VIEW_NAME] = ObjectIdGetDatum(id);
	values[AJ_VIEW_DEFINITION] =
		CStringGetTextDatum(pg_get_querydef(definition->query, true));
	values[AJ_VIEW_INTERVAL] = DirectFunctionCall1(
		interval_justify_hours,
		IntervalPGetDatum(&(Interval){.time = definition->interval}));

	/* A standby cannot read unlogged tables. */
	if (!RecoveryInProgress())
		add_status(script, definition, values, nulls);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* The function has a safe search path. */
Datum
aj_continuous_queries(PG_FUNCTION_ARGS)
{
	const AjInstallation *home = aj_find_installation();
	AjScript *script = aj_begin_at_home(home, GetActiveSnapshot());
	AjSpool *tables =
		aj_sql_rows(script, AJ_PLAN_SERIAL,
					psprintf("SELECT DISTINCT name FROM (%s) d ORDER BY 1",
							 aj_definitions_sql(home)));

	InitMaterializedSRF(fcinfo, 0);
	while (aj_spool_next(tables))
		add_query(script, DatumGetObjectId(aj_spool_value(tables, 0)),
				  (ReturnSetInfo *) fcinfo->resultinfo);
	aj_script_end(script);
	PG_RETURN_VOID();
}
