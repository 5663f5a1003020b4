/*-------------------------------------------------------------------------
 *
 * refresh.c
 *	  Refresh a continuous query: take the locks and the snapshot, decide what to trust, and record the outcome.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "parser/parse_coerce.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "continuous/refresh.h"

/*
 * Where rows may yet change unseen, the next refresh must recompute too.  So must the one
 * after, if that has a transaction's snapshot, which may be from before the change.
 */
#define AJ_OWED_IF_UNSETTLED 2

AJ_SQL_FUNCTION(aj_refresh_continuous);

/* The columns that claim_status() returns. */
typedef enum AjStatusColumn
{
	AJ_STATUS_FINGERPRINTS,
	AJ_STATUS_OWED,
	AJ_STATUS_IS_OWN,
	AJ_STATUS_SINCE,
	AJ_STATUS_RECOMPUTING,
	AJ_STATUS_CLOCK,
	AJ_STATUS_POSITION
} AjStatusColumn;

/* A refresh that is under way in this process.  A trigger of its table may start another. */
typedef struct AjActive
{
	Oid table;
	const char *name;
	const struct AjActive *outer;
} AjActive;

static const AjActive *active;

/*
 * A crash empties the logs, but prepared transactions outlast it, and may commit with their
 * changes gone from there.  Returns the time of the oldest, or the end of time.
 */
static TimestampTz
oldest_prepared(const AjInstallation *home)
{
	AjScript *script;
	Datum oldest;

	if (max_prepared_xacts == 0)
		return DT_NOEND;
	script = aj_begin_at_home(home, GetActiveSnapshot());
	oldest = aj_sql_value(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"SELECT coalesce(min(prepared), 'infinity') FROM pg_prepared_xact() WHERE dbid = %u::oid",
			MyDatabaseId));
	aj_script_end(script);
	return DatumGetTimestampTz(oldest);
}

/* If the snapshot is the transaction's, this fails unless it sees the last refresh. */
static AjSpool *
claim_status(const AjRefresh *refresh)
{
	AjScript *script = refresh->script;
	AjSpool *status = aj_sql_rows(
		script, AJ_PLAN_SERIAL,
		psprintf(
			"INSERT INTO %s (name) VALUES (%u) ON CONFLICT (name) DO UPDATE SET error = NULL "
			"RETURNING fingerprints, owed, own = pg_current_xact_id(), since, recomputing, clock, horizon, open, own, command",
			aj_sql_helper(script, script->home->status),
			refresh->definition->table));

	aj_spool_next(status);
	return status;
}

/* This changes with the definition, the helper tables, and the guard's being disabled. */
static uint64
fingerprint_query(const AjRefresh *refresh)
{
	const AjTrigger *guard = linitial(aj_triggers_of(
		refresh->definition->table, refresh->tree->home->guard_function));

	return hash_combine64(
		hash_combine64(refresh->tree->shape, refresh->tree->helpers),
		hash_combine64(guard->id, guard->version));
}

static bool
has_fingerprint(const AjSpool *status, uint64 fingerprint)
{
	ArrayType *known =
		DatumGetArrayTypeP(aj_spool_value(status, AJ_STATUS_FINGERPRINTS));

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(known), ARR_DIMS(known)); i++)
	{
		if (((const uint64 *) ARR_DATA_PTR(known))[i] == fingerprint)
			return true;
	}
	return false;
}

/*
 * Marks the sources whose logs are complete, and returns true if all are.  Sets how many of
 * the next refreshes must recompute.
 */
static bool
decide_trust(const AjRefresh *refresh, const AjSpool *status,
			 TimestampTz prepared, int *owed)
{
	const int was_owed = DatumGetInt32(aj_spool_value(status, AJ_STATUS_OWED));
	const bool is_known = has_fingerprint(status, fingerprint_query(refresh));
	const bool awaits_prepared =
		prepared <=
		DatumGetTimestampTz(aj_spool_value(status, AJ_STATUS_SINCE));
	bool is_unsettled = awaits_prepared;
	bool is_same = is_known;
	ListCell *cell;

	foreach(cell, refresh->tree->sources)
	{
		AjSource *source = lfirst(cell);
		const bool source_is_same =
			is_known && has_fingerprint(status, source->fingerprint);

		source->is_trusted =
			source_is_same && was_owed == 0 && !source->is_unsettled;
		is_same &= source_is_same;
		is_unsettled |= source->is_unsettled;
	}
	if (is_unsettled)
		*owed = AJ_OWED_IF_UNSETTLED;
	else if (!IsolationUsesXactSnapshot())
		*owed = 0;
	else
		*owed = Max(was_owed -
						!DatumGetBool(aj_spool_value(status, AJ_STATUS_IS_OWN)),
					!is_same);
	return is_same && was_owed == 0 && !is_unsettled;
}

/* Must come before any trigger of the result can have changed a source. */
static char *
position_sql(const AjRefresh *refresh)
{
	List *sources = NIL;
	List *fingerprints =
		list_make1(psprintf(INT64_FORMAT, (int64) fingerprint_query(refresh)));
	ListCell *cell;

	foreach(cell, refresh->tree->sources)
	{
		const AjSource *source = lfirst(cell);

		sources = lappend(sources, psprintf("%u", source->table));
		fingerprints = lappend(
			fingerprints, psprintf(INT64_FORMAT, (int64) source->fingerprint));
	}
	return psprintf(
		"sources = '{%s}', fingerprints = '{%s}', horizon = pg_snapshot_xmax(pg_current_snapshot()), "
		"open = ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())) || pg_current_xact_id(), "
		"own = pg_current_xact_id(), command = %u, clock = now()",
		aj_sql_list(sources, ","), aj_sql_list(fingerprints, ","),
		GetCurrentCommandId(false));
}

static void
update_ranges(AjRefresh *refresh)
{
	ListCell *part;
	ListCell *ranges;

	foreach(part, refresh->tree->parts)
	{
		foreach(ranges, ((AjPart *) lfirst(part))->ranges)
			aj_ranges_update(refresh, lfirst(ranges));
	}
}

/* All locks are held by now, but for those that keep the logs' rows until this query is known to read them. */
static int64
refresh_at_snapshot(AjRefresh *refresh, TimestampTz start)
{
	const AjInstallation *home = refresh->tree->home;
	const TimestampTz prepared = oldest_prepared(home);
	const AjSpool *status;
	const char *position;
	const char *began;
	double recomputing;
	double forecast;
	int64 count = -1;
	bool is_trusted;
	int owed;
	ListCell *cell;

	foreach(cell, refresh->tree->sources)
		aj_lock(AJ_LOCK_READERS, ((AjSource *) lfirst(cell))->table, ShareLock);
	refresh->script = aj_begin_at_home(home, GetTransactionSnapshot());
	status = claim_status(refresh);
	position = position_sql(refresh);
	began = aj_sql_constant(refresh->script, TIMESTAMPTZOID,
							TimestampTzGetDatum(start));
	is_trusted = decide_trust(refresh, status, prepared, &owed);
	foreach(cell, is_trusted ? refresh->tree->sources : NIL)
		aj_unlock(AJ_LOCK_READERS, ((AjSource *) lfirst(cell))->table,
				  ShareLock);
	refresh->position =
		aj_position_from(refresh->script, status, AJ_STATUS_POSITION);
	refresh->before =
		DatumGetTimestampTz(aj_spool_value(status, AJ_STATUS_CLOCK));
	refresh->now = GetCurrentTransactionStartTimestamp();
	recomputing = DatumGetFloat8(aj_spool_value(status, AJ_STATUS_RECOMPUTING));

	forecast = aj_forecast_changes(refresh, recomputing);
	update_ranges(refresh);
	if (is_trusted)
		count = aj_apply_changes(refresh, forecast, recomputing);
	is_trusted = count >= 0;
	if (!is_trusted)
		count = aj_recompute(refresh, &recomputing);

	aj_sql_run(
		refresh->script, AJ_PLAN_SERIAL,
		psprintf(
			"UPDATE %s SET %s, owed = %d, recomputing = %.0f, recomputed = %s, refreshed = %s, duration = clock_timestamp() - %s, attempted = %s WHERE name = %u::oid",
			aj_sql_helper(refresh->script, home->status), position, owed,
			recomputing, is_trusted ? "false" : "true", began, began, began,
			refresh->definition->table));
	aj_script_end(refresh->script);
	return count;
}

static void
adopt_settings(const AjDefinition *definition)
{
	ListCell *cell;

	foreach(cell, definition->settings)
	{
		const char *setting = lfirst(cell);
		const size_t length = strcspn(setting, "=");

		aj_set_for_now(pnstrdup(setting, length),
					   setting + length + (setting[length] != '\0'));
	}
	aj_set_for_now("search_path", "pg_catalog, pg_temp");
	aj_set_for_now("row_security", "off");

	/* The estimates for changes are guesses, and there are many statements. */
	aj_set_for_now("jit", "off");
}

/* A dump prints NULLIF and its like without their operators' schemas, so a restore may change their types. */
static void
adopt_types(const AjDefinition *definition, const AjTree *tree)
{
	ListCell *output;
	ListCell *type;

	forboth(output, tree->outputs, type, definition->types)
	{
		AjField *field = lfirst(output);
		const Var *column = lfirst(type);

		if (field->type == column->vartype)
			continue;
		field->expression = coerce_to_specific_type_typmod(
			NULL, field->expression, column->vartype, column->vartypmod,
			"a continuous query");
		field->type = column->vartype;
		field->typmod = column->vartypmod;
		field->collation = column->varcollid;
	}
}

static int64
refresh_as_owner(const AjInstallation *home, const AjDefinition *definition,
				 bool is_worker)
{
	const TimestampTz start = GetCurrentTimestamp();
	AjRefresh refresh = {definition};
	int64 count = 0;
	ListCell *cell;

	/* A restore makes the event trigger last, after the triggers that deliver alerts. */
	if (is_worker && !OidIsValid(get_event_trigger_oid(AJ_EVENT_TRIGGER, true)))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the database is still being restored, or adaptive_join_refresh() must be called once")));
	adopt_settings(definition);
	refresh.tree = aj_translate(home, definition->query);
	adopt_types(definition, refresh.tree);
	foreach(cell, refresh.tree->sources)
		aj_check_source_rights(lfirst(cell), ACL_SELECT);
	foreach(cell, refresh.tree->parts)
	{
		if (((AjPart *) lfirst(cell))->kind == AJ_PART_BLOCK)
			aj_find_ranges(refresh.tree, lfirst(cell));
	}
	do
	{
		aj_install_helpers(definition, refresh.tree);
		count += refresh_at_snapshot(&refresh, start);
	} while (aj_partitions_have_changed(refresh.tree));
	foreach(cell, refresh.tree->sources)
		aj_log_discard(home, lfirst(cell));
	return count;
}

static void
require_ownership(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

	if (tuple == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table)));
	if (!has_privs_of_role(GetUserId(),
						   ((Form_pg_class) GETSTRUCT(tuple))->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
	ReleaseSysCache(tuple);
}

static AjDefinition *
lock_query(const AjInstallation *home, Oid table)
{
	Relation relation;
	AjDefinition *definition;

	/* The first check keeps strangers from queueing for the locks. */
	require_ownership(table);
	aj_lock(AJ_LOCK_REFRESH, table, ExclusiveLock);
	relation = try_relation_open(table, RowExclusiveLock);
	require_ownership(table);
	if ((definition = aj_read_definition(home, relation)) == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a continuous query",
							   RelationGetRelationName(relation))));
	relation_close(relation, NoLock);

	/* Writing through a parent would pass the guard by. */
	if (has_superclass(table))
		aj_refuse("a partition or an inheritance child for its result");
	for (const AjActive *outer = active; outer != NULL; outer = outer->outer)
	{
		if (outer->table == table)
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg(
					 "continuous query %s cannot be refreshed by its own refresh",
					 outer->name)));
	}
	return definition;
}

static void
name_query(void *name)
{
	errcontext("refreshing continuous query %s", (const char *) name);
}

/* Returns the number of the result's rows that it has inserted, updated or deleted. */
int64
aj_refresh(const AjInstallation *home, Oid table, bool is_worker)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "refresh", ALLOCSET_DEFAULT_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(context);
	const AjDefinition *definition = lock_query(home, table);
	const AjActive self = {table, aj_sql_table(table), active};
	ErrorContextCallback callback = {error_context_stack, name_query,
									 (void *) self.name};
	int level;
	int64 count;
	Oid user;
	int security;

	if (!is_worker && definition->interval > 0)
		aj_worker_require(DEBUG1);
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(definition->owner,
						   security | SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	active = &self;
	PG_TRY();
	{
		error_context_stack = &callback;
		count = refresh_as_owner(home, definition, is_worker);
	}
	PG_FINALLY();
	{
		active = self.outer;
	}
	PG_END_TRY();
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(user, security);
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(context);
	return count;
}

Datum
aj_refresh_continuous(PG_FUNCTION_ARGS)
{
	PreventCommandIfReadOnly("adaptive_join_refresh()");
	PG_RETURN_INT64(
		aj_refresh(aj_find_installation(), PG_GETARG_OID(0), false));
}
