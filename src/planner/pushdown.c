/*-------------------------------------------------------------------------
 *
 * pushdown.c
 *	  Recognise the joins that belong to a foreign data wrapper.
 *
 * A join that the wrapper can run is left alone even if a local one seems cheaper,
 * since an aggregate, a limit or an update may yet go to the server with it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "foreign/fdwapi.h"

#include "planner/shards.h"

/*
 * aj_wrapper_can_join
 *		Can the wrapper run this join, or that of some of its partitions?
 *
 * The rel's paths do not tell, since core frees those that cost more.  postgres_fdw
 * keeps its verdict in the first field of its private struct, "pushdown_safe".  Any
 * other wrapper that runs joins is taken to run all on one server.
 */
bool
aj_wrapper_can_join(const RelOptInfo *rel)
{
	if (!IS_JOIN_REL(rel))
		return false;
	if (rel->fdwroutine != NULL && rel->fdwroutine->GetForeignJoinPaths != NULL)
		return !aj_is_postgres_fdw(rel) ||
			   (rel->fdw_private != NULL && *(const bool *) rel->fdw_private);
	for (int i = 0; rel->part_rels != NULL && i < rel->nparts; i++)
	{
		if (rel->part_rels[i] != NULL && aj_wrapper_can_join(rel->part_rels[i]))
			return true;
	}
	return false;
}

static bool
is_remote_join_of(const Path *path, const void *rel)
{
	return IsA(path, ForeignPath) && path->parent == rel;
}

static bool
is_remote_join_not_in(const Path *path, const void *other)
{
	return IsA(path, ForeignPath) && IS_JOIN_REL(path->parent) &&
		   !aj_path_contains(other, is_remote_join_of, path->parent);
}

/*
 * aj_displaces_remote_join
 *		Has one of the rel's own paths a remote join that this new one lacks?
 *
 * Any of them may be stock's choice in the end, for its order or its quick start.
 */
bool
aj_displaces_remote_join(const RelOptInfo *rel, const Path *path)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if (aj_path_contains(lfirst(cell), is_remote_join_not_in, path))
			return true;
	}
	return false;
}
