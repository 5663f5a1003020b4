/*-------------------------------------------------------------------------
 *
 * candidates.c
 *	  List an input's parameterised paths, also those that core has discarded.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"

#include "planner/shards.h"

static List *
paths_of(const RelOptInfo *rel, bool is_parameterised)
{
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		if ((((Path *) lfirst(cell))->param_info != NULL) == is_parameterised)
			paths = lappend(paths, lfirst(cell));
	}
	return paths;
}

/* The paths of one kind that an index would have if it had no rivals. */
List *
aj_paths_of_index(PlannerInfo *root, RelOptInfo *rel, IndexOptInfo *index,
				  bool is_parameterised)
{
	List *indexes = rel->indexlist;
	List *paths = rel->pathlist;
	List *partial_paths = rel->partial_pathlist;
	List *found;

	rel->indexlist = list_make1(index);
	rel->pathlist = rel->partial_pathlist = NIL;
	create_index_paths(root, rel);
	found = paths_of(rel, is_parameterised);
	rel->indexlist = indexes;
	rel->pathlist = paths;
	rel->partial_pathlist = partial_paths;
	return found;
}

static bool
has_any_column(const IndexOptInfo *index, const Bitmapset *columns)
{
	for (int i = 0; i < index->nkeycolumns && columns != NULL; i++)
	{
		if (index->indexkeys[i] == 0 ||
			bms_is_member(index->indexkeys[i] -
							  FirstLowInvalidHeapAttributeNumber,
						  columns))
			return true;
	}
	return false;
}

/*
 * Core discards a parameterised path if the filters seem to leave as few rows
 * without it.  That is just the estimate that may be wrong.
 */
static List *
discarded_paths(PlannerInfo *root, RelOptInfo *rel,
				const Bitmapset *btree_columns)
{
	List *paths = NIL;
	ListCell *cell;

	/* Core's paths for a branch of a UNION ALL may have been replaced too. */
	if (aj_has_extension_paths(root, rel))
		return NIL;
	if (rel->fdwroutine != NULL)
		return aj_remote_lookup_paths(root, rel);

	/* A partitioned table lists its indexes, but they cannot be scanned. */
	if (rel->indexlist == NIL || planner_rt_fetch(rel->relid, root)->inh)
		return NIL;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (!index->hypothetical && (index->relam != BTREE_AM_OID ||
									 rel->reloptkind != RELOPT_BASEREL ||
									 has_any_column(index, btree_columns)))
			paths =
				list_concat(paths, aj_paths_of_index(root, rel, index, true));
	}
	return paths;
}

static Path *
cheapest_with(List *paths, Relids required)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (bms_equal(PATH_REQ_OUTER(path), required) &&
			(best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best;
}

/* The discarded paths of a partitioned table, where every partition has one. */
static List *
discarded_append_paths(PlannerInfo *root, const AppendPath *append)
{
	List *by_partition = NIL;
	List *paths = NIL;
	ListCell *cell;

	foreach(cell, append->subpaths)
	{
		RelOptInfo *partition = ((Path *) lfirst(cell))->parent;
		List *own = discarded_paths(root, partition, NULL);

		if (own == NIL)
			return NIL;
		by_partition =
			lappend(by_partition, list_concat(own, paths_of(partition, true)));
	}
	foreach(cell, by_partition != NIL ? linitial(by_partition) : NIL)
	{
		Relids required = PATH_REQ_OUTER((Path *) lfirst(cell));
		List *subpaths = NIL;
		ListCell *partition;

		if (cheapest_with(paths, required) != NULL)
			continue;
		foreach(partition, by_partition)
			subpaths =
				lappend(subpaths, cheapest_with(lfirst(partition), required));
		if (!list_member_ptr(subpaths, NULL))
			paths = lappend(paths, create_append_path(root, append->path.parent,
													  subpaths, NIL, NIL,
													  required, 0, false, -1));
	}
	return paths;
}

/* The input's columns in those clauses that its B-tree lookups cannot serve. */
static Bitmapset *
columns_without_lookups(const AjIsland *island, int number)
{
	const AjPlan *plan = island->plan;
	List *clauses = list_copy(plan->inputs[number].match_conditions);
	Bitmapset *columns = NULL;

	for (int c = 0; c < plan->nconditions; c++)
	{
		if (aj_set_has(plan->conditions[c].inputs, number))
			clauses = lappend(clauses, plan->conditions[c].expr);
	}
	aj_set_foreach(key, plan->inputs[number].keys)
	{
		if (plan->inputs[number].nlookups == 0)
			clauses = lappend(clauses, aj_plan_member(plan, key, number)->expr);
	}
	pull_varattnos((Node *) clauses, aj_island_leaf(island, number)->rel->relid,
				   &columns);
	return columns;
}

/* It would read all entries of the filters' index for each tuple, however many. */
static bool
intersects_indexes(const Path *path)
{
	return IsA(path, BitmapHeapPath) &&
		   IsA(((const BitmapHeapPath *) path)->bitmapqual, BitmapAndPath);
}

/* Their costs are guesses, so they come after any that the wrapper has offered. */
static List *
remote_paths(PlannerInfo *root, const AjLeaf *leaf)
{
	List *paths =
		IsA(leaf->path, AppendPath) ?
			discarded_append_paths(root, (const AppendPath *) leaf->path) :
			aj_remote_lookup_paths(root, leaf->rel);

	list_sort(paths, aj_compare_path_costs);
	return paths;
}

/* Stock's own comes first, and then the cheapest; but intersections come last. */
List *
aj_candidate_paths(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);
	List *paths = paths_of(leaf->rel, true);
	const bool may_add = !aj_has_extension_paths(island->root, leaf->rel);
	List *intersections = NIL;
	ListCell *cell;

	list_sort(paths, aj_compare_path_costs);
	if (may_add && island->plan->inputs[number].is_remote &&
		IS_SIMPLE_REL(leaf->rel))
		paths = list_concat(paths, remote_paths(island->root, leaf));
	else if (may_add && leaf->rel->baserestrictinfo != NIL)
	{
		if (!IsA(leaf->path, AppendPath))
			paths = list_concat(paths, discarded_paths(island->root, leaf->rel,
													   columns_without_lookups(
														   island, number)));
		else if (paths == NIL)
			paths =
				discarded_append_paths(island->root, (AppendPath *) leaf->path);
		list_sort(paths, aj_compare_path_costs);
	}
	if (leaf->stock->param_info != NULL)
		paths = lcons(leaf->stock, paths);
	foreach(cell, paths)
	{
		if (intersects_indexes(lfirst(cell)))
		{
			intersections = lappend(intersections, lfirst(cell));
			paths = foreach_delete_current(paths, cell);
		}
	}
	return list_concat(paths, intersections);
}
