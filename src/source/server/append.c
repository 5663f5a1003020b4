/*-------------------------------------------------------------------------
 *
 * append.c
 *	  Keep a child plan's Append from running the scans of pruned partitions.
 *
 * Core prunes at run time only by parameters.  This edits the same sets of valid
 * subplans that its pruning would.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "utils/rel.h"

#include "source/server/append.h"

static bool
scans_one_of(const PlanState *state, const AjPlanInput *input,
			 const Bitmapset *parts)
{
	Oid table;

	if (!IsA(state, SeqScanState) && !IsA(state, IndexScanState) &&
		!IsA(state, IndexOnlyScanState) && !IsA(state, BitmapHeapScanState) &&
		!IsA(state, ForeignScanState))
		return false;
	table = RelationGetRelid(((const ScanState *) state)->ss_currentRelation);
	for (int part = -1; (part = bms_next_member(parts, part)) >= 0;)
	{
		if (input->parts[part].table == table)
			return true;
	}
	return false;
}

/*
 * Leaves out the scans of some parts of the input.  Does nothing if the plan is no
 * Append, or is one that prunes by parameters and so rewrites those sets itself.
 */
void
aj_append_prune(AjAppendPruning *pruning, PlanState *state,
				const AjPlanInput *input, const Bitmapset *parts)
{
	AppendState *append = (AppendState *) state;

	if (!IsA(append, AppendState) ||
		(append->as_prune_state && append->as_prune_state->do_exec_prune))
		return;
	if (pruning->append == NULL)
		*pruning =
			(AjAppendPruning){append, bms_copy(append->as_valid_subplans),
							  bms_copy(append->as_valid_asyncplans)};
	for (int i = 0; i < append->as_nplans; i++)
	{
		if (!scans_one_of(append->appendplans[i], input, parts))
			continue;
		append->as_valid_subplans =
			bms_del_member(append->as_valid_subplans, i);
		append->as_valid_asyncplans =
			bms_del_member(append->as_valid_asyncplans, i);
	}
}

/* Makes the Append run all of its plans again.  This must precede its rescan. */
void
aj_append_restore(AjAppendPruning *pruning)
{
	if (pruning->append == NULL)
		return;
	bms_free(pruning->append->as_valid_subplans);
	bms_free(pruning->append->as_valid_asyncplans);
	pruning->append->as_valid_subplans = pruning->plans;
	pruning->append->as_valid_asyncplans = pruning->async_plans;
	pruning->append = NULL;
}
