/*-------------------------------------------------------------------------
 *
 * meter.h
 *	  Count the work of stock's nodes, and stop them when it is too much.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_SOURCE_SERVER_METER_H
#define AJ_SOURCE_SERVER_METER_H

#include <setjmp.h>

#include "nodes/execnodes.h"

/*
 * Work is counted in rows of a sequential scan, which take about 50 ns each.  A pair that
 * a join tests is worth one as well.
 */
#define AJ_METER_INDEX_ROW 4
#define AJ_METER_DESCENT 16

/* A meter on one subtree of a running plan.  Its owner embeds it, and may charge it too. */
typedef struct AjMeter
{
	/* This much work is left. */
	int64 left;

	/* This is asked once, when none is left.  If it refuses, the subtree runs to its end. */
	bool (*may_stop)(struct AjMeter *meter);

	PlanState *top;
	PlanState *interrupted;
	sigjmp_buf exit;
} AjMeter;

extern void aj_meter_attach(AjMeter *meter, PlanState *top);
extern TupleTableSlot *aj_meter_next(AjMeter *meter);

/* Has the subtree been stopped?  It can then only be explained and ended. */
static inline bool
aj_meter_has_stopped(const AjMeter *meter)
{
	return meter->interrupted != NULL;
}

#endif
