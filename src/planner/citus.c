/*-------------------------------------------------------------------------
 *
 * citus.c
 *	  Keep the scans of Citus out of an eddy.
 *
 * Citus searches finished plans for its nodes, and does not look among the
 * children of another extension's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/extensible.h"
#include "optimizer/paths.h"

#include "planner/shards.h"

static bool
is_citus_scan(const Path *path, const void *context)
{
	const char *name;

	if (!IsA(path, CustomPath))
		return false;
	name = ((const CustomPath *) path)->methods->CustomName;
	return strncmp(name, "Citus", strlen("Citus")) == 0 ||
		   strcmp(name, "ColumnarScan") == 0;
}

/* The island must have its children. */
const char *
aj_check_citus(const AjIsland *island)
{
	List *paths;
	ListCell *cell;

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
