/*-------------------------------------------------------------------------
 *
 * installation.c
 *	  Find the extension's objects in this database, and act as their keeper.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"

#include "continuous/refresh.h"

/* Any user may have a function of the same name, in any schema. */
static const FormData_pg_proc *
find_function(Oid extension, const char *name)
{
	CatCList *functions =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	const FormData_pg_proc *found = NULL;

	for (int i = 0; i < functions->n_members; i++)
	{
		HeapTuple tuple = &functions->members[i]->tuple;

		if (getExtensionOfObject(ProcedureRelationId,
								 ((Form_pg_proc) GETSTRUCT(tuple))->oid) ==
			extension)
			found = (Form_pg_proc) GETSTRUCT(heap_copytuple(tuple));
	}
	ReleaseSysCacheList(functions);
	return found;
}

/* Returns NULL if the extension is absent, or older than continuous queries. */
AjInstallation *
aj_find_installation(void)
{
	const Oid extension = get_extension_oid("adaptive_join", true);
	const FormData_pg_proc *capture =
		OidIsValid(extension) ?
			find_function(extension, "adaptive_join_capture") :
			NULL;
	AjInstallation *home;

	if (capture == NULL)
		return NULL;
	home = palloc(sizeof(AjInstallation));
	*home = (AjInstallation){
		.extension = extension,
		.schema = capture->pronamespace,
		.keeper = capture->proowner,
		.capture_function = capture->oid,
		.guard_function = find_function(extension, "adaptive_join_guard")->oid,
		.hash_function = find_function(extension, "adaptive_join_hash")->oid,
		.status = get_relname_relid("adaptive_join_refreshes",
									capture->pronamespace)};
	return home;
}

char *
aj_own_name(const AjInstallation *home, const char *name)
{
	return quote_qualified_identifier(get_namespace_name(home->schema), name);
}

/* For utility commands. */
void
aj_execute(const char *sql)
{
	SPI_connect();
	if (SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not execute %s", sql);
	SPI_finish();
}

/* The search path must be a safe one.  After an error, core restores the user. */
void
aj_execute_as_keeper(const AjInstallation *home, const char *sql)
{
	Oid user;
	int context;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(home->keeper,
						   context | SECURITY_LOCAL_USERID_CHANGE);
	aj_execute(sql);
	SetUserIdAndSecContext(user, context);
}

/* Returns the table's AjTriggers that call the function. */
List *
aj_triggers_of(Oid table, Oid function)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1,
							  &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_trigger *form = (Form_pg_trigger) GETSTRUCT(tuple);
		AjTrigger *trigger;

		if (form->tgfoid != function)
			continue;
		trigger = palloc0(sizeof(AjTrigger));
		memcpy(&trigger->form, form, offsetof(FormData_pg_trigger, tgattr));
		trigger->version = HeapTupleHeaderGetRawXmin(tuple->t_data);
		trigger->sees_all_rows =
			form->tgtype == (TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT |
							 TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE) &&
			form->tgattr.dim1 == 0 && !form->tgdeferrable &&
			heap_attisnull(tuple, Anum_pg_trigger_tgqual, NULL);
		triggers = lappend(triggers, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}
