/*-------------------------------------------------------------------------
 *
 * child.h
 *	  A child plan, and the scan that reads it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHILD_H
#define AJ_SOURCE_CHILD_H

#include "source/branches.h"
#include "source/scan.h"

/*
 * One of the node's child plans, which either scans an input or serves as a parameterised
 * scan.  It is made when the executor starts, and lives as long as the query.
 */
typedef struct AjChild
{
	PlanState *state;

	/* The child is read asynchronously through this, unless it is NULL; see async.c. */
	AppendState *requestor;

	/* eddy/flow/async_wait.c sets this once the child has kept the eddy waiting. */
	bool is_slow;

	/* This is NULL unless the child is scanned, and has eddies whose batches can be taken. */
	AjBranches *branches;
} AjChild;

extern AjChild *aj_child_create(CustomScanState *node, int number, int eflags);
extern int64 aj_buffers_accessed(void);
extern bool aj_child_fetch(AjChild *child, AjScanChunk *chunk, int limit);
extern bool aj_child_poll(AjChild *child);
extern bool aj_child_wait(AjChild *child, List *others, long timeout);
extern void aj_child_settle(AjChild *child);
extern void aj_child_abandon(AjChild *child);

extern AjScan *aj_child_scan_create(const AjSchema *schema, AjChild *child);

#endif
