/*-------------------------------------------------------------------------
 *
 * stand_in_audit.c
 *	  A library that watches the use of functions, for other_extensions.py.
 *
 * It learns of them through the object-access hook, as pgaudit and sepgsql do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/array.h"
#include "utils/memutils.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(take_functions);

static object_access_hook_type previous_access;

/* The OIDs of the functions reported so far, in TopMemoryContext. */
static List *functions;

static void
note_access(ObjectAccessType access, Oid catalog, Oid object, int part,
			void *details)
{
	if (previous_access != NULL)
		previous_access(access, catalog, object, part, details);
	if (access == OAT_FUNCTION_EXECUTE)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		functions = list_append_unique_oid(functions, object);
		MemoryContextSwitchTo(caller);
	}
}

/* Returns an array of the functions that have been reported since the last call. */
Datum
take_functions(PG_FUNCTION_ARGS)
{
	ArrayBuildState *array =
		initArrayResult(OIDOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, functions)
		accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)), false,
						 OIDOID, CurrentMemoryContext);
	list_free(functions);
	functions = NIL;
	return makeArrayResult(array, CurrentMemoryContext);
}

void
_PG_init(void)
{
	previous_access = object_access_hook;
	object_access_hook = note_access;
}
