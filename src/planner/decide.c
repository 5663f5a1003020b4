/*-------------------------------------------------------------------------
 *
 * decide.c
 *	  Decide whether "enabled = on" uses an eddy that could run.
 *
 * Estimated cost cannot decide this, since the disasters look cheap too.  A
 * join is left to stock only where the eddy has nothing to gain, or lacks
 * something that stock's plan relies on.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "optimizer/paths.h"

#include "planner/planner.h"
#include "policy/clock.h"
#include "store/budget.h"

/* As a hash join counts them: a tuple's header and its bucket. */
#define AJ_HASHED_ROW_OVERHEAD 40

#define AJ_SMALL_TABLE_PAGES 2

/* What one lookup costs, in the planner's units. */
#define AJ_LOOKUP_COST \
	((AJ_COST_DESCENT + AJ_COST_HEAP_FETCH) / AJ_COST_PLANNER_UNIT)

/*
 * Is there a LIMIT or a cursor, with no sort or aggregate that needs all rows?
 */
bool
aj_parent_may_stop_early(const PlannerInfo *root)
{
	const Query *query = root->parse;

	return root->tuple_fraction > 0 && !query->hasAggs &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   root->query_pathkeys == NIL;
}

/* Do unique indexes prove that the join meets at most one row of each input? */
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

/*
 * Do unique indexes prove that stock's plan meets one row of each input?  One
 * small table beside them cannot make it much longer.
 */
bool
aj_island_is_tiny(const AjIsland *island)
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

/* Can the eddy probe each input as stock's plan does? */
static bool
has_stock_probes(const AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		const AjPlanInput *input = &island->plan->inputs[i];
		const Path *stock = aj_island_leaf(island, i)->stock;

		if (!aj_lookups_replace(input, stock) &&
			!aj_has_loop_after(
				input, aj_island_inputs_of(island, PATH_REQ_OUTER(stock))))
			return false;
	}
	return true;
}

/* Would it do to look the input up, if there were no room to hash it? */
static bool
can_do_without_hashing(const AjIsland *island, int number)
{
	const AjPlanInput *input = &island->plan->inputs[number];
	const AjLeaf *leaf = aj_island_leaf(island, number);

	return leaf->stock->param_info != NULL ||
		   (input->nlookups + input->nloops > 0 &&
			leaf->probers * AJ_LOOKUP_COST * island->plan->ninputs <
				AJ_COST_SHARE * island->stock->total_cost);
}

static bool
stock_spills(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		const JoinPath *join = ((AjJoinStep *) lfirst(cell))->path;

		if (IsA(join, HashPath) && ((const HashPath *) join)->num_batches > 1)
			return true;
		if (IsA(join, MergePath) &&
			(((const MergePath *) join)->outersortkeys != NIL ||
			 ((const MergePath *) join)->innersortkeys != NIL))
			return true;
	}
	return false;
}

/* One inner input can drive, and takes no memory. */
static bool
fits_in_memory(const AjIsland *island)
{
	const AjPlan *plan = island->plan;
	double total = 0;
	double largest = 0;

	for (int i = 0; i < plan->ninputs; i++)
	{
		const AjPlanInput *input = &plan->inputs[i];
		double bytes = input->rows * (input->width + AJ_HASHED_ROW_OVERHEAD);

		if (can_do_without_hashing(island, i))
			continue;
		total += bytes;
		if (aj_set_has(plan->inner, i) && (i == 0 || island->pathkeys == NIL))
			largest = Max(largest, bytes);
	}
	return total - largest <= aj_budget_limit(plan->ninputs);
}

const char *
aj_island_would_lose(const AjIsland *island)
{
	if (island->has_unhashed_equality)
		return "it joins by an equality that the eddy cannot hash";
	if (!has_stock_probes(island))
		return "it probes an input in a way that the eddy cannot";
	if (aj_island_relies_on_order(island))
		return "a cast or division may be safe only in this join order";
	if (!fits_in_memory(island) && !stock_spills(island))
		return "its hash tables would need temporary files, and PostgreSQL's plan needs none";
	return NULL;
}
