/*-------------------------------------------------------------------------
 *
 * branches.c
 *	  Keep the folded branches of a join, and their memos.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "eddy/core/branches.h"

/*
 * Returns the branch's fold, which is the same on every route, and creates it if need be.
 * With "only_counts", a new fold has no memo.
 */
AjFold *
aj_fold_find(AjEddy *eddy, AjSet branch, bool only_counts)
{
	const AjPlan *plan = eddy->plan;
	MemoryContext caller;
	AjFold *fold;
	ListCell *cell;

	foreach(cell, eddy->folds)
	{
		if (aj_set_equal(((AjFold *) lfirst(cell))->factor.inputs, branch))
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(eddy->budget.context);
	fold = palloc0(sizeof(AjFold));
	fold->factor = (AjFactor){branch, aj_set_next(&branch, -1), NULL};
	fold->rest.length = AJ_FOLD_REST_TUPLES;
	if (!only_counts)
		fold->factor.memo = aj_memo_create(&eddy->sink->aggregator->tables,
										   eddy->sink->aggregator->functions,
										   plan->naggregates, branch);
	for (int a = 0; a < plan->naggregates; a++)
	{
		if (!aj_set_overlap(plan->aggregates[a].inputs, branch))
			continue;
		fold->read = aj_set_union(fold->read, plan->aggregates[a].inputs);
		fold->can_fail |= plan->aggregates[a].can_fail;
	}
	eddy->folds = lappend(eddy->folds, fold);
	MemoryContextSwitchTo(caller);
	return fold;
}

/* Empties the memo of a fold, which must have one. */
void
aj_fold_clear(AjFold *fold)
{
	aj_memo_clear(fold->factor.memo);
	if (fold->types)
		pfree(fold->types);
	fold->types = NULL;
}

/*
 * Empties all memos, for a new driver or scan, or when folds under way have been dropped.
 */
void
aj_folds_forget(AjEddy *eddy)
{
	ListCell *cell;

	foreach(cell, eddy->folds)
	{
		if (((AjFold *) lfirst(cell))->types != NULL)
			aj_fold_clear(lfirst(cell));
	}
}
