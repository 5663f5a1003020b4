/*-------------------------------------------------------------------------
 *
 * child.h
 *	  A child plan, which may be initialised only when it is first run.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_CHILD_H
#define AJ_SOURCE_CHILD_H

#include "source/window.h"

typedef struct AjChild
{
	CustomScanState *parent;
	Plan *plan;
	int eflags;
	PlanState *state; /* NULL until it is needed */
} AjChild;

extern PlanState *aj_child_state(AjChild *child);
extern bool aj_child_fetch(AjChild *child, AjWindow *window, int limit);

#endif
