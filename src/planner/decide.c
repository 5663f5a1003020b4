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
#include "store/budget.h"

/* As a hash join counts them: a tuple's header and its bucket. */
#define AJ_HASHED_ROW_OVERHEAD 40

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

static bool
has_one_match(const AjPlanInput *input, AjSet known_keys)
{
	for (int i = 0; i < input->nlookups; i++)
	{
		if (input->lookups[i].unique &&
			aj_set_within(input->lookups[i].keys, known_keys))
			return true;
	}
	return false;
}

/* Do unique indexes prove that the join meets at most one row of each input? */
static bool
is_tiny(const AjIsland *island)
{
	const AjPlan *plan = island->plan;
	AjSet single = AJ_EMPTY_SET;
	AjSet before;

	for (int i = 0; i < plan->ninputs; i++)
	{
		RelOptInfo *rel = aj_island_leaf(island, i)->rel;

		if (rel->baserestrictinfo != NIL &&
			relation_has_unique_index_for(island->root, rel, NIL, NIL, NIL))
			aj_set_add(&single, i);
	}
	do
	{
		AjSet known_keys = aj_plan_known_keys(plan, single);

		before = single;
		for (int i = 0; i < plan->ninputs; i++)
		{
			if (has_one_match(&plan->inputs[i], known_keys))
				aj_set_add(&single, i);
		}
	} while (!aj_set_equal(single, before));
	return aj_set_count(single) == plan->ninputs;
}

static bool
depends_on_outer_row(const IndexPath *scan)
{
	ListCell *cell;

	foreach(cell, scan->indexclauses)
	{
		if (!bms_is_subset(lfirst_node(IndexClause, cell)->rinfo->clause_relids,
						   scan->path.parent->relids))
			return true;
	}
	return false;
}

static bool
has_lookup_like(const AjPlanInput *input, const IndexPath *scan)
{
	for (int i = 0; i < input->nlookups; i++)
	{
		if (input->lookups[i].index == scan->indexinfo->indexoid)
			return input->lookups[i].nquals >= list_length(scan->indexclauses);
	}
	return false;
}

/* Can the eddy probe each index that this path probes for each outer row? */
static bool
can_replace_probe(const AjPlanInput *input, const Path *path)
{
	ListCell *cell;

	if (path->param_info == NULL)
		return true;
	switch (nodeTag(path))
	{
		case T_IndexPath:
			return !depends_on_outer_row((const IndexPath *) path) ||
				   has_lookup_like(input, (const IndexPath *) path);
		case T_BitmapHeapPath:
			return can_replace_probe(
				input, ((const BitmapHeapPath *) path)->bitmapqual);
		case T_BitmapAndPath:
			foreach(cell, ((const BitmapAndPath *) path)->bitmapquals)
			{
				if (!can_replace_probe(input, lfirst(cell)))
					return false;
			}
			return true;
		default:
			return false;
	}
}

static bool
has_stock_probes(const AjIsland *island)
{
	for (int i = 0; i < island->plan->ninputs; i++)
	{
		if (!can_replace_probe(&island->plan->inputs[i],
							   aj_island_leaf(island, i)->stock))
			return false;
	}
	return true;
}

/*
 * The eddy cannot spill.  The largest input can drive, and others be looked up.
 */
static bool
fits_in_memory(const AjPlan *plan)
{
	double total = 0;
	double largest = 0;

	for (int i = 0; i < plan->ninputs; i++)
	{
		const AjPlanInput *input = &plan->inputs[i];
		double bytes = input->rows * (input->width + AJ_HASHED_ROW_OVERHEAD);

		total += bytes;
		largest = Max(largest, bytes);
	}
	return total - largest <= aj_budget_limit(plan->ninputs);
}

/* Does stock's plan hold no input whole but the first? */
static bool
only_probes(const AjIsland *island)
{
	for (int i = 1; i < island->plan->ninputs; i++)
	{
		if (aj_island_leaf(island, i)->stock->param_info == NULL)
			return false;
	}
	return true;
}

bool
aj_island_can_gain(const AjIsland *island)
{
	return !is_tiny(island) && !island->has_unhashed_equality &&
		   has_stock_probes(island) && !aj_island_relies_on_order(island) &&
		   (only_probes(island) || fits_in_memory(island->plan));
}
