/*-------------------------------------------------------------------------
 *
 * adaptive_join_capture.c
 *	  A library of its own, with what continuous queries need in other people's statements.
 *
 * Loading adaptive_join turns eddies on, which writing to a table must not do.  So the
 * triggers and the function of the results' indexes are here.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_trigger.h"
#include "commands/event_trigger.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/xid8.h"

#include "continuous/capture.h"

PG_MODULE_MAGIC;

AJ_SQL_FUNCTION(aj_capture);
AJ_SQL_FUNCTION(aj_guard);
AJ_SQL_FUNCTION(aj_hash_row);
AJ_SQL_FUNCTION(aj_after_drop);

/* Where one table's changes go, for the length of a statement. */
typedef struct AjCapture
{
	/* This is locked.  It is InvalidOid after a restore, until a refresh has made the log. */
	Oid log;

	/* For each column of the log, this has the table's attribute, or 0 for a null. */
	int ncolumns;
	AttrNumber attributes[FLEXIBLE_ARRAY_MEMBER];
} AjCapture;

typedef struct AjStorage
{
	int16 length;
	bool by_value;
} AjStorage;

static void
require_call(bool is_proper, const char *as)
{
	if (!is_proper)
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("this function must be called as %s", as)));
}

/* A partition's trigger is a clone.  Returns the table on which the original is. */
static Oid
source_of(Oid trigger)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Oid source = InvalidOid;

	while (OidIsValid(trigger))
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple tuple;

		ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(trigger));
		scan =
			systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
		if ((tuple = systable_getnext(scan)) == NULL)
			elog(ERROR, "could not find trigger %u", trigger);
		source = ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid;
		trigger = ((Form_pg_trigger) GETSTRUCT(tuple))->tgparentid;
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return source;
}

/* Locks the first segment of the table's log that is free. */
static Oid
lock_log(Oid source, Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	const Oid schema = ((Form_pg_proc) GETSTRUCT(tuple))->pronamespace;
	const Oid keeper = ((Form_pg_proc) GETSTRUCT(tuple))->proowner;
	Oid log = InvalidOid;

	ReleaseSysCache(tuple);
	for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
	{
		log = aj_find_helper(aj_log_name(source, segment), schema, keeper);
		if (!OidIsValid(log) ||
			ConditionalLockRelationOid(log, RowExclusiveLock))
			return log;
	}

	/* Only DDL locks both. */
	LockRelationOid(log, RowExclusiveLock);
	return log;
}

/* A column that no query reads any more may have lost its attribute, or that its type. */
static AttrNumber
attribute_for(Form_pg_attribute column, Oid source, Relation table)
{
	AttrNumber number;
	Oid type;

	if (column->attisdropped)
		return 0;
	number = (AttrNumber) strtol(NameStr(column->attname) + 1, NULL, 10);
	if (source != RelationGetRelid(table))
		number = get_attnum(RelationGetRelid(table),
							get_attname(source, number, false));
	if (number <= 0 || number > RelationGetNumberOfAttributes(table))
		return 0;
	type = TupleDescAttr(RelationGetDescr(table), number - 1)->atttypid;
	return OidIsValid(type) && getBaseType(type) == column->atttypid ? number :
																	   0;
}

static AjCapture *
begin_capture(const TriggerData *event, const FmgrInfo *function)
{
	const Oid source = event->tg_trigger->tgisclone ?
						   source_of(event->tg_trigger->tgoid) :
						   RelationGetRelid(event->tg_relation);
	Relation log = NULL;
	const Oid log_id = lock_log(source, function->fn_oid);
	int ncolumns = 0;
	AjCapture *capture;

	if (OidIsValid(log_id))
	{
		log = table_open(log_id, NoLock);
		ncolumns = RelationGetNumberOfAttributes(log);
	}
	capture = MemoryContextAllocZero(
		function->fn_mcxt, sizeof(AjCapture) + sizeof(AttrNumber) * ncolumns);
	capture->log = log_id;
	capture->ncolumns = ncolumns;
	for (int i = AJ_LOG_HEADER_COLUMNS; i < ncolumns; i++)
		capture->attributes[i] =
			attribute_for(TupleDescAttr(RelationGetDescr(log), i), source,
						  event->tg_relation);
	if (log != NULL)
		table_close(log, NoLock);
	return capture;
}

/* Are the two rows alike in all that is logged? */
static bool
look_alike(const AjCapture *capture, TupleTableSlot *old, TupleTableSlot *new)
{
	for (int i = AJ_LOG_HEADER_COLUMNS; i < capture->ncolumns; i++)
	{
		const AttrNumber number = capture->attributes[i];
		Form_pg_attribute attribute;
		bool was_null;
		bool is_null;
		Datum before;
		Datum after;

		if (number == 0)
			continue;
		attribute = TupleDescAttr(old->tts_tupleDescriptor, number - 1);
		before = slot_getattr(old, number, &was_null);
		after = slot_getattr(new, number, &is_null);
		if (was_null != is_null ||
			(!is_null && !datumIsEqual(before, after, attribute->attbyval,
									   attribute->attlen)))
			return false;
	}
	return true;
}

static void
log_row(const AjCapture *capture, TupleTableSlot *row, AjLogSign sign)
{
	Relation log = table_open(capture->log, NoLock);
	const int ncolumns = RelationGetNumberOfAttributes(log);
	Datum *values = palloc(sizeof(Datum) * ncolumns);
	bool *nulls = palloc0(sizeof(bool) * ncolumns);

	values[0] = FullTransactionIdGetDatum(GetTopFullTransactionId());
	values[1] = Int64GetDatum(GetCurrentCommandId(true));
	values[2] = Int16GetDatum(sign);
	for (int i = AJ_LOG_HEADER_COLUMNS; i < ncolumns; i++)
	{
		nulls[i] = i >= capture->ncolumns || capture->attributes[i] == 0;
		if (!nulls[i])
			values[i] = slot_getattr(row, capture->attributes[i], &nulls[i]);
	}
	CatalogTupleInsert(log,
					   heap_form_tuple(RelationGetDescr(log), values, nulls));
	table_close(log, NoLock);
}

Datum
aj_capture(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	const AjCapture *capture;

	require_call(CALLED_AS_TRIGGER(fcinfo) &&
					 TRIGGER_FIRED_AFTER(event->tg_event) &&
					 TRIGGER_FIRED_FOR_ROW(event->tg_event),
				 "a trigger after each row");
	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = begin_capture(event, fcinfo->flinfo);
	capture = fcinfo->flinfo->fn_extra;
	if (!OidIsValid(capture->log))
		return PointerGetDatum(NULL);
	if (TRIGGER_FIRED_BY_INSERT(event->tg_event))
		log_row(capture, event->tg_trigslot, AJ_LOG_ADDED);
	else if (TRIGGER_FIRED_BY_DELETE(event->tg_event))
		log_row(capture, event->tg_trigslot, AJ_LOG_DELETED);
	else if (!look_alike(capture, event->tg_trigslot, event->tg_newslot))
	{
		log_row(capture, event->tg_trigslot, AJ_LOG_REPLACED);
		log_row(capture, event->tg_newslot, AJ_LOG_ADDED);
	}
	return PointerGetDatum(NULL);
}

Datum
aj_guard(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	const Oid **pass = aj_guard_pass();

	require_call(CALLED_AS_TRIGGER(fcinfo) &&
					 TRIGGER_FIRED_FOR_STATEMENT(event->tg_event),
				 "a trigger for each statement");
	if (*pass == NULL || **pass != RelationGetRelid(event->tg_relation))
		ereport(
			ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("cannot change continuous query \"%s\"",
					RelationGetRelationName(event->tg_relation)),
			 errhint("Change its tables, and call adaptive_join_refresh().")));
	*pass = NULL;
	return PointerGetDatum(NULL);
}

Datum
aj_hash_row(PG_FUNCTION_ARGS)
{
	AjStorage *storage = fcinfo->flinfo->fn_extra;
	uint64 hash = 0;

	if (storage == NULL)
	{
		storage = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt,
									 sizeof(AjStorage) * PG_NARGS());
		for (int i = 0; i < PG_NARGS(); i++)
			get_typlenbyval(get_fn_expr_argtype(fcinfo->flinfo, i),
							&storage[i].length, &storage[i].by_value);
		fcinfo->flinfo->fn_extra = storage;
	}
	for (int i = 0; i < PG_NARGS(); i++)
		hash = aj_hash_image(hash, PG_GETARG_DATUM(i), PG_ARGISNULL(i),
							 storage[i].by_value, storage[i].length);
	PG_RETURN_INT64((int64) hash);
}

/* Calls on the main library if a part of a continuous query has been dropped. */
Datum
aj_after_drop(PG_FUNCTION_ARGS)
{
	require_call(CALLED_AS_EVENT_TRIGGER(fcinfo), "an event trigger");
	SPI_connect();
	SPI_execute(AJ_DROPPED_PARTS, true, 1);
	if (SPI_processed > 0)
		((PGFunction) load_external_function(
			"$libdir/adaptive_join", "aj_forget_dropped", true, NULL))(fcinfo);
	SPI_finish();
	PG_RETURN_VOID();
}
