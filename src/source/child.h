/*-------------------------------------------------------------------------
 *
 * child.h
 *	  A child plan, which may be initialised only when it is first run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHILD_H
#define AJ_SOURCE_CHILD_H

#include "source/scan.h"

typedef struct AjChild
{
	CustomScanState *parent;
	Plan *plan;
	int eflags;
	PlanState *state; /* NULL until it is needed */

	/* If it is read asynchronously; see async.c. */
	AppendState *requestor;
	bool is_slow; /* it has kept the eddy waiting */
} AjChild;

extern PlanState *aj_child_state(AjChild *child);
extern bool aj_child_fetch(AjChild *child, AjWindow *window, int limit);
extern bool aj_child_poll(AjChild *child);
extern bool aj_child_wait(AjChild *child, List *others, long timeout);
extern void aj_child_settle(AjChild *child);
extern void aj_child_abandon(AjChild *child);

extern AjScan *aj_child_scan_create(const AjSchema *schema, AjChild *child);

#endif
