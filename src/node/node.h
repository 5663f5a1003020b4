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

/*
 * The executor's state for an eddy's node, and the first field of that for a node that
 * combines groups.  Only this folder writes it, and it lives as long as the query.
 */
typedef struct AjNode
{
	CustomScanState scan;
	const AjPlan *plan;

	/* This is NULL in a node that combines groups. */
	struct AjEddy *eddy;

	/* This is NULL unless the node keeps the order of its first input. */
	struct AjMerger *merger;

	/* This function returns the node's next row. */
	ExecProcNodeMtd next;

	/* The node returns these rows.  Column i is for places[i] in the scan list. */
	AjStore *output;
	const int *places;

	/* This replaces the output's rows by the next ones, and returns false at the end. */
	bool (*refill)(struct AjNode *node);

	/*
	 * Rows are loaded into this slot, where attributes[i] gets the output's columns[i].
	 * It is the scan slot if the node projects, and otherwise the result slot.
	 */
	TupleTableSlot *slot;
	int nattributes;
	int *attributes;
	int *columns;
	bool projects;

	/* Unless this is NULL it stands in for the node's qual, and tests the groups a batch at a time. */
	struct AjSelection *having;
	uint32 *sequence;
	uint32 *kept;

	/* For each target, this has its column of the output or AJ_NONE.  It is NULL if one is computed. */
	int *supplies;

	/* Of the output's "nrows" rows, this one is handed on next. */
	uint32 next_row;
	uint32 nrows;
} AjNode;

extern const CustomScanMethods aj_scan_methods;
extern const CustomScanMethods aj_combiner_methods;
extern const CustomScanMethods aj_incumbent_methods;

/* The elements of custom_private in the node of incumbent.c. */
typedef enum AjIncumbentItem
{
	/* This Integer is the work that stock's plan may do; see source/server/meter.h. */
	AJ_INCUMBENT_BUDGET,

	/* This Boolean says that no row is returned until stock's plan has ended. */
	AJ_INCUMBENT_HOLDS_BACK,

	/* This lists the columns in which the two plans may differ for the same row. */
	AJ_INCUMBENT_ARBITRARY,

	/* This Boolean is the "has_rechecks" of the eddy's plan. */
	AJ_INCUMBENT_HAS_RECHECKS,

	/* This Boolean says that the second plan appends the arms of an OR, and races the first. */
	AJ_INCUMBENT_RACES
} AjIncumbentItem;

/* node.c */
extern struct AjEddy *aj_eddy_of(PlanState *state);

/* late_start.c */
extern uint64 aj_version_of_rights(void);
extern bool aj_can_start_late(const Plan *plan, const EState *estate,
							  uint64 rights);

/* rows.c */
extern void aj_node_begin_rows(AjNode *node, int batch_size);
extern int aj_node_supply(PlanState *state, int wanted, AjColumn *columns);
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
