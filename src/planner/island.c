/*-------------------------------------------------------------------------
 *
 * island.c
 *	  Take a subtree of inner joins apart into leaves and clauses.
 *
 * Stock's plan is one legal binary tree.  The clauses of its steps are together
 * all that the island must enforce, and as all steps are inner joins they may
 * be applied in any order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat.h"
#include "planner/planner.h"

/* Looks through nodes that change how a rel's rows come, but not which. */
static Path *
unwrap(Path *path)
{
	for (;;)
	{
		switch (nodeTag(path))
		{
			case T_MaterialPath:
				path = ((MaterialPath *) path)->subpath;
				break;
			case T_MemoizePath:
				path = ((MemoizePath *) path)->subpath;
				break;
			case T_GatherPath:
				path = ((GatherPath *) path)->subpath;
				break;
			case T_GatherMergePath:
				path = ((GatherMergePath *) path)->subpath;
				break;
			case T_SortPath:
			case T_IncrementalSortPath:
				path = ((SortPath *) path)->subpath;
				break;
			default:
				return path;
		}
	}
}

/* A join with a lateral reference stays whole, inside a leaf. */
static bool
is_free_inner_join(const Path *path)
{
	const JoinPath *join = (const JoinPath *) path;
	const RelOptInfo *outer;
	const RelOptInfo *inner;

	if (!aj_is_join_path(path) || join->jointype != JOIN_INNER)
		return false;
	outer = join->outerjoinpath->parent;
	inner = join->innerjoinpath->parent;
	return bms_is_empty(outer->lateral_relids) &&
		   bms_is_empty(inner->lateral_relids) &&
		   bms_equal(path->parent->relids,
					 bms_union(outer->relids, inner->relids));
}

static AjLeaf *
make_leaf(Path *stock)
{
	AjLeaf *leaf = palloc(sizeof(AjLeaf));

	leaf->rel = stock->parent;
	leaf->stock = stock;

	/*
	 * Where stock has turned a semi-join into an inner one, the leaf must be
	 * unique.
	 */
	leaf->path = IsA(stock, UniquePath) ? leaf->rel->cheapest_unique_path :
										  leaf->rel->cheapest_total_path;
	return leaf;
}

/* 2 if an equality joins the leaf to those rels, 1 if another clause does. */
static int
connection(const AjIsland *island, Relids joined, const AjLeaf *leaf)
{
	Relids together = bms_union(joined, leaf->rel->relids);
	int best = 0;
	ListCell *cell;

	foreach(cell, island->clauses)
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (bms_overlap(rinfo->clause_relids, leaf->rel->relids) &&
			bms_is_subset(rinfo->clause_relids, together))
			best = Max(best, OidIsValid(rinfo->hashjoinoperator) ? 2 : 1);
	}
	return best;
}

/*
 * Appends a bushy join's inner leaves, so that each is connected if it can be.
 */
static List *
append_leaves(const AjIsland *island, List *leaves, Relids joined, List *inner)
{
	while (list_length(inner) > 1)
	{
		AjLeaf *best = linitial(inner);
		int best_connection = 0;
		ListCell *cell;

		foreach(cell, inner)
		{
			int strength = connection(island, joined, lfirst(cell));

			if (strength > best_connection)
			{
				best = lfirst(cell);
				best_connection = strength;
			}
		}
		leaves = lappend(leaves, best);
		joined = bms_union(joined, best->rel->relids);
		inner = list_delete_ptr(inner, best);
	}
	return list_concat(leaves, inner);
}

static List *
collect_leaves(AjIsland *island, Path *path)
{
	JoinPath *join;
	RelOptInfo *outer;
	List *outer_leaves;
	List *inner_leaves;
	AjJoinStep *step;

	check_stack_depth();
	path = unwrap(path);
	if (!is_free_inner_join(path))
		return list_make1(make_leaf(path));

	join = (JoinPath *) path;
	outer = join->outerjoinpath->parent;
	outer_leaves = collect_leaves(island, join->outerjoinpath);
	inner_leaves = collect_leaves(island, join->innerjoinpath);
	step = palloc(sizeof(AjJoinStep));
	*step = (AjJoinStep){
		join, aj_inner_join_clauses(island->root, path->parent, outer,
									join->innerjoinpath->parent)};
	island->steps = lappend(island->steps, step);
	island->clauses = list_concat(island->clauses, step->clauses);
	return append_leaves(island, outer_leaves, outer->relids, inner_leaves);
}

/* The island at the top of an unparameterised path, or NULL. */
AjIsland *
aj_island_find(PlannerInfo *root, Path *path)
{
	AjIsland *island;

	if (!is_free_inner_join(unwrap(path)))
		return NULL;
	island = palloc0(sizeof(AjIsland));
	island->root = root;
	island->stock = path;
	island->leaves = collect_leaves(island, path);
	return island;
}

/* The inputs that hold any of these rels. */
AjSet
aj_island_inputs_of(const AjIsland *island, Relids relids)
{
	AjSet inputs = AJ_EMPTY_SET;

	for (int i = 0; i < list_length(island->leaves); i++)
	{
		if (bms_overlap(aj_island_leaf(island, i)->rel->relids, relids))
			aj_set_add(&inputs, i);
	}
	return inputs;
}
