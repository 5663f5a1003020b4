/*-------------------------------------------------------------------------
 *
 * child.h
 *	  A child plan, and the scan that reads it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHILD_H
#define AJ_SOURCE_CHILD_H

#include "source/scan.h"

typedef struct AjChild
{
	PlanState *state;

	/* If it is read asynchronously; see async.c. */
	AppendState *requestor;
	bool is_slow; /* it has kept the eddy waiting */
} AjChild;

extern AjChild *aj_child_create(CustomScanState *node, int number, int eflags);
extern bool aj_child_fetch(AjChild *child, AjScanChunk *chunk, int limit);
extern bool aj_child_poll(AjChild *child);
extern bool aj_child_wait(AjChild *child, List *others, long timeout);
extern void aj_child_settle(AjChild *child);
extern void aj_child_abandon(AjChild *child);

extern AjScan *aj_child_scan_create(const AjSchema *schema, AjChild *child);

#endif
