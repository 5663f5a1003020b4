/*-------------------------------------------------------------------------
 *
 * branches.h
 *	  Take batches from the eddies in a child plan, and hand key filters down to them.
 *
 * A child's branches are the nodes whose rows it returns as they are, through appends and
 * projections that only rearrange columns.  Those are then not run at all.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_BRANCHES_H
#define AJ_SOURCE_BRANCHES_H

#include "nodes/extensible.h"

#include "source/chunk.h"
#include "store/keyfilter.h"

/* The methods of an eddy's node.  Its "CustomName" is this very string. */
extern const char aj_eddy_name[];

typedef struct AjSupplierMethods
{
	CustomExecMethods exec;

	/*
	 * Gives up to "wanted" of its next rows, as a column for each target that is no constant.  They
	 * last until the next call.  Returns their number, or AJ_NONE if it can only return rows.
	 */
	int (*supply)(PlanState *state, int wanted, AjColumn *columns);

	/* Lets it leave out rows whose integer in some target the filter rejects.  NULL ends all that. */
	void (*restrict_to)(PlanState *state, int target,
						const AjKeyFilter *filter);
} AjSupplierMethods;

typedef struct AjBranches AjBranches;

extern AjBranches *aj_branches_find(PlanState *child);
extern void aj_branches_rewind(AjBranches *branches);
extern void aj_branches_restrict(AjBranches *branches, int column,
								 const AjKeyFilter *filter);
extern bool aj_branches_fetch(AjBranches *branches, AjScanChunk *chunk,
							  int limit);

#endif
