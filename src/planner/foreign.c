/*-------------------------------------------------------------------------
 *
 * foreign.c
 *	  Recognise the foreign tables that a statement reads and writes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "foreign/foreign.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "planner/shards.h"

bool
aj_is_postgres_fdw(const RelOptInfo *rel)
{
	Oid handler;

	if (!OidIsValid(rel->serverid))
		return false;
	handler = GetForeignDataWrapper(GetForeignServer(rel->serverid)->fdwid)
				  ->fdwhandler;
	return OidIsValid(handler) &&
		   strcmp(get_func_name(handler), "postgres_fdw_handler") == 0;
}

static bool
is_foreign_scan(const Path *path, const void *context)
{
	return IsA(path, ForeignPath);
}

bool
aj_has_foreign_scan(const Path *path)
{
	return aj_path_contains(path, is_foreign_scan, NULL);
}

/* A view that is still the target has triggers, which may write anywhere. */
static bool
may_write_remotely(const Query *query)
{
	const RangeTblEntry *target;
	ListCell *cell;

	foreach(cell, query->cteList)
	{
		if (may_write_remotely(
				castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery)))
			return true;
	}
	if (query->resultRelation == 0)
		return false;
	target = rt_fetch(query->resultRelation, query->rtable);
	foreach(cell, find_all_inheritors(target->relid, NoLock, NULL))
	{
		const char kind = get_rel_relkind(lfirst_oid(cell));

		if (kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_VIEW)
			return true;
	}
	return false;
}

/*
 * aj_check_remote_writes
 *		Decline an island that might read its own statement's changes.
 *
 * A remote query sees all that was written before it began.  An eddy may begin one
 * later than stock would: for a lookup, or for a partition of a new driver.
 */
const char *
aj_check_remote_writes(const AjIsland *island)
{
	bool reads_remotely = false;

	for (int i = 0; i < island->plan->ninputs; i++)
		reads_remotely |= island->plan->inputs[i].is_remote;
	return reads_remotely && may_write_remotely(aj_statement_of(island->root)) ?
			   "its statement both reads and changes foreign tables" :
			   NULL;
}
