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

#include "commands/event_trigger.h"
#include "rewrite/rewriteSupport.h"

#include "continuous/refresh.h"

/* This completes a condition on an object of the class that %s names. */
#define AJ_NO_RULE_NEEDS \
	"NOT EXISTS (SELECT FROM pg_depend n WHERE n.classid = 'pg_rewrite'::regclass AND n.refclassid = '%s'::regclass AND "

AJ_SQL_FUNCTION(aj_forget_dropped);

/* Dropping a member would otherwise drop its extension. */
static void
drop(Oid class, Oid object)
{
	performDeletion(aj_address(class, object, 0), DROP_CASCADE,
					PERFORM_DELETION_INTERNAL | PERFORM_DELETION_QUIETLY |
						PERFORM_DELETION_SKIP_EXTENSIONS);
	CommandCounterIncrement();
}

/* Whether or not it drops them, it locks their tables before the logs, as writers do. */
static void
drop_triggers(AjScript *script, bool drops)
{
	AjSpool *triggers = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT t.oid, t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid "
			"WHERE d.classid = 'pg_trigger'::regclass AND d.refclassid = 'pg_proc'::regclass AND d.refobjid = %u::oid AND t.tgparentid = 0 AND " AJ_NO_RULE_NEEDS
			"n.refobjid = t.oid) ORDER BY 2",
			script->home->capture_function, "pg_trigger"));
	List *tables = NIL;
	List *ids = NIL;
	ListCell *cell;

	while (aj_spool_next(triggers))
	{
		ids = lappend_oid(ids, DatumGetObjectId(aj_spool_value(triggers, 0)));
		tables =
			lappend_oid(tables, DatumGetObjectId(aj_spool_value(triggers, 1)));
	}
	aj_lock_tables(tables, AccessExclusiveLock);
	foreach(cell, drops ? ids : NIL)
	{
		if (SearchSysCacheExists1(
				RELOID, ObjectIdGetDatum(
							list_nth_oid(tables, foreach_current_index(cell)))))
			drop(TriggerRelationId, lfirst_oid(cell));
	}
}

static void
drop_tables(AjScript *script)
{
	AjSpool *tables = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT c.oid FROM pg_depend d JOIN pg_class c ON c.oid = d.objid "
			"WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_extension'::regclass AND d.refobjid = %u::oid "
			"AND d.deptype = 'e' AND c.relname ~ '^adaptive_join_(log|state)_' AND " AJ_NO_RULE_NEEDS
			"n.refobjid = c.oid)",
			script->home->extension, "pg_class"));

	while (aj_spool_next(tables))
		drop(RelationRelationId, DatumGetObjectId(aj_spool_value(tables, 0)));
}

/* The search path must be a safe one. */
void
aj_sweep(const AjInstallation *home, bool with_triggers)
{
	const char *definitions = aj_definitions_sql(home);
	AjScript *script;
	Oid event_trigger;

	aj_lock(AJ_LOCK_HELPERS, InvalidOid, ExclusiveLock);
	script = aj_begin_at_home(home, GetLatestSnapshot());
	drop_triggers(script, with_triggers);
	drop_tables(script);

	aj_sql_run(
		script, AJ_PLAN_SERIAL,
		psprintf("DELETE FROM %s WHERE name NOT IN (SELECT name FROM (%s) d)",
				 aj_sql_helper(script, home->status), definitions));
	event_trigger = get_event_trigger_oid(AJ_EVENT_TRIGGER, true);
	if (OidIsValid(event_trigger) &&
		aj_sql_rows(script, AJ_PLAN_SERIAL, definitions)->count == 0)
		drop(EventTriggerRelationId, event_trigger);
	aj_script_end(script);
}

/*
 * A table that has lost its rule to CASCADE goes too, as a view would.  Returns true if it
 * went, since it may have taken the rules of other queries along.
 */
static bool
finish_drop(const AjInstallation *home, Oid table, bool was_named)
{
	const Oid rule = get_rewrite_oid(table, AJ_RULE_NAME, true);

	if (aj_triggers_of(table, home->guard_function) == NIL)
	{
		aj_forget_needs(home, rule);
		return false;
	}
	if (was_named || OidIsValid(rule))
		return false;
	ereport(NOTICE, (errmsg("drop cascades to continuous query %s",
							aj_sql_table(table))));
	performDeletion(aj_address(RelationRelationId, table, 0), DROP_CASCADE, 0);
	CommandCounterIncrement();
	return true;
}

/* Returns true if it has dropped more. */
static bool
finish_drops(const AjInstallation *home, bool *was_named)
{
	AjScript *script = aj_begin_at_home(home, GetLatestSnapshot());
	AjSpool *tables = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		"SELECT c.oid, original FROM (" AJ_DROPPED_PARTS
		") d JOIN pg_namespace n ON n.nspname = address_names[1]::name "
		"JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = address_names[2]::name");
	bool has_dropped = false;

	while (aj_spool_next(tables))
	{
		*was_named |= DatumGetBool(aj_spool_value(tables, 1));
		has_dropped |= finish_drop(
			home, DatumGetObjectId(aj_spool_value(tables, 0)), *was_named);
	}
	aj_script_end(script);
	return has_dropped;
}

/*
 * The event trigger calls this, with a safe search path.  A restore with --clean drops each
 * part by its name, so then the capturing triggers are left for it to drop.
 */
Datum
aj_forget_dropped(PG_FUNCTION_ARGS)
{
	const AjInstallation *home = aj_find_installation();
	bool was_named = false;

	while (finish_drops(home, &was_named))
		CHECK_FOR_INTERRUPTS();
	aj_sweep(home, !was_named);
	PG_RETURN_VOID();
}
