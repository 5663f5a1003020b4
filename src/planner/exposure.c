/*-------------------------------------------------------------------------
 *
 * exposure.c
 *	  Recognise plans that no wrong estimate can make much too slow.
 *
 * Starting an eddy takes some tens of microseconds, which only the shortest queries
 * notice.  Those are left to stock if the plan's shape bounds what can go wrong.
 * This runs before an island is described, so that it costs them little.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/paths.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/planner.h"

/* No estimate can be far wrong about a table of this many pages. */
#define AJ_SMALL_TABLE_PAGES 2

/* Beyond this many rows at any step, an eddy's batches repay its start. */
#define AJ_FEW_ROWS 100

/* A join that is expected to keep this share of its rows may follow a foreign key. */
#define AJ_KEPT_SHARE 0.9

/* Does a unique index prove that at most one row passes the leaf's filters? */
static bool
has_one_row(PlannerInfo *root, const AjLeaf *leaf)
{
	return leaf->rel->baserestrictinfo != NIL &&
		   relation_has_unique_index_for(root, leaf->rel, NIL, NIL, NIL);
}

/* Does stock find at most one row, by equalities on a whole unique index? */
static bool
probes_one_row(const AjLeaf *leaf)
{
	const IndexPath *scan = (const IndexPath *) leaf->stock;
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (!IsA(scan, IndexPath) || !scan->indexinfo->unique)
		return false;
	foreach(cell, scan->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);

		if (clause->rinfo->mergeopfamilies != NIL)
			columns = bms_add_member(columns, clause->indexcol);
	}
	return bms_num_members(columns) == scan->indexinfo->nkeycolumns;
}

/* Is it a table of a page or two, whatever the statistics say? */
static bool
is_small_table(const AjLeaf *leaf)
{
	return leaf->stock->pathtype == T_SeqScan &&
		   leaf->rel->pages <= AJ_SMALL_TABLE_PAGES;
}

/* One small table beside single rows cannot make the join much longer. */
static bool
is_tiny(const AjIsland *island)
{
	int nsmall = 0;
	ListCell *cell;

	foreach(cell, island->leaves)
	{
		const AjLeaf *leaf = lfirst(cell);

		if (probes_one_row(leaf) || has_one_row(island->root, leaf))
			continue;
		if (foreach_current_index(cell) == 0 || !is_small_table(leaf) ||
			++nsmall > 1)
			return false;
	}
	return true;
}

/* The scan of the only index by which stock finds the leaf's rows, or NULL. */
static const IndexPath *
index_scan_of(const AjLeaf *leaf)
{
	const Path *path = leaf->stock;

	if (IsA(path, BitmapHeapPath))
		path = ((const BitmapHeapPath *) path)->bitmapqual;
	return IsA(path, IndexPath) ? (const IndexPath *) path : NULL;
}

/* Does the leaf's index return just the rows that are wanted of it? */
static bool
fetches_only_matches(const AjLeaf *leaf)
{
	const IndexPath *scan = index_scan_of(leaf);
	int nclauses = list_length(leaf->rel->baserestrictinfo);

	if (leaf->stock->param_info != NULL)
		nclauses += list_length(leaf->stock->param_info->ppi_clauses);
	return scan != NULL && list_length(scan->indexclauses) == nclauses;
}

/* Does a foreign key lead from the outer side to the table that is probed? */
static bool
follows_foreign_key(PlannerInfo *root, const JoinPath *join)
{
	const Path *inner = join->innerjoinpath;
	ListCell *cell;

	foreach(cell, root->fkey_list)
	{
		const ForeignKeyOptInfo *key = lfirst(cell);

		if (key->ref_relid == inner->parent->relid &&
			bms_is_member((int) key->con_relid, PATH_REQ_OUTER(inner)))
			return true;
	}
	return false;
}

/*
 * Does each row that comes to this join cause one probe, and go on to the output?
 * "trusting" takes the planner's word that it will find a match.
 */
static bool
passes_rows_on(const AjIsland *island, const JoinPath *join, bool trusting)
{
	const AjLeaf *inner = aj_island_leaf_of(island, join->innerjoinpath);

	if (!IsA(join, NestPath) || inner == NULL ||
		inner->stock->param_info == NULL || join->joinrestrictinfo != NIL ||
		!fetches_only_matches(inner))
		return false;
	return join->jointype == JOIN_LEFT ||
		   (join->jointype == JOIN_INNER &&
			inner->rel->baserestrictinfo == NIL &&
			join->path.rows >= AJ_KEPT_SHARE * join->outerjoinpath->rows &&
			(trusting || follows_foreign_key(island->root, join)));
}

/* What lies beneath the joins at the top that pass their rows on. */
static const Path *
source_of_rows(const AjIsland *island, bool trusting)
{
	const Path *path = &((AjJoinStep *) llast(island->steps))->path->path;

	while (aj_is_join_path(path) &&
		   passes_rows_on(island, (const JoinPath *) path, trusting))
		path = ((const JoinPath *) path)->outerjoinpath;
	return path;
}

/* Is it a list of values for the only column of a unique index? */
static bool
probes_listed_rows(const AjLeaf *leaf)
{
	const IndexPath *scan = index_scan_of(leaf);
	const Expr *clause;

	if (scan == NULL || !scan->indexinfo->unique ||
		scan->indexinfo->nkeycolumns != 1 ||
		list_length(scan->indexclauses) != 1)
		return false;
	clause = linitial_node(IndexClause, scan->indexclauses)->rinfo->clause;
	return IsA(clause, ScalarArrayOpExpr) &&
		   get_oprrest(((const ScalarArrayOpExpr *) clause)->opno) == F_EQSEL;
}

static bool
is_one_row(const AjIsland *island, const Path *path)
{
	const AjLeaf *leaf = aj_island_leaf_of(island, path);

	return leaf != NULL && has_one_row(island->root, leaf);
}

/*
 * Does the plan start from named rows, or stop at a small limit, and waste no row
 * on the way?  Its time is then in proportion to its result.
 */
static bool
wastes_nothing(const AjIsland *island, bool stops_early)
{
	const double limit = stops_early ? aj_page_size(island->root) : 0;
	const bool limited = limit >= 1 && limit <= AJ_FEW_ROWS;
	const Path *path = source_of_rows(island, true);
	const AjLeaf *first;

	/* With only a limit to stop it, a plan that finds no match reads everything. */
	if (limited &&
		aj_island_leaf_of(island, source_of_rows(island, false)) != NULL)
		return true;
	if (!limited && island->stock->rows > AJ_FEW_ROWS)
		return false;

	/* Whatever is joined to a single row is read only once. */
	if (aj_is_join_path(path))
	{
		const JoinPath *join = (const JoinPath *) path;
		const Path *other =
			is_one_row(island, join->outerjoinpath) ? join->innerjoinpath :
			is_one_row(island, join->innerjoinpath) ? join->outerjoinpath :
													  NULL;

		return other && aj_island_leaf_of(island, other) &&
			   fetches_only_matches(aj_island_leaf_of(island, other)) &&
			   (other->param_info != NULL || join->joinrestrictinfo == NIL);
	}
	first = aj_island_leaf_of(island, path);
	return first != NULL &&
		   (has_one_row(island->root, first) || probes_listed_rows(first));
}

/* "stops_early": a LIMIT above takes the island's rows as they come. */
const char *
aj_island_is_safe(const AjIsland *island, bool stops_early)
{
	if (is_tiny(island))
		return "unique indexes prove that it meets one row of each table";
	if (wastes_nothing(island, stops_early))
		return "it is short, and fetches only rows that it returns";
	return NULL;
}
