/*-------------------------------------------------------------------------
 *
 * sweep.c
 *	  Drop the helpers that no continuous query needs any more.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_event_trigger.h"
#include "catalog/pg_extension.h"
#include "commands/event_trigger.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"

#include "continuous/refresh.h"

/* This completes a condition on an object of the class that %s names. */
#define AJ_NO_RULE_NEEDS \
	"NOT EXISTS (SELECT FROM pg_depend n WHERE n.classid = 'pg_rewrite'::regclass AND n.refclassid = '%s'::regclass AND "

AJ_SQL_FUNCTION(aj_forget_dropped);

static void
drop(Oid class, Oid object, int column)
{
	performDeletion(aj_address(class, object, column), DROP_CASCADE,
					PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY);
	CommandCounterIncrement();
}

/* This locks the tables out, so it comes before the logs, as it does for writers. */
static void
drop_triggers(AjScript *script)
{
	AjRows *triggers = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT t.oid, t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid "
			"WHERE d.classid = 'pg_trigger'::regclass AND d.refclassid = 'pg_proc'::regclass AND d.refobjid = %u::oid AND t.tgparentid = 0 AND " AJ_NO_RULE_NEEDS
			"n.refobjid = t.oid) ORDER BY 2",
			script->home->capture_function, "pg_trigger"));
	List *tables = NIL;
	List *ids = NIL;
	ListCell *cell;

	while (aj_rows_next(triggers))
	{
		ids = lappend_oid(ids, DatumGetObjectId(aj_rows_value(triggers, 0)));
		tables =
			lappend_oid(tables, DatumGetObjectId(aj_rows_value(triggers, 1)));
	}
	aj_lock_tables(tables, AccessExclusiveLock);
	foreach(cell, ids)
	{
		if (SearchSysCacheExists1(
				RELOID, ObjectIdGetDatum(
							list_nth_oid(tables, foreach_current_index(cell)))))
			drop(TriggerRelationId, lfirst_oid(cell), 0);
	}
}

static char *
helpers_sql(const AjInstallation *home, const char *kinds)
{
	return psprintf(
		"SELECT c.oid FROM pg_depend d JOIN pg_class c ON c.oid = d.objid "
		"WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_extension'::regclass AND d.refobjid = %u::oid "
		"AND d.deptype = 'e' AND c.relname ~ '^adaptive_join_(%s)_'",
		home->extension, kinds);
}

static void
drop_tables(AjScript *script)
{
	AjRows *tables = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf("%s AND " AJ_NO_RULE_NEEDS "n.refobjid = c.oid)",
				 helpers_sql(script->home, "log|state"), "pg_class"));

	while (aj_rows_next(tables))
	{
		const Oid table = DatumGetObjectId(aj_rows_value(tables, 0));

		deleteDependencyRecordsForClass(RelationRelationId, table,
										ExtensionRelationId,
										DEPENDENCY_EXTENSION);
		CommandCounterIncrement();
		drop(RelationRelationId, table, 0);
	}
}

/* A column of a log that is in use stays until the next sweep, since it does no harm. */
static void
drop_columns(AjScript *script)
{
	AjRows *columns = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT attrelid, attnum FROM pg_attribute WHERE attrelid IN (%s) AND attnum > %d AND NOT attisdropped AND " AJ_NO_RULE_NEEDS
			"n.refobjid = attrelid AND n.refobjsubid = attnum)",
			helpers_sql(script->home, "log"), AJ_LOG_HEADER_COLUMNS,
			"pg_class"));

	while (aj_rows_next(columns))
	{
		const Oid log = DatumGetObjectId(aj_rows_value(columns, 0));

		if (ConditionalLockRelationOid(log, AccessExclusiveLock))
			drop(RelationRelationId, log,
				 DatumGetInt16(aj_rows_value(columns, 1)));
	}
}

/* The search path must be a safe one. */
void
aj_sweep(const AjInstallation *home)
{
	const char *definitions = aj_definitions_sql(home);
	AjScript *script;
	Oid event_trigger;

	aj_lock(AJ_LOCK_HELPERS, InvalidOid, ExclusiveLock);
	script = aj_script_begin(home, GetLatestSnapshot());
	drop_triggers(script);
	drop_tables(script);
	drop_columns(script);
	aj_sql_run(
		script, AJ_PLAN_SERIAL,
		psprintf("DELETE FROM %s WHERE name NOT IN (SELECT name FROM (%s) d)",
				 aj_sql_helper(script, home->status), definitions));
	event_trigger = get_event_trigger_oid(AJ_EVENT_TRIGGER, true);
	if (OidIsValid(event_trigger) &&
		aj_sql_rows(script, AJ_PLAN_SERIAL, definitions)->count == 0)
		drop(EventTriggerRelationId, event_trigger, 0);
	aj_script_end(script);
}

/*
 * A table that has lost its rule to CASCADE goes too, as a view would.  Returns true if it
 * went, since it may have taken the rules of other queries along.
 */
static bool
finish_drop(const AjInstallation *home, Oid table, bool was_named)
{
	const bool has_guard = aj_triggers_of(table, home->guard_function) != NIL;
	const bool has_rule =
		OidIsValid(get_rewrite_oid(table, AJ_RULE_NAME, true));

	if (was_named && has_guard != has_rule)
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("cannot drop a part of continuous query \"%s\"",
							   get_rel_name(table)),
						errhint("Use DROP TABLE to drop the whole.")));
	if (!has_guard || has_rule)
		return false;
	ereport(NOTICE, (errmsg("drop cascades to continuous query %s",
							aj_sql_table(table))));
	performDeletion(aj_address(RelationRelationId, table, 0), DROP_CASCADE, 0);
	CommandCounterIncrement();
	return true;
}

/* Returns true if it has dropped more. */
static bool
finish_drops(const AjInstallation *home)
{
	AjScript *script = aj_script_begin(home, GetLatestSnapshot());
	AjRows *tables = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		"SELECT c.oid, original FROM (" AJ_DROPPED_PARTS
		") d JOIN pg_namespace n ON n.nspname = address_names[1]::name "
		"JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = address_names[2]::name");
	bool has_dropped = false;

	while (aj_rows_next(tables))
		has_dropped |=
			finish_drop(home, DatumGetObjectId(aj_rows_value(tables, 0)),
						DatumGetBool(aj_rows_value(tables, 1)));
	aj_script_end(script);
	return has_dropped;
}

/* The event trigger calls this, with a safe search path. */
Datum
aj_forget_dropped(PG_FUNCTION_ARGS)
{
	const AjInstallation *home = aj_find_installation();

	while (finish_drops(home))
		CHECK_FOR_INTERRUPTS();
	aj_sweep(home);
	PG_RETURN_VOID();
}
