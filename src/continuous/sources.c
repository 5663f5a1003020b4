/*-------------------------------------------------------------------------
 *
 * sources.c
 *	  Put the capture of changes on a query's tables, and find out whether it has missed any.
 *
 * Triggers do not see TRUNCATE of a partition, one being attached or detached, or what is
 * written while they are disabled.  Each of those changes a file or a trigger's row in the
 * catalog, so a fingerprint of these tells a refresh when to recompute.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "common/pg_prng.h"
#include "utils/builtins.h"

#include "continuous/refresh.h"

/* SELECT may be granted on just the columns that are read. */
void
aj_check_source_rights(const AjSource *source, AclMode right)
{
	const Oid user = GetUserId();
	bool is_allowed;

	if (pg_class_aclcheck(source->table, user, right) == ACLCHECK_OK)
		return;
	is_allowed = right == ACL_SELECT &&
				 pg_attribute_aclcheck_all(source->table, user, right,
										   ACLMASK_ANY) == ACLCHECK_OK;
	for (int number = -1;
		 (number = bms_next_member(source->attributes, number)) >= 0;)
		is_allowed &= pg_attribute_aclcheck(source->table, (AttrNumber) number,
											user, right) == ACLCHECK_OK;
	if (!is_allowed)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for table %s",
						get_rel_name(source->table)),
				 errdetail(
					 "The owner of a continuous query needs %s on its tables.",
					 right == ACL_SELECT ? "SELECT" : "TRIGGER")));
}

static Oid
logged_type(const AjSource *source, int number)
{
	return getBaseType(get_atttype(source->table, (AttrNumber) number));
}

static char *
log_column(const AjSource *source, int number)
{
	return psprintf(AJ_LOG_COLUMN, number, logged_type(source, number));
}

/* Returns the table's capturing trigger that is a clone of "parent", or no clone if that is InvalidOid. */
static const AjTrigger *
find_trigger(const AjInstallation *home, Oid table, Oid parent)
{
	ListCell *cell;

	foreach(cell, aj_triggers_of(table, home->capture_function))
	{
		const AjTrigger *trigger = lfirst(cell);

		if (trigger->parent == parent && trigger->sees_all_rows)
			return trigger;
	}
	return NULL;
}

/*
 * Locks a table and its partitions, and adds them to the source's fingerprint.  Returns
 * false unless each of them captures all changes.
 */
static bool
inspect(const AjInstallation *home, AjSource *source, Oid id,
		Oid parent_trigger)
{
	const bool is_partitioned =
		get_rel_relkind(id) == RELKIND_PARTITIONED_TABLE;
	Relation table = table_open(id, AccessShareLock);
	const AjTrigger *trigger = find_trigger(home, id, parent_trigger);
	bool captures = trigger != NULL && trigger->fires_always;
	const uint64 facts[] = {id, table->rd_rel->relfilenode,
							trigger ? trigger->id : InvalidOid,
							trigger ? trigger->version : 0};
	ListCell *cell;

	aj_check_table(table, is_partitioned);
	source->partitions = hash_combine64(source->partitions, id);
	source->fingerprint = hash_bytes_extended(
		(const unsigned char *) facts, sizeof(facts), source->fingerprint);

	/* A statement that is under way has changed rows before it fires their triggers. */
	source->is_unsettled |=
		aj_has_new_file(table) || AfterTriggerPendingOnRel(id);
	table_close(table, NoLock);

	/* A second trigger would log each change twice. */
	foreach(cell, id == source->table && trigger != NULL ?
					  aj_triggers_of(id, home->capture_function) :
					  NIL)
		source->is_unsettled |=
			!OidIsValid(((AjTrigger *) lfirst(cell))->parent) &&
			((AjTrigger *) lfirst(cell))->id != trigger->id;
	if (id == source->table)
		source->trigger = (Oid) facts[2];
	foreach(cell, is_partitioned ? find_inheritance_children_extended(
									   id, false, AccessShareLock, NULL, NULL) :
								   NIL)
	{
		const bool is_leaving = PartitionHasPendingDetach(lfirst_oid(cell));

		source->is_unsettled |= is_leaving;
		source->partitions += is_leaving;
		captures &= inspect(home, source, lfirst_oid(cell), (Oid) facts[2]);
	}
	return captures;
}

/* Returns true if the source is captured with all its attributes, and lists the objects that do so. */
bool
aj_find_capture(const AjInstallation *home, AjSource *source, List **needs)
{
	source->fingerprint = source->partitions = 0;
	source->is_unsettled = false;
	if (!inspect(home, source, source->table, InvalidOid))
		return false;
	*needs = lappend(*needs, aj_address(TriggerRelationId, source->trigger, 0));
	for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
	{
		const Oid log = aj_find_helper(aj_log_name(source->table, segment),
									   home->schema, home->keeper);

		if (!OidIsValid(log))
			return false;
		source->logs[segment] = log;
		source->fingerprint = hash_combine64(source->fingerprint, log);
		*needs = lappend(*needs, aj_address(RelationRelationId, log, 0));
		for (int number = -1;
			 (number = bms_next_member(source->attributes, number)) >= 0;)
		{
			const AttrNumber column =
				get_attnum(log, log_column(source, number));

			if (column == InvalidAttrNumber)
				return false;
			source->fingerprint = hash_combine64(source->fingerprint, column);
			*needs =
				lappend(*needs, aj_address(RelationRelationId, log, column));
		}
	}
	return true;
}

/* No lock that lets both writers and other refreshes be keeps a partition from being attached meanwhile. */
bool
aj_partitions_have_changed(const AjTree *tree)
{
	ListCell *cell;

	foreach(cell, tree->sources)
	{
		const AjSource *source = lfirst(cell);
		AjSource present = *source;

		if (get_rel_relkind(source->table) != RELKIND_PARTITIONED_TABLE)
			continue;
		aj_find_capture(tree->home, &present, &(List *){NIL});
		if (present.partitions != source->partitions)
			return true;
	}
	return false;
}

static void
install_trigger(const AjInstallation *home, AjSource *source)
{
	const char *table = aj_sql_table(source->table);
	const AjTrigger *trigger = find_trigger(home, source->table, InvalidOid);

	/* A partition may have a trigger of its own beside its parent's, so their names must differ. */
	const char *name = trigger != NULL ?
						   quote_identifier(NameStr(trigger->name)) :
						   psprintf("adaptive_join_capture_%08x",
									pg_prng_uint32(&pg_global_prng_state));

	if (trigger == NULL)
		aj_execute_as_keeper(
			home,
			psprintf(
				"CREATE TRIGGER %s AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW EXECUTE FUNCTION %s()",
				name, table, aj_own_name(home, "adaptive_join_capture")));
	if (!inspect(home, source, source->table, InvalidOid))
		aj_execute_as_keeper(
			home,
			psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", table, name));
}

/* Makes whatever is missing.  Writers must have been locked out. */
void
aj_install_capture(const AjInstallation *home, AjSource *source)
{
	install_trigger(home, source);
	for (int segment = 0; segment < AJ_LOG_SEGMENTS; segment++)
	{
		const char *name = aj_log_name(source->table, segment);
		Oid log = aj_find_helper(name, home->schema, home->keeper);

		if (!OidIsValid(log))
			log = aj_create_helper(home, name, AJ_LOG_HEADER, "xid");
		for (int number = -1;
			 (number = bms_next_member(source->attributes, number)) >= 0;)
		{
			if (get_attnum(log, log_column(source, number)) ==
				InvalidAttrNumber)
				aj_execute_as_keeper(
					home,
					psprintf("ALTER TABLE %s ADD %s %s", aj_sql_table(log),
							 log_column(source, number),
							 aj_sql_type(logged_type(source, number), -1,
										 InvalidOid)));
		}
		aj_release_types(log);
	}
}
