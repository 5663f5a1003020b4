/*-------------------------------------------------------------------------
 *
 * island.c
 *	  Take a subtree of joins apart into leaves and clauses.
 *
 * Stock's plan is one legal binary tree.  The island reaches down both sides of an
 * inner join, and down the left side of a left, semi or anti join, whose right
 * side is one dependent leaf.  On that spine a filter commutes with every join,
 * and a dependent leaf with all that its clauses do not read.
 *
 * Nothing commutes with a full join.  So it is opened only at the top of an island, which
 * then reaches no further.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/clauses.h"

#include "compat.h"
#include "planner/shards.h"

/* One of stock's joins, with a right join turned round. */
typedef struct AjJoin
{
	JoinPath *path;
	JoinType type;
	Path *left;
	Path *right;
	List *matching; /* RestrictInfos that decide what matches, unless inner */
	List *filtering;
} AjJoin;

/* Looks through nodes that change how a rel's rows come, but not which. */
Path *
aj_unwrap_path(Path *path)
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

static bool
has_sides(const SpecialJoinInfo *sjinfo, const Path *left, const Path *right)
{
	return bms_is_subset(sjinfo->min_lefthand, aj_whole_relids(left->parent)) &&
		   bms_is_subset(sjinfo->min_righthand, aj_whole_relids(right->parent));
}

static SpecialJoinInfo *
find_special_join(PlannerInfo *root, const AjJoin *join)
{
	ListCell *cell;

	foreach(cell, root->join_info_list)
	{
		SpecialJoinInfo *sjinfo = lfirst(cell);

		if (sjinfo->jointype == join->type &&
			(has_sides(sjinfo, join->left, join->right) ||
			 (join->type == JOIN_FULL &&
			  has_sides(sjinfo, join->right, join->left))))
			return sjinfo;
	}
	return NULL;
}

static RelOptInfo *
whole_rel(PlannerInfo *root, RelOptInfo *rel)
{
	if (!IS_OTHER_REL(rel))
		return rel;
	return IS_JOIN_REL(rel) ?
			   find_join_rel(root, rel->top_parent_relids) :
			   find_base_rel(root,
							 bms_singleton_member(rel->top_parent_relids));
}

/* A join of partitions has the clauses of the whole tables' join. */
static void
find_clauses(PlannerInfo *root, AjJoin *join, SpecialJoinInfo *sjinfo)
{
	RelOptInfo *rel = join->path->path.parent;
	RelOptInfo *whole = whole_rel(root, rel);
	ListCell *cell;

	foreach(cell,
			aj_join_clauses(root, whole, whole_rel(root, join->left->parent),
							whole_rel(root, join->right->parent), sjinfo))
	{
		RestrictInfo *rinfo = lfirst(cell);

		if (join->type == JOIN_INNER ||
			(join->type != JOIN_SEMI &&
			 RINFO_IS_PUSHED_DOWN(rinfo, whole->relids)))
			join->filtering = lappend(join->filtering, rinfo);
		else
			join->matching = lappend(join->matching, rinfo);
	}
	join->filtering = aj_for_partition(root, join->filtering, rel);
	join->matching = aj_for_partition(root, join->matching, rel);
}

static bool
is_full_join(Path *path)
{
	path = aj_unwrap_path(path);
	return aj_is_join_path(path) && ((JoinPath *) path)->jointype == JOIN_FULL;
}

static double
bytes_of(const Path *path)
{
	return path->parent->rows *
		   (path->pathtarget->width + AJ_HASHED_ROW_OVERHEAD);
}

/*
 * Is stock's outer side to be the right one, which is stored?  For a full join that is to be
 * the smaller side.  A hash join has seen to that already, but a merge has no reason to.
 */
static bool
is_turned(const JoinPath *join)
{
	if (join->jointype == JOIN_FULL)
		return IsA(join, MergePath) &&
			   bytes_of(join->outerjoinpath) < bytes_of(join->innerjoinpath);
	return aj_left_join_type(join->jointype) != join->jointype;
}

/* False for what is no join, a wrapper's, or one with a lateral reference. */
static bool
open_any_join(PlannerInfo *root, Path *path, AjJoin *join)
{
	JoinPath *stock = (JoinPath *) aj_unwrap_path(path);
	SpecialJoinInfo *sjinfo = NULL;
	bool turned;

	if (!aj_is_join_path(&stock->path) ||
		aj_wrapper_can_join(stock->path.parent))
		return false;
	turned = is_turned(stock);
	*join = (AjJoin){
		.path = stock,
		.type = aj_left_join_type(stock->jointype),
		.left = turned ? stock->innerjoinpath : stock->outerjoinpath,
		.right = turned ? stock->outerjoinpath : stock->innerjoinpath,
	};
	if (!bms_is_empty(join->left->parent->lateral_relids) ||
		!bms_is_empty(join->right->parent->lateral_relids))
		return false;
	if (join->type != JOIN_INNER &&
		(sjinfo = find_special_join(root, join)) == NULL)
		return false;
	find_clauses(root, join, sjinfo);
	return true;
}

/* Also false for a full join.  What is not opened stays whole, inside a leaf. */
static bool
open_join(PlannerInfo *root, Path *path, AjJoin *join)
{
	return !is_full_join(path) && open_any_join(root, path, join);
}

static AjLeaf *
make_leaf(Path *path)
{
	AjLeaf *leaf = palloc0(sizeof(AjLeaf));

	leaf->stock = aj_unwrap_path(path);
	leaf->memoized = IsA(path, MemoizePath) ? path : NULL;
	leaf->rel = leaf->stock->parent;

	/*
	 * Where stock has turned a semi-join into an inner one, the leaf must be
	 * unique.
	 */
	leaf->path = IsA(leaf->stock, UniquePath) ?
					 leaf->rel->cheapest_unique_path :
					 leaf->rel->cheapest_total_path;
	return leaf;
}

static void
add_step(AjIsland *island, const AjJoin *join, List *left, List *right)
{
	AjJoinStep *step = palloc(sizeof(AjJoinStep));
	AjLeaf *first = linitial(right);

	*step = (AjJoinStep){join->path,
						 list_concat_copy(join->matching, join->filtering)};
	island->steps = lappend(island->steps, step);
	island->clauses = list_concat(island->clauses, join->filtering);

	first->probers = join->left->rows;
	first->read_lazily = !IsA(join->path, HashPath);
	if (list_length(left) == 1)
		((AjLeaf *) linitial(left))->probers = join->right->rows;
}

static bool
reads_any(List *rinfos, Relids relids)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		if (bms_overlap(lfirst_node(RestrictInfo, cell)->clause_relids, relids))
			return true;
	}
	return false;
}

/* Is a placeholder that is needed above the join computed by it? */
static bool
computes_placeholder(PlannerInfo *root, const AjJoin *join)
{
	ListCell *cell;

	foreach(cell, root->placeholder_list)
	{
		Relids where = lfirst_node(PlaceHolderInfo, cell)->ph_eval_at;

		if (bms_is_subset(where, aj_whole_relids(join->path->path.parent)) &&
			!bms_is_subset(where, aj_whole_relids(join->left->parent)) &&
			!bms_is_subset(where, aj_whole_relids(join->right->parent)))
			return true;
	}
	return false;
}

/*
 * The leaves for the right side of a left join that matches by these clauses.
 * "A left (B left C)" is "(A left B) left C", provided that the outer join does
 * not read C and the inner one finds no match for a null B.
 */
static List *
collect_nullable(AjIsland *island, Path *path, List *matching)
{
	AjJoin join;
	AjLeaf *leaf;

	check_stack_depth();
	if (open_join(island->root, path, &join) && join.type == JOIN_LEFT &&
		join.filtering == NIL &&
		!reads_any(matching, join.right->parent->relids) &&
		!computes_placeholder(island->root, &join) &&
		bms_overlap(
			find_nonnullable_rels((Node *) aj_bare_clauses(join.matching)),
			join.left->parent->relids))
	{
		List *left = collect_nullable(island, join.left, matching);
		List *right = collect_nullable(island, join.right, join.matching);

		add_step(island, &join, left, right);
		return list_concat(left, right);
	}
	leaf = make_leaf(path);
	leaf->role = AJ_ROLE_LEFT;
	leaf->clauses = matching;
	return list_make1(leaf);
}

static List *
collect_dependent(AjIsland *island, const AjJoin *join)
{
	AjLeaf *leaf;

	if (join->type == JOIN_LEFT)
		return collect_nullable(island, join->right, join->matching);
	leaf = make_leaf(join->right);
	leaf->role = join->type == JOIN_SEMI ? AJ_ROLE_SEMI : AJ_ROLE_ANTI;
	leaf->clauses = join->matching;
	return list_make1(leaf);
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
 * Appends a bushy join's right leaves, so that each is connected if it can be.
 * Only an inner leaf overtakes others.
 */
static List *
append_leaves(const AjIsland *island, List *leaves, Relids joined, List *right)
{
	while (list_length(right) > 1)
	{
		AjLeaf *best = linitial(right);
		int best_connection = 0;
		ListCell *cell;

		foreach(cell, right)
		{
			AjLeaf *leaf = lfirst(cell);
			int strength = connection(island, joined, leaf);

			if (aj_role_is_plain(leaf->role) && strength > best_connection)
			{
				best = leaf;
				best_connection = strength;
			}
		}
		leaves = lappend(leaves, best);
		joined = bms_union(joined, best->rel->relids);
		right = list_delete_ptr(right, best);
	}
	return list_concat(leaves, right);
}

static List *
collect_leaves(AjIsland *island, Path *path)
{
	AjJoin join;
	List *left;
	List *right;

	check_stack_depth();
	if (!open_join(island->root, path, &join))
		return list_make1(make_leaf(path));
	left = collect_leaves(island, join.left);
	right = join.type == JOIN_INNER ? collect_leaves(island, join.right) :
									  collect_dependent(island, &join);
	add_step(island, &join, left, right);
	return append_leaves(island, left, join.left->parent->relids, right);
}

/* Returns the two sides of a full join, or NIL if it cannot be opened. */
static List *
collect_full_join(AjIsland *island, Path *path)
{
	AjJoin join;
	AjLeaf *driver;
	AjLeaf *stored;

	if (!open_any_join(island->root, path, &join))
		return NIL;
	driver = make_leaf(join.left);
	driver->role = AJ_ROLE_FULL_DRIVER;
	stored = make_leaf(join.right);
	stored->role = AJ_ROLE_FULL_STORED;
	stored->clauses = join.matching;
	add_step(island, &join, list_make1(driver), list_make1(stored));
	return list_make2(driver, stored);
}

/* The island at the top of an unparameterised path, or NULL. */
AjIsland *
aj_island_find(PlannerInfo *root, Path *path)
{
	AjIsland *island = palloc0(sizeof(AjIsland));

	island->root = root;
	island->stock = path;
	island->rel = path->parent;
	island->target = path->pathtarget;
	island->leaves = is_full_join(path) ? collect_full_join(island, path) :
										  collect_leaves(island, path);
	return island->steps != NIL ? island : NULL;
}

/* An island without joins, whose only leaf is read by this path. */
AjIsland *
aj_island_around(PlannerInfo *root, Path *path)
{
	AjIsland *island = palloc(sizeof(AjIsland));
	AjLeaf *leaf = palloc(sizeof(AjLeaf));

	*leaf = (AjLeaf){.rel = path->parent, .stock = path, .path = path};
	*island = (AjIsland){root, path, path->parent, path->pathtarget,
						 list_make1(leaf)};
	return island;
}

/* The leaf that one of stock's paths reads, or NULL. */
AjLeaf *
aj_island_leaf_of(const AjIsland *island, const Path *path)
{
	ListCell *cell;

	foreach(cell, island->leaves)
	{
		if (((AjLeaf *) lfirst(cell))->rel == path->parent)
			return lfirst(cell);
	}
	return NULL;
}

/* The inputs that hold any of these rels, or a partition of one. */
AjSet
aj_island_inputs_of(const AjIsland *island, Relids relids)
{
	AjSet inputs = AJ_EMPTY_SET;

	for (int i = 0; i < list_length(island->leaves); i++)
	{
		const RelOptInfo *rel = aj_island_leaf(island, i)->rel;

		if (bms_overlap(rel->relids, relids) ||
			bms_overlap(rel->top_parent_relids, relids))
			aj_set_add(&inputs, i);
	}
	return inputs;
}

/* The RestrictInfos of all steps. */
List *
aj_island_all_clauses(const AjIsland *island)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, island->steps)
		clauses = list_concat(clauses, ((AjJoinStep *) lfirst(cell))->clauses);
	return clauses;
}
