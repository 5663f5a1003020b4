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

#include "access/xact.h"

#include "planner/planner.h"
#include "policy/clock.h"
#include "store/budget.h"

/* One lookup costs this much, in the planner's units. */
#define AJ_LOOKUP_COST \
	((AJ_COST_DESCENT + AJ_COST_HEAP_FETCH) / AJ_COST_PLANNER_UNIT)

/* Can the eddy probe each input as stock's plan does? */
static bool
has_stock_probes(const AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		if (!aj_can_probe_like_stock(island, i))
			return false;
	}
	return true;
}

/* Will its rows come in the order by which stock's plan merges them? */
static bool
is_presorted(const AjIsland *island, int number)
{
	const AjLeaf *leaf = aj_island_leaf(island, number);

	return island->plan->inputs[number].child != AJ_NONE ?
			   leaf->path == leaf->stock && leaf->path->pathkeys != NIL :
			   aj_is_clustered(island->root, leaf->stock);
}

/* Does stock's plan merge the input with others, whose keys the eddy would look up in order? */
static bool
is_merged(const AjIsland *island, int number)
{
	const AjPlanInput *input = &island->plan->inputs[number];
	const AjSet others = aj_island_inputs_of(
		island, aj_island_leaf(island, number)->merged_with);

	aj_set_foreach(other, others)
	{
		if (island->plan->inputs[other].stock_access == AJ_STOCK_MERGES &&
			is_presorted(island, other))
			return input->stock_access == AJ_STOCK_MERGES &&
				   input->nlookups > 0;
	}
	return false;
}

/* Would it do to look the input up, if there were no room to hash it? */
static bool
can_do_without_hashing(const AjIsland *island, int number)
{
	const AjPlanInput *input = &island->plan->inputs[number];
	const AjLeaf *leaf = aj_island_leaf(island, number);

	return leaf->stock->param_info != NULL || is_merged(island, number) ||
		   (input->nlookups + input->nparam_scans > 0 &&
			leaf->probers * AJ_LOOKUP_COST * island->plan->ninputs <
				AJ_EDDY_COST_SHARE * island->stock->total_cost);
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

/*
 * Would the inputs that must be hashed fit?  One inner input can drive, and takes no
 * room.
 */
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
	return total - largest <= aj_budget_limit(plan->hash_tables);
}

/*
 * Does stock merge with rows as they come, from an input that the eddy would have
 * to hash before its first result?
 */
static bool
merges_as_it_goes(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		const JoinPath *join = ((AjJoinStep *) lfirst(cell))->path;
		AjSet inputs = aj_island_inputs_of(island, join->path.parent->relids);

		if (!IsA(join, MergePath) ||
			join->path.startup_cost > AJ_EARLY_START * join->path.total_cost)
			continue;
		aj_set_remove(&inputs, 0);
		aj_set_foreach(i, inputs)
		{
			const AjPlanInput *input = &island->plan->inputs[i];

			if (input->nlookups + input->nparam_scans == 0 &&
				input->scan_cost > join->path.startup_cost)
				return true;
		}
	}
	return false;
}

/* Is one of two inputs a subquery of which looking the other's keys up would spare most? */
static bool
has_few_keys(const AjPlan *plan, int number)
{
	const AjPlanInput *input = &plan->inputs[number];

	return aj_input_has_twin(input) &&
		   plan->inputs[1 - number].rows * input->param_scans[0].cost <
			   AJ_EARLY_START * input->child_cost;
}

/*
 * Is it only a merge, which stops at the end of its shorter side, of rows that are
 * computed as they are asked for?
 */
static bool
merges_computed_rows(const AjIsland *island)
{
	const AjPlan *plan = island->plan;
	const Path *join = &((AjJoinStep *) linitial(island->steps))->path->path;

	if (plan->ninputs > 2 || plan->nconditions > 0 || !IsA(join, MergePath) ||
		join->rows > plan->inputs[0].rows + plan->inputs[1].rows)
		return false;
	for (int i = 0; i < plan->ninputs; i++)
	{
		const Path *path = aj_island_leaf(island, i)->stock;

		if (plan->inputs[i].may_be_slow && !has_few_keys(plan, i) &&
			path->pathkeys != NIL &&
			path->total_cost > AJ_MOST_OF_COST * join->total_cost &&
			join->startup_cost < AJ_EARLY_START * join->total_cost)
			return true;
	}
	return false;
}

/*
 * Does stock read some input again for each outer row, without parameters?  Only then can
 * a paced eddy gain enough to pay for routing each row alone.
 */
static bool
rescans_an_input(const AjIsland *island)
{
	ListCell *cell;

	foreach(cell, island->steps)
	{
		const JoinPath *join = ((AjJoinStep *) lfirst(cell))->path;

		if (IsA(join, NestPath) && join->innerjoinpath->param_info == NULL)
			return true;
	}
	return false;
}

/* Does stock read part of an index, where the eddy could not be held to as little? */
static bool
reads_more_than_stock(const AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		const AjPlanInput *input = &island->plan->inputs[i];

		if (input->stock_access == AJ_STOCK_MERGES &&
			(aj_set_is_empty(input->stock_after) ||
			 input->nlookups + input->nparam_scans == 0))
			return true;
		if (input->stock_access == AJ_STOCK_READS_INDEX &&
			input->child == AJ_NONE && input->stock_child == AJ_NONE)
			return true;
	}
	return false;
}

/*
 * Would the eddy read all pages of a table that has a one-time filter?  That cannot be a gate
 * for a full join, since the other side's rows are returned in any case.
 */
static bool
scans_despite_one_time_filter(const AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		ListCell *cell;

		foreach(cell, aj_island_leaf(island, i)->filters)
		{
			if (lfirst_node(RestrictInfo, cell)->pseudoconstant &&
				island->plan->inputs[i].child == AJ_NONE)
				return true;
		}
	}
	return false;
}

/*
 * Returns a reason why an eddy would lose, or NULL.  The island must have been described.
 */
const char *
aj_island_would_lose(const AjIsland *island)
{
	if (island->has_unhashed_equality)
		return "it joins by an equality that the eddy cannot hash";
	if (aj_island_is_full(island) && aj_is_gather_path(island->stock))
		return "it is a full join, and PostgreSQL's plan for it has workers";
	if (aj_island_is_full(island) && scans_despite_one_time_filter(island))
		return "it is a full join, and a one-time filter may keep a side from being read";
	if (!has_stock_probes(island))
		return "it probes an input in a way that the eddy cannot";
	if (island->plan->first_rows && merges_as_it_goes(island))
		return "it may stop early, and merges with an input that has no index";
	if (merges_computed_rows(island))
		return "it merges with a sorted subquery, which it may not have to finish";
	if (island->is_paced && !rescans_an_input(island))
		return "it must read row by row, as PostgreSQL's plan does";
	if (IsolationIsSerializable() && reads_more_than_stock(island))
		return "it could take a predicate lock on a table that PostgreSQL's plan reads only in part";

	/* A hash join's first batch stays in memory, and so gives rows sooner than a drain. */
	if (aj_island_is_full(island) && island->plan->first_rows &&
		!fits_in_memory(island))
		return "it is a full join that may stop early, and would need temporary files";
	if (!fits_in_memory(island) && !stock_spills(island))
		return "its hash tables would need temporary files, and PostgreSQL's plan needs none";
	return NULL;
}
