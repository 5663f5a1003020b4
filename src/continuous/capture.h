/*-------------------------------------------------------------------------
 *
 * capture.h
 *	  What the triggers' library and the main one must agree on.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_CONTINUOUS_CAPTURE_H
#define AJ_CONTINUOUS_CAPTURE_H

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "script/image.h"

/* A continuous query is a table with this rule, which never fires, and this trigger. */
#define AJ_RULE_NAME "adaptive_join_definition"
#define AJ_GUARD_NAME "adaptive_join_guard"

/* In an event trigger, this query finds the rules and guards that have been dropped. */
#define AJ_DROPPED_PARTS \
	"SELECT * FROM pg_event_trigger_dropped_objects() WHERE (object_type, address_names[3]) " \
	"IN (('rule', '" AJ_RULE_NAME "'), ('trigger', '" AJ_GUARD_NAME "'))"

/*
 * A table's log has two segments with the same columns.  Writers use the second while the
 * first is locked for truncation, so they never wait.
 */
#define AJ_LOG_SEGMENTS 2

/* After these three, a log has a column for each attribute that some query reads. */
#define AJ_LOG_HEADER "xid xid8, command int8, sign int2"
#define AJ_LOG_HEADER_COLUMNS 3

/* Such a column is named after the attribute's number and its base type. */
#define AJ_LOG_COLUMN "a%d_%u"

/* The sign of a logged row.  An update logs two rows, but is one change. */
typedef enum AjLogSign
{
	AJ_LOG_REPLACED = -2,
	AJ_LOG_DELETED = -1,
	AJ_LOG_ADDED = 1
} AjLogSign;

static inline char *
aj_log_name(Oid source, int segment)
{
	return psprintf("adaptive_join_log_%u_%d", source, segment);
}

/* Returns InvalidOid if there is no such table, or if someone else has taken its name. */
static inline Oid
aj_find_helper(const char *name, Oid schema, Oid keeper)
{
	HeapTuple tuple = SearchSysCache2(RELNAMENSP, CStringGetDatum(name),
									  ObjectIdGetDatum(schema));
	Oid table = InvalidOid;

	if (tuple == NULL)
		return InvalidOid;
	if (((Form_pg_class) GETSTRUCT(tuple))->relowner == keeper)
		table = ((Form_pg_class) GETSTRUCT(tuple))->oid;
	ReleaseSysCache(tuple);
	return table;
}

/*
 * A refresh points this at a table's OID just before it writes to the table.  The guard
 * lets that one statement pass, and clears it.
 */
static inline const Oid **
aj_guard_pass(void)
{
	return (const Oid **) find_rendezvous_variable("adaptive_join guard pass");
}

#endif
