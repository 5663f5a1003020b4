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
#include "commands/trigger.h"
#include "executor/spi.h"
#include "parser/parse_collate.h"
#include "tcop/utility.h"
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

/* Runs the text, or the statement that has been parsed from it.  After an error, core restores the user. */
static void
act_as_keeper(const AjInstallation *home, const char *sql, Node *statement)
{
	const int level = aj_use_safe_path();
	PlannedStmt plan = {.type = T_PlannedStmt,
						.commandType = CMD_UTILITY,
						.utilityStmt = statement};
	Oid user;
	int context;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(home->keeper,
						   context | SECURITY_LOCAL_USERID_CHANGE);
	if (statement == NULL)
		aj_execute(sql);
	else
		ProcessUtility(&plan, sql, false, PROCESS_UTILITY_QUERY, NULL, NULL,
					   None_Receiver, NULL);
	CommandCounterIncrement();
	SetUserIdAndSecContext(user, context);
	AtEOXact_GUC(false, level);
}

void
aj_execute_as_keeper(const AjInstallation *home, const char *sql)
{
	act_as_keeper(home, sql, NULL);
}

/* Makes the index by which rows are found to be deleted.  Its function is given by OID, as in aj_sql_call(). */
void
aj_index_by_hash(const AjInstallation *home, Oid table, const List *columns)
{
	const char *sql = psprintf("CREATE INDEX ON %s (adaptive_join_hash())",
							   aj_sql_table(table));
	IndexStmt *index =
		(IndexStmt *) linitial_node(RawStmt, pg_parse_query(sql))->stmt;
	IndexElem *key = linitial(index->indexParams);

	key->indexcolname = "hash";
	key->expr =
		(Node *) makeFuncExpr(home->hash_function, INT8OID,
							  list_truncate(list_copy(columns), FUNC_MAX_ARGS),
							  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	assign_expr_collations(NULL, key->expr);
	index->transformed = true;
	act_as_keeper(home, sql, (Node *) index);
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
		trigger = palloc(sizeof(AjTrigger));
		*trigger = (AjTrigger){form->oid, form->tgparentid, form->tgname,
							   form->tgenabled == TRIGGER_FIRES_ALWAYS};
		trigger->version = aj_row_version(tuple);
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
