/*-------------------------------------------------------------------------
 *
 * append.h
 *	  Keep a child plan's Append from running the scans of pruned partitions.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_APPEND_H
#define AJ_SOURCE_SERVER_APPEND_H

#include "nodes/execnodes.h"

#include "plan.h"

/*
 * What it takes to undo the pruning of one Append.  A child scan holds this, zeroed
 * until something is pruned, and only append.c writes it.
 */
typedef struct AjAppendPruning
{
	AppendState *append;

	/* These were the Append's sets of plans to run before they were changed. */
	Bitmapset *plans;
	Bitmapset *async_plans;
} AjAppendPruning;

extern void aj_append_prune(AjAppendPruning *pruning, PlanState *state,
							const AjPlanInput *input, const Bitmapset *parts);
extern void aj_append_restore(AjAppendPruning *pruning);

#endif
