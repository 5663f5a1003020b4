/*-------------------------------------------------------------------------
 *
 * extensions.c
 *	  Keep out of an eddy what Citus and TimescaleDB look for in finished plans.
 *
 * Citus searches finished plans for its nodes, and does not look among the
 * children of another extension's.
 *
 * TimescaleDB searches the plan of an UPDATE or DELETE for the scans of its target,
 * and decompresses rows for each one, so there must not be two.  Unless it has met one
 * of core's join nodes on the way, it deletes all rows that pass the scan's filters.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/extensible.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "planner/shards.h"

static bool
is_citus_scan(const Path *path, const void *context)
{
	const char *name;

	if (!IsA(path, CustomPath))
		return false;
	name = ((const CustomPath *) path)->methods->CustomName;

	/* TimescaleDB has a ColumnarScan too, which differs by having a child. */
	return strncmp(name, "Citus", strlen("Citus")) == 0 ||
		   (strcmp(name, "ColumnarScan") == 0 &&
			((const CustomPath *) path)->custom_paths == NIL);
}

/*
 * Does the island hold the table that the statement writes, and has another extension
 * claimed that table?  Its paths do not tell, since they are core's.  But TimescaleDB
 * marks its tables in the field that core leaves to foreign data wrappers.
 */
static bool
holds_claimed_target(const AjIsland *island)
{
	const int relid = island->root->parse->resultRelation;
	const RelOptInfo *target;

	if (!bms_is_member(relid, island->rel->relids))
		return false;
	target = find_base_rel(island->root, relid);
	return target->fdw_private != NULL && target->fdwroutine == NULL;
}

/* The island must have its children. */
const char *
aj_check_extensions(const AjIsland *island)
{
	List *paths;
	ListCell *cell;

	if (holds_claimed_target(island))
		return "another extension manages the table that it writes";

	/* Citus adds its paths through this hook. */
	if (set_rel_pathlist_hook == NULL)
		return NULL;

	/* Reading a table's pages instead would bypass Citus, and is no better. */
	paths = list_copy(island->children);
	foreach(cell, island->leaves)
		paths = lappend(paths, ((AjLeaf *) lfirst(cell))->stock);
	foreach(cell, paths)
	{
		if (aj_path_contains(lfirst(cell), is_citus_scan, NULL))
			return "an input is read by Citus";
	}
	return NULL;
}
