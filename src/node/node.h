/*-------------------------------------------------------------------------
 *
 * node.h
 *	  The eddy as a plan node.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_NODE_NODE_H
#define AJ_NODE_NODE_H

#include "nodes/extensible.h"

#include "compat.h"

typedef struct AjNode
{
	CustomScanState scan;
	const struct AjPlan *plan;
	struct AjEddy *eddy;
	struct AjMerger *merger; /* for the ordered variant */

	/*
	 * The slot that rows are handed on in, and each attribute's output column.
	 */
	TupleTableSlot *slot;
	int nattributes;
	int *attributes;
	int *columns;
	bool projects;

	uint32 next_row;
	uint32 nrows;
} AjNode;

extern const CustomScanMethods aj_scan_methods;

/* node.c */
extern bool aj_node_refill(AjNode *node);
extern void aj_node_load_row(AjNode *node, uint32 row);
extern TupleTableSlot *aj_node_project(AjNode *node);

/* order.c */
extern void aj_order_begin(AjNode *node);
extern TupleTableSlot *aj_order_next(PlanState *state);
extern void aj_order_reset(AjNode *node);
extern double aj_order_rows_sorted(const AjNode *node);

/* explain.c */
extern void aj_explain(CustomScanState *scan, List *ancestors,
					   ExplainState *es);

#endif
