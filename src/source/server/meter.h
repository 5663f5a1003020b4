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

#include "catalog/pg_am.h"
#include "nodes/execnodes.h"

/*
 * Work is counted in rows of a sequential scan, which take about 50 ns each.  A pair that
 * a join tests is worth one as well.
 */
#define AJ_METER_INDEX_ROW 4
#define AJ_METER_DESCENT 16
#define AJ_METER_BITMAP 16

/* A search of another index than a B-tree tests whole pages of entries, one by one. */
static inline int
aj_meter_descent(Oid method)
{
	return method == BTREE_AM_OID || method == HASH_AM_OID ?
			   AJ_METER_DESCENT :
			   8 * AJ_METER_DESCENT;
}

/*
 * Each result of the join gives this much work back, up to this multiple of the budget in
 * all.  A plan that finds its results so cheaply leaves little for another to gain.
 */
#define AJ_METER_REFUND 64
#define AJ_METER_MOST_REFUNDED 3

/* A meter on one subtree of a running plan.  Its owner embeds it, and may charge it too. */
typedef struct AjMeter
{
	/* This much work is left, and so many more results will give some back. */
	int64 left;
	int64 refunds;

	/* This is asked when none is left.  If it refuses and gives no more, the subtree runs to its end. */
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
