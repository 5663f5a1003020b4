/*-------------------------------------------------------------------------
 *
 * helpers.c
 *	  Make the logs, triggers and tables of state that a continuous query needs.
 *
 * Helper tables can all be rebuilt by recomputing.  So they are unlogged, which spares writers
 * the WAL and keeps them out of publications, and members of the extension, which keeps them
 * out of dumps.  A query's rule depends on those that it needs, and sweep.c drops the others.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_rewrite.h"
#include "commands/event_trigger.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "continuous/refresh.h"

/* Below this many pages, deleting a table's rows is cheaper than giving it a new file. */
#define AJ_TRUNCATED_PAGES 128

static SysScanDesc
scan_needs(Relation catalog, Oid class, Oid object)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	return systable_beginscan(catalog, DependDependerIndexId, true, NULL, 2,
							  keys);
}

/* Default privileges would otherwise let roles read what they may not. */
static void
revoke_all(const AjInstallation *home, Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	bool is_null;
	const Datum rights =
		SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &is_null);
	List *roles = list_make1("PUBLIC");
	Oid *members;
	const int count = is_null ? 0 : aclmembers(DatumGetAclP(rights), &members);

	ReleaseSysCache(tuple);
	for (int i = 0; i < count; i++)
	{
		if (members[i] != home->keeper)
			roles = lappend(roles, (char *) quote_identifier(
									   GetUserNameFromId(members[i], false)));
	}
	if (!is_null)
		aj_execute_as_keeper(home, psprintf("REVOKE ALL ON %s FROM %s",
											aj_sql_table(table),
											aj_sql_list(roles, ", ")));
}

/*
 * Lets the types and collations of a helper's columns be dropped, with those columns.  A
 * restore with --clean drops the event trigger first, so no sweep has removed the helper by then.
 */
void
aj_release_types(Oid table)
{
	Relation catalog = table_open(DependRelationId, RowExclusiveLock);
	SysScanDesc scan = scan_needs(catalog, RelationRelationId, table);
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		HeapTuple copy = heap_copytuple(tuple);
		Form_pg_depend need = (Form_pg_depend) GETSTRUCT(copy);

		if (need->objsubid == 0 || need->deptype != DEPENDENCY_NORMAL)
			continue;
		need->deptype = DEPENDENCY_AUTO;
		CatalogTupleUpdate(catalog, &copy->t_self, copy);
	}
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

Oid
aj_create_helper(const AjInstallation *home, const char *name,
				 const char *columns, const char *indexed)
{
	Oid table;

	/* VACUUM needs an exclusive lock to shorten a table. */
	aj_execute_as_keeper(
		home,
		psprintf(
			"CREATE UNLOGGED TABLE %s (%s) USING heap WITH (vacuum_truncate = off)",
			aj_own_name(home, name), columns));
	table = get_relname_relid(name, home->schema);
	aj_execute_as_keeper(home, psprintf("CREATE INDEX ON %s (%s)",
										aj_sql_table(table), indexed));
	revoke_all(home, table);

	/* Without a policy this hides all rows, also from pg_read_all_data. */
	aj_execute_as_keeper(home,
						 psprintf("ALTER TABLE %s ENABLE ROW LEVEL SECURITY",
								  aj_sql_table(table)));
	recordDependencyOn(aj_address(RelationRelationId, table, 0),
					   aj_address(ExtensionRelationId, home->extension, 0),
					   DEPENDENCY_EXTENSION);
	aj_release_types(table);
	return table;
}

bool
aj_helper_is_large(Oid table)
{
	Relation relation = table_open(table, AccessShareLock);
	const BlockNumber pages = RelationGetNumberOfBlocks(relation);

	table_close(relation, NoLock);
	return pages >= AJ_TRUNCATED_PAGES;
}

void
aj_empty_helper(AjScript *script, Oid table)
{
	if (aj_helper_is_large(table))
		aj_execute_as_keeper(script->home,
							 psprintf("TRUNCATE %s", aj_sql_table(table)));
	else
		aj_sql_run(script, AJ_PLAN_SERIAL,
				   psprintf("DELETE FROM %s", aj_sql_helper(script, table)));
}

/* A changed definition gets tables of other names. */
static char *
state_name(const AjDefinition *definition, const AjTree *tree, int number)
{
	return psprintf("adaptive_join_state_%u_%08x_%d", definition->table,
					(uint32) tree->shape, number);
}

/* Lists the tables of state, and returns false if one is missing that it may not create. */
static bool
find_state(const AjDefinition *definition, AjTree *tree, bool may_create,
		   List **needs)
{
	int number = 0;
	ListCell *cell;

	tree->helpers = 0;
	foreach(cell, tree->parts)
	{
		AjPart *part = lfirst(cell);

		for (int i = 0;
			 i < (part->groups != NULL ? 1 : list_length(part->ranges)); i++)
		{
			AjRanges *ranges =
				part->groups == NULL ? list_nth(part->ranges, i) : NULL;
			Oid *table = ranges != NULL ? &ranges->table : &part->groups->table;
			const char *name = state_name(definition, tree, number++);

			*table =
				aj_find_helper(name, tree->home->schema, tree->home->keeper);
			if (!OidIsValid(*table) && !may_create)
				return false;
			if (!OidIsValid(*table))
				*table = ranges != NULL ?
							 aj_ranges_create_table(tree, ranges, name) :
							 aj_groups_create_table(tree, part, name);
			*needs = lappend(*needs, aj_address(RelationRelationId, *table, 0));
			tree->helpers = hash_combine64(tree->helpers, *table);
		}
	}
	return true;
}

/* Lists the objects that capture the query's changes, and returns the sources that lack some. */
static List *
find_captures(const AjTree *tree, List **needs)
{
	List *lacking = NIL;
	ListCell *cell;

	foreach(cell, tree->sources)
	{
		if (!aj_find_capture(tree->home, lfirst(cell), needs))
			lacking = lappend(lacking, lfirst(cell));
	}
	return lacking;
}

static bool
is_helper(const AjInstallation *home, const FormData_pg_depend *need)
{
	return need->refclassid == TriggerRelationId ||
		   (need->refclassid == RelationRelationId &&
			get_rel_namespace(need->refobjid) == home->schema &&
			get_rel_persistence(need->refobjid) == RELPERSISTENCE_UNLOGGED &&
			strncmp(get_rel_name(need->refobjid), "adaptive_join_",
					strlen("adaptive_join_")) == 0);
}

/* Returns the helpers on which the rule depends, and ends that if asked to. */
static ObjectAddresses *
recorded_needs(const AjInstallation *home, Oid rule, bool forgets, int *count)
{
	Relation catalog = table_open(DependRelationId, RowExclusiveLock);
	ObjectAddresses *needs = new_object_addresses();
	SysScanDesc scan = scan_needs(catalog, RewriteRelationId, rule);
	HeapTuple tuple;

	for (*count = 0; (tuple = systable_getnext(scan)) != NULL;)
	{
		const FormData_pg_depend *need = (Form_pg_depend) GETSTRUCT(tuple);

		if (!is_helper(home, need))
			continue;
		add_exact_object_address(
			aj_address(need->refclassid, need->refobjid, need->refobjsubid),
			needs);
		(*count)++;
		if (forgets)
			CatalogTupleDelete(catalog, &tuple->t_self);
	}
	systable_endscan(scan);
	table_close(catalog, RowExclusiveLock);
	return needs;
}

/* Lets the next sweep have the rule's helpers.  Returns true if it had any. */
bool
aj_forget_needs(const AjInstallation *home, Oid rule)
{
	int count;

	recorded_needs(home, rule, true, &count);
	CommandCounterIncrement();
	return count > 0;
}

static bool
is_installed(const AjDefinition *definition, AjTree *tree)
{
	List *needs = NIL;
	int count;
	const ObjectAddresses *recorded =
		recorded_needs(tree->home, definition->rule, false, &count);
	ListCell *cell;

	if (find_captures(tree, &needs) != NIL ||
		!find_state(definition, tree, false, &needs))
		return false;
	foreach(cell, needs)
	{
		if (!object_address_present(lfirst(cell), recorded))
			return false;
	}
	return count == list_length(needs) &&
		   OidIsValid(get_event_trigger_oid(AJ_EVENT_TRIGGER, true));
}

/* Afterwards the tree knows its helpers, and its sources are locked and have fingerprints. */
void
aj_install_helpers(const AjDefinition *definition, AjTree *tree)
{
	const AjInstallation *home = tree->home;
	List *needs = NIL;
	List *tables = NIL;
	List *lacking;
	bool had_others;
	ListCell *cell;

	if (is_installed(definition, tree))
		return;
	foreach(cell, tree->sources)
		aj_check_source_rights(lfirst(cell), ACL_TRIGGER);
	aj_lock(AJ_LOCK_HELPERS, InvalidOid, ExclusiveLock);
	lacking = find_captures(tree, &(List *){NIL});
	foreach(cell, lacking)
		tables = lappend_oid(tables, ((AjSource *) lfirst(cell))->table);
	aj_lock_tables(tables, ShareRowExclusiveLock);
	foreach(cell, lacking)
		aj_install_capture(home, lfirst(cell));
	if (find_captures(tree, &needs) != NIL)
		elog(ERROR, "could not capture the changes of a table");
	find_state(definition, tree, true, &needs);
	if (!OidIsValid(get_event_trigger_oid(AJ_EVENT_TRIGGER, true)))
		aj_execute_as_keeper(home,
							 psprintf("CREATE EVENT TRIGGER " AJ_EVENT_TRIGGER
									  " ON sql_drop EXECUTE FUNCTION %s();"
									  "ALTER EVENT TRIGGER " AJ_EVENT_TRIGGER
									  " ENABLE ALWAYS",
									  aj_own_name(home, AJ_EVENT_TRIGGER)));
	had_others = aj_forget_needs(home, definition->rule);
	foreach(cell, needs)
		recordDependencyOn(aj_address(RewriteRelationId, definition->rule, 0),
						   lfirst(cell), DEPENDENCY_NORMAL);
	CommandCounterIncrement();
	if (had_others)
		aj_sweep(home, true);
}
