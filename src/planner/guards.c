/*-------------------------------------------------------------------------
 *
 * guards.c
 *	  Find what stock's plan puts before each expression that can fail.
 *
 * An empty input is no guard: where the plan applies an expression to a whole table unless
 * another is empty, so may the eddy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "planner/guards.h"

/* The order of the clauses that one node of stock's plan applies. */
typedef enum AjStage
{
	AJ_STAGE_PREDICATE = 1, /* of a partial index */
	AJ_STAGE_SEARCH,		/* in an index, a hash table or a merge */
	AJ_STAGE_FILTER,
	AJ_NSTAGES
} AjStage;

/* How much of a subtree's work stock's plan does. */
typedef struct AjExtent
{
	Relids after; /* it is run for each row of these */
	bool is_lazy;
	bool
		may_end; /* before all rows are read, as with the other side of a merge */
} AjExtent;

typedef struct AjGuardWalk
{
	AjIsland *island;
	int nnodes; /* that have been left behind */
} AjGuardWalk;

/* The guard of the expression's first use. */
static const AjGuard *
first_guard_of(const AjIsland *island, const Expr *expr)
{
	ListCell *cell;

	foreach(cell, island->guards)
	{
		if (equal(((AjGuard *) lfirst(cell))->expr, expr))
			return lfirst(cell);
	}
	return NULL;
}

/* Equal expressions in other clauses have guards of their own.  NULL if it cannot fail. */
const AjGuard *
aj_guard_of_side(const AjIsland *island, const Expr *clause, const Expr *side)
{
	ListCell *cell;

	foreach(cell, island->guards)
	{
		const AjGuard *guard = lfirst(cell);

		if (guard->clause == clause && guard->expr == side)
			return guard;
	}
	return NULL;
}

const AjGuard *
aj_guard_of(const AjIsland *island, const Expr *clause)
{
	return aj_guard_of_side(island, clause, clause);
}

/* NULL if the expression cannot fail. */
static AjGuard *
add_guard(AjIsland *island, const Expr *clause, Expr *expr, const Path *path,
		  AjExtent extent)
{
	const AjRisk risk = aj_risk_of(island, expr);
	AjGuard *guard;

	if (risk == AJ_RISK_NONE)
		return NULL;
	guard = palloc(sizeof(AjGuard));
	*guard = (AjGuard){.clause = clause,
					   .expr = expr,
					   .risk = risk,
					   .relids = bms_union(path->parent->relids, extent.after),
					   .is_lazy = extent.is_lazy,
					   .is_uncertain = extent.may_end};
	island->guards = lappend(island->guards, guard);
	return guard;
}

/* The scans of indexes by which a path finds a table's rows, or its first partition's. */
static List *
index_scans_of(const Path *path)
{
	List *scans = NIL;
	ListCell *cell;

	switch (nodeTag(path))
	{
		case T_IndexPath:
			return list_make1((void *) path);
		case T_BitmapHeapPath:
			return index_scans_of(((const BitmapHeapPath *) path)->bitmapqual);
		case T_BitmapAndPath:
			foreach(cell, ((const BitmapAndPath *) path)->bitmapquals)
				scans = list_concat(scans, index_scans_of(lfirst(cell)));
			return scans;
		case T_AppendPath:
			return ((const AppendPath *) path)->subpaths != NIL ?
					   index_scans_of(
						   linitial(((const AppendPath *) path)->subpaths)) :
					   NIL;
		default:
			return NIL;
	}
}

static List *
index_clauses_of(const Path *path)
{
	List *clauses = NIL;
	ListCell *scan;
	ListCell *cell;

	foreach(scan, index_scans_of(path))
	{
		foreach(cell, lfirst_node(IndexPath, scan)->indexclauses)
			clauses = lappend(clauses, lfirst_node(IndexClause, cell)->rinfo);
	}
	return clauses;
}

static AjStage
stage_of_filter(const AjLeaf *leaf, const RestrictInfo *rinfo)
{
	ListCell *cell;

	foreach(cell, index_scans_of(leaf->stock))
	{
		const IndexOptInfo *index = lfirst_node(IndexPath, cell)->indexinfo;

		if (index->rel == leaf->rel &&
			!list_member_ptr(index->indrestrictinfo, rinfo))
			return AJ_STAGE_PREDICATE;
	}
	return list_member_ptr(index_clauses_of(leaf->stock), rinfo) ?
			   AJ_STAGE_SEARCH :
			   AJ_STAGE_FILTER;
}

static void
visit_leaf(AjGuardWalk *walk, AjLeaf *leaf, AjExtent extent)
{
	ListCell *cell;

	leaf->after = extent.after;
	foreach(cell, leaf->rel->baserestrictinfo)
	{
		const RestrictInfo *rinfo = lfirst(cell);
		AjGuard *guard = add_guard(walk->island, rinfo->clause, rinfo->clause,
								   leaf->stock, extent);

		if (guard != NULL)
			guard->rank =
				AJ_NSTAGES * walk->nnodes + stage_of_filter(leaf, rinfo);
	}
}

/* "other" is the join's other side; "is_drained" if the join reads this one to its end. */
static AjExtent
extent_of_side(const Path *side, const Path *other, AjExtent join,
			   bool is_drained)
{
	AjExtent extent = join;

	if (side->param_info == NULL)
		return is_drained || IsA(side, UniquePath) ?
				   (AjExtent){0} :
				   (AjExtent){NULL, join.is_lazy, join.may_end};
	if (bms_overlap(PATH_REQ_OUTER(side), aj_whole_relids(other->parent)) ||
		bms_overlap(PATH_REQ_OUTER(side), other->parent->relids))
		extent.after = bms_union(join.after, other->parent->relids);
	return extent;
}

/* Under a LIMIT, the few outer rows may all find their one match early in the inner side. */
static bool
may_leave_inner_unread(const AjIsland *island, const JoinPath *join)
{
	return island->plan != NULL && island->plan->first_rows &&
		   IsA(join, NestPath) && join->innerjoinpath->param_info == NULL &&
		   (join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI ||
			join->inner_unique);
}

static void
find_extents(const AjIsland *island, const JoinPath *join, AjExtent extent,
			 AjExtent *outer, AjExtent *inner)
{
	const MergePath *merge =
		IsA(join, MergePath) ? (const MergePath *) join : NULL;

	extent.may_end |= merge != NULL && join->jointype != JOIN_FULL;
	*outer = extent_of_side(join->outerjoinpath, join->innerjoinpath, extent,
							merge && merge->outersortkeys != NIL);
	*inner = extent_of_side(join->innerjoinpath, join->outerjoinpath, extent,
							!merge || merge->innersortkeys != NIL);
	inner->may_end |= may_leave_inner_unread(island, join);
}

/* The RestrictInfos whose operands the join computes for each row of a side. */
static List *
search_clauses_of(const JoinPath *join)
{
	const Path *inner = aj_unwrap_path(join->innerjoinpath);

	if (IsA(join, HashPath))
		return ((const HashPath *) join)->path_hashclauses;
	if (IsA(join, MergePath))
		return ((const MergePath *) join)->path_mergeclauses;
	return inner->param_info != NULL && IS_SIMPLE_REL(inner->parent) ?
			   index_clauses_of(inner) :
			   NIL;
}

/* The clause that a nested loop applies to every pair of rows, or NULL. */
static const RestrictInfo *
first_clause_of(PlannerInfo *root, const JoinPath *join)
{
	ListCell *cell;

	if (!IsA(join, NestPath) || join->innerjoinpath->param_info != NULL)
		return NULL;
	foreach(cell, aj_in_stock_order(root, join->joinrestrictinfo))
	{
		const RestrictInfo *rinfo = lfirst(cell);

		if (!rinfo->pseudoconstant &&
			!(IS_OUTER_JOIN(join->jointype) &&
			  RINFO_IS_PUSHED_DOWN(rinfo, join->path.parent->relids)))
			return rinfo;
	}
	return NULL;
}

/*
 * Is it an operand of one of the clauses?  "earlier" gets the operands on its side of the
 * clauses before that.
 */
static bool
find_operand(List *rinfos, const Expr *operand, Relids side, List **earlier)
{
	ListCell *cell;

	foreach(cell, rinfos)
	{
		const RestrictInfo *rinfo = lfirst(cell);
		List *args =
			is_opclause(rinfo->clause) ? ((OpExpr *) rinfo->clause)->args : NIL;

		if (list_member(args, operand))
			return true;
		if (list_length(args) == 2)
			*earlier =
				lappend(*earlier, bms_is_subset(rinfo->left_relids, side) ?
									  linitial(args) :
									  lsecond(args));
	}
	return false;
}

/* One of stock's joins, with all that its clauses' guards are made from. */
typedef struct AjJoinSite
{
	const JoinPath *join;
	AjExtent extent;
	AjExtent outer;
	AjExtent inner;
	List *searches;
	const RestrictInfo *first;
} AjJoinSite;

/* Returns whether the operand either cannot fail, or meets all rows of its rels. */
static bool
visit_operand(AjIsland *island, const AjJoinSite *site, const Expr *clause,
			  Expr *operand, Relids relids)
{
	const JoinPath *join = site->join;
	const bool is_outer =
		bms_is_subset(relids, join->outerjoinpath->parent->relids);
	const Path *side = is_outer ? join->outerjoinpath : join->innerjoinpath;
	List *earlier = NIL;
	bool is_for_side =
		bms_is_subset(relids, side->parent->relids) &&
		(find_operand(site->searches, operand, side->parent->relids,
					  &earlier) ||
		 (site->first && find_operand(list_make1((void *) site->first), operand,
									  NULL, &earlier)));
	AjGuard *guard;

	/* A hash join that drops rows with a null key does so before it computes the next. */
	if (!IsA(join, HashPath))
		earlier = NIL;
	guard = is_for_side ?
				add_guard(island, clause, operand, side,
						  is_outer ? site->outer : site->inner) :
				add_guard(island, clause, operand, &join->path, site->extent);
	if (guard == NULL)
		return true;
	guard->not_null = is_for_side ? earlier : NIL;
	return bms_equal(guard->relids, relids);
}

static void
visit_clause(AjGuardWalk *walk, const AjJoinSite *site,
			 const RestrictInfo *rinfo)
{
	const JoinPath *join = site->join;
	AjGuard *guard = add_guard(walk->island, rinfo->clause, rinfo->clause,
							   &join->path, site->extent);
	const OpExpr *op = (const OpExpr *) rinfo->clause;
	bool is_searched_by = false;
	bool is_moved;
	List *earlier = NIL;

	if (guard == NULL)
		return;
	guard->is_unconditional = site->first &&
							  equal(site->first->clause, rinfo->clause) &&
							  bms_equal(guard->relids, rinfo->clause_relids);
	if (rinfo->can_join)
	{
		const bool left = visit_operand(walk->island, site, rinfo->clause,
										linitial(op->args), rinfo->left_relids);
		const bool right =
			visit_operand(walk->island, site, rinfo->clause, lsecond(op->args),
						  rinfo->right_relids);

		guard->is_unconditional |=
			left && right && !aj_top_can_fail(walk->island, rinfo->clause);
		is_searched_by =
			find_operand(site->searches, linitial(op->args), NULL, &earlier) ||
			find_operand(site->searches, lsecond(op->args), NULL, &earlier);
	}
	is_searched_by |= list_member_ptr(site->searches, rinfo);
	guard->is_searched_by = is_searched_by;
	guard->is_hashed = is_searched_by && !IsA(join, NestPath);

	/* A clause that has been moved to the inner side's scan ranks among its filters. */
	is_moved = join->innerjoinpath->param_info != NULL &&
			   IS_SIMPLE_REL(join->innerjoinpath->parent) &&
			   !list_member_ptr(join->joinrestrictinfo, rinfo);
	guard->rank = AJ_NSTAGES * (walk->nnodes - is_moved) +
				  (is_searched_by ? AJ_STAGE_SEARCH : AJ_STAGE_FILTER);
}

static void visit(AjGuardWalk *walk, Path *path, AjExtent extent);

static void
note_merge(const AjIsland *island, Path *side, const Path *other,
		   AjExtent extent)
{
	AjLeaf *leaf = aj_island_leaf_of(island, side);

	if (leaf != NULL && extent.may_end)
		leaf->merged_with = other->parent->relids;
}

static void
visit_join(AjGuardWalk *walk, const AjJoinStep *step, AjExtent extent)
{
	const JoinPath *join = step->path;
	AjJoinSite site = {join, extent};
	ListCell *cell;

	find_extents(walk->island, join, extent, &site.outer, &site.inner);
	visit(walk, join->outerjoinpath, site.outer);
	visit(walk, join->innerjoinpath, site.inner);
	if (IsA(join, MergePath))
	{
		note_merge(walk->island, join->outerjoinpath, join->innerjoinpath,
				   site.outer);
		note_merge(walk->island, join->innerjoinpath, join->outerjoinpath,
				   site.inner);
	}
	if (aj_risk_of(walk->island, aj_bare_clauses(step->clauses)) ==
		AJ_RISK_NONE)
		return;
	site.searches = search_clauses_of(join);
	site.first = first_clause_of(walk->island->root, join);
	foreach(cell, step->clauses)
		visit_clause(walk, &site, lfirst(cell));
}

/* Goes through the nodes in the order in which a row meets them. */
static void
visit(AjGuardWalk *walk, Path *path, AjExtent extent)
{
	AjLeaf *leaf = aj_island_leaf_of(walk->island, path);
	ListCell *cell;

	if (leaf != NULL)
		visit_leaf(walk, leaf, extent);
	foreach(cell, leaf == NULL ? walk->island->steps : NIL)
	{
		if (((AjJoinStep *) lfirst(cell))->path->path.parent == path->parent)
			visit_join(walk, lfirst(cell), extent);
	}
	walk->nnodes++;
}

/*
 * A partial index vouches for the rows that pass the filters, unless one of those can fail.
 * None has seen an outer join's row of nulls.
 */
static void
list_indexed_expressions(AjIsland *island, const AjLeaf *leaf)
{
	const RelOptInfo *rel = leaf->rel;
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		const IndexOptInfo *index = lfirst(cell);

		if (aj_role_keeps_unmatched(leaf->role) &&
			contain_nonstrict_functions((Node *) index->indexprs))
			continue;
		if (index->indexprs != NIL && !index->hypothetical &&
			(index->indpred == NIL ||
			 (predicate_implied_by(index->indpred, rel->baserestrictinfo,
								   false) &&
			  aj_risk_of(island, aj_bare_clauses(rel->baserestrictinfo)) ==
				  AJ_RISK_NONE)))
			island->indexed = list_concat(island->indexed, index->indexprs);
	}
}

static void
walk_island(AjIsland *island, bool is_lazy)
{
	AjGuardWalk walk = {island};
	ListCell *cell;

	foreach(cell, island->leaves)
		list_indexed_expressions(island, lfirst(cell));
	visit(&walk, island->stock, (AjExtent){.is_lazy = is_lazy});
}

/* Marks the guards that are weaker than in another path for the same join; true if any are. */
static bool
compare_with(AjIsland *island, Path *path)
{
	PlannerInfo *root = island->root;
	AjIsland *other = aj_island_find(root, path);
	bool found = false;
	ListCell *cell;

	if (other == NULL)
		return false;
	walk_island(other, root->tuple_fraction > 0 && path->pathkeys != NIL &&
						   island->pathkeys == NIL &&
						   !aj_parent_may_stop_early(root));
	foreach(cell, island->guards)
	{
		AjGuard *guard = lfirst(cell);
		const AjGuard *theirs = first_guard_of(other, guard->expr);

		/* Only the sides of a hashed clause can fail, and they have guards of their own. */
		if (theirs == NULL || (guard->is_hashed && theirs->is_hashed))
			continue;
		if (theirs->is_uncertain || theirs->is_lazy ||
			!bms_is_subset(theirs->relids, guard->relids))
			found = guard->is_uncertain = true;
	}
	return found;
}

/* The same for all paths that stock may end up choosing. */
static bool
compare_with_contenders(AjIsland *island)
{
	bool found = false;
	ListCell *cell;

	if (island->guards == NIL || !aj_is_top_rel(island->root, island->rel))
		return false;
	foreach(cell, aj_contending_paths(island->root, island->stock))
		found |= compare_with(island, lfirst(cell));
	return found;
}

/* Also tells each leaf what stock probes or merges it with. */
void
aj_find_guards(AjIsland *island)
{
	walk_island(island, island->plan->first_rows && !island->is_paced);
	(void) compare_with_contenders(island);
}

/* The island at the top of a path, if anything in it can fail; or NULL. */
static AjIsland *
find_fallible_island(PlannerInfo *root, Path *path)
{
	AjIsland *island = aj_island_find(root, path);

	if (island != NULL)
		walk_island(island, false);
	return island != NULL && island->guards != NIL ? island : NULL;
}

bool
aj_joins_can_fail(PlannerInfo *root, Path *path)
{
	return find_fallible_island(root, path) != NULL;
}

/* Might the joins of this path meet an error that the one which stock chooses would not? */
bool
aj_has_weaker_guards(PlannerInfo *root, Path *path)
{
	AjIsland *island = find_fallible_island(root, path);

	return island != NULL && compare_with_contenders(island);
}
