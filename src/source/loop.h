/*-------------------------------------------------------------------------
 *
 * loop.h
 *	  Find an input's rows for one tuple, through a nested loop.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_LOOP_H
#define AJ_SOURCE_LOOP_H

#include "nodes/extensible.h"

#include "source/child.h"

typedef struct AjLoop
{
	AjChild *child;
	int nargs;
	AjColumnRef *args;
} AjLoop;

extern const CustomScanMethods aj_feeder_methods;

extern void aj_loop_init(AjLoop *loop, const AjPlanLoop *plan, AjChild *child,
						 const AjEvaluator *evaluator);
extern void aj_loop_seek(AjLoop *loop, const AjBatch *batch, int tuple);

#endif
