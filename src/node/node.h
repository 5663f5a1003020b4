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
#include "store/store.h"
#include "plan.h"

typedef struct AjNode
{
	CustomScanState scan;
	const AjPlan *plan;
	struct AjEddy *eddy;	 /* NULL in a node that combines groups */
	struct AjMerger *merger; /* for the ordered variant */
	ExecProcNodeMtd next;

	/* Column i is for places[i] in the scan list. */
	const AjStore *output;
	const int *places;
	bool (*refill)(struct AjNode *node); /* false at the end */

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
extern const CustomScanMethods aj_combiner_methods;

/* node.c */
extern struct AjEddy *aj_eddy_of(PlanState *state);

/* rows.c */
extern void aj_node_begin_rows(AjNode *node);
extern TupleTableSlot *aj_node_exec(CustomScanState *scan);
extern bool aj_node_refill(AjNode *node);
extern void aj_node_load_row(AjNode *node, uint32 row);
extern TupleTableSlot *aj_node_project(AjNode *node);

/* parallel.c */
extern Size aj_node_estimate_shared(CustomScanState *scan,
									ParallelContext *context);
extern void aj_node_initialize_shared(CustomScanState *scan,
									  ParallelContext *context, void *shared);
extern void aj_node_reinitialize_shared(CustomScanState *scan,
										ParallelContext *context, void *shared);
extern void aj_node_attach_shared(CustomScanState *scan, shm_toc *toc,
								  void *shared);
extern void aj_node_shut_down(CustomScanState *scan);

/* order.c */
extern void aj_order_begin(AjNode *node);
extern TupleTableSlot *aj_order_next(PlanState *state);
extern void aj_order_reset(AjNode *node);
extern double aj_order_rows_sorted(const AjNode *node);

/* explain.c */
struct AjAggregator;
extern void aj_explain_combiner(CustomScanState *scan,
								const struct AjAggregator *aggregator,
								List *ancestors, ExplainState *es);
extern void aj_explain(CustomScanState *scan, List *ancestors,
					   ExplainState *es);

#endif
