/*-------------------------------------------------------------------------
 *
 * log.c
 *	  Read the rows of a table's log that a query has yet to apply, and discard those that all have.
 *
 * A row is pending if the query's last snapshot did not see it and the present one does.
 * Those rows are exactly the difference between the table at the two snapshots, however late
 * their transactions commit.  Reading writes nothing, so queries do not wait for each other.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"

#include "continuous/refresh.h"

/* The row has the position's four fields from this column on. */
AjPosition
aj_position_from(AjScript *script, const AjSpool *status, int column)
{
	return (AjPosition){
		aj_sql_constant(script, XID8OID, aj_spool_value(status, column)),
		aj_sql_constant(script, XID8ARRAYOID,
						aj_spool_value(status, column + 1)),
		aj_sql_constant(script, XID8OID, aj_spool_value(status, column + 2)),
		aj_sql_constant(script, INT8OID, aj_spool_value(status, column + 3))};
}

/* A segment may be InvalidOid, to be left out.  Each branch is one plain scan of an index. */
static char *
pending_sql(AjScript *script, const AjPosition *position, const Oid *logs,
			const char *targets)
{
	const char *ranges[] = {psprintf("xid >= %s", position->horizon),
							psprintf("xid = ANY (%s) AND xid < %s",
									 position->open, position->horizon)};
	List *branches = NIL;

	for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
	{
		for (size_t i = 0; i < lengthof(ranges) && OidIsValid(logs[segment]);
			 i++)
			branches = lappend(
				branches,
				psprintf(
					"SELECT %s FROM %s WHERE %s AND (xid <> %s OR command >= %s)",
					targets, aj_sql_helper(script, logs[segment]), ranges[i],
					position->own, position->command));
	}
	return aj_sql_list(branches, " UNION ALL ");
}

/* Counts changes, in at most so many rows.  At least one segment must be given. */
int64
aj_log_count(AjScript *script, const AjPosition *position, const Oid *logs,
			 int64 limit)
{
	return DatumGetInt64(aj_sql_value(
		script, AJ_PLAN_BY_INDEX,
		psprintf(
			"SELECT count(*) FROM (SELECT FROM (%s) r WHERE sign <> %d LIMIT " INT64_FORMAT
			") r",
			pending_sql(script, position, logs, "sign"), AJ_LOG_REPLACED,
			limit)));
}

/* Returns the netted changes of a table, or NULL if it has none. */
AjSpool *
aj_log_changes(AjRefresh *refresh, const AjPart *table)
{
	List *targets = NIL;
	AjSpool *changes;
	ListCell *cell;

	if (table->source->pending == 0)
		return NULL;
	foreach(cell, aj_tree_fields(refresh->tree, table->returns))
	{
		const AjField *field = lfirst(cell);

		targets = lappend(targets, psprintf(AJ_LOG_COLUMN, field->attribute,
											getBaseType(field->type)));
	}
	targets = lappend(targets, "int8larger(sign, -1)");
	changes = aj_part_rows(refresh, table);
	aj_sql_add(refresh->script, AJ_PLAN_BY_INDEX, changes,
			   pending_sql(refresh->script, &refresh->position,
						   table->source->logs, aj_sql_list(targets, ", ")));
	return aj_spool_finish(refresh->script, changes);
}

static bool
is_locked_for_truncation(Oid log)
{
	Relation table = table_open(log, AccessShareLock);
	const bool is_locked =
		CheckRelationLockedByMe(table, AccessExclusiveLock, false);

	table_close(table, NoLock);
	return is_locked;
}

/*
 * Deleting a large backlog would take longer than recomputing the query, so its segment is
 * truncated if no one else is using it.  Writers then turn to the other.
 */
static bool
truncate_segment(const AjInstallation *home, Oid log, Oid other, Datum horizon,
				 Datum open)
{
	AjScript *script;
	bool is_read;

	if (!aj_helper_is_large(log) || is_locked_for_truncation(other) ||
		!ConditionalLockRelationOid(log, AccessExclusiveLock))
		return false;
	script = aj_begin_at_home(home, GetLatestSnapshot());
	is_read =
		aj_sql_rows(
			script, AJ_PLAN_BY_INDEX,
			psprintf(
				"SELECT FROM %1$s WHERE xid >= %2$s UNION ALL SELECT FROM %1$s WHERE xid = ANY (%3$s) LIMIT 1",
				aj_sql_helper(script, log),
				aj_sql_constant(script, XID8OID, horizon),
				aj_sql_constant(script, XID8ARRAYOID, open)))
			->count == 0;
	if (is_read)
		aj_empty_helper(script, log);
	else
		UnlockRelationOid(log, AccessExclusiveLock);
	aj_script_end(script);
	return is_read;
}

/* Leaves the rows to a later refresh, rather than wait for another query. */
void
aj_log_discard(const AjInstallation *home, const AjSource *source)
{
	AjScript *script;
	AjSpool *least;

	if (!aj_try_lock(AJ_LOCK_DISCARD, source->table, ExclusiveLock) ||
		!aj_try_lock(AJ_LOCK_READERS, source->table, ExclusiveLock))
		return;
	script = aj_begin_at_home(home, GetLatestSnapshot());
	aj_unlock(AJ_LOCK_READERS, source->table, ExclusiveLock);
	least = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT min(horizon), array_agg(xid) FROM (SELECT horizon, unnest(open) AS xid FROM %s WHERE %u::oid = ANY (sources)) r",
			aj_sql_helper(script, home->status), source->table));
	aj_spool_next(least);
	for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
	{
		const Oid log = source->logs[segment];

		if (!truncate_segment(home, log, source->logs[1 - segment],
							  aj_spool_value(least, 0),
							  aj_spool_value(least, 1)))
			aj_sql_run(
				script, AJ_PLAN_BY_INDEX,
				psprintf(
					"DELETE FROM %s WHERE xid < %s AND xid <> ALL (%s)",
					aj_sql_helper(script, log),
					aj_sql_constant(script, XID8OID, aj_spool_value(least, 0)),
					aj_sql_constant(script, XID8ARRAYOID,
									aj_spool_value(least, 1))));
	}
	aj_script_end(script);
}
