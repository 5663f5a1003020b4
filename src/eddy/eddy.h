/*-------------------------------------------------------------------------
 *
 * eddy.h
 *	  What a node may ask of its eddy.
 *
 * The node reads the output in the eddy's state, and may read the rest to describe it.
 * Of this folder, it needs no other header.
 *
 * To see how an eddy runs, begin with the routing loop in loop.c.  The folders are:
 *
 *   route/       stops and steps by done set, batches in flight, and tests
 *   step/        one join step of a batch: a lookup, an expansion or a walk
 *   shortcut/    what may replace an expansion: folds, rivals and searches
 *   drive/       the driven way: driving batches, and retired rows
 *   symmetric/   the symmetric way: streams, STAIRs and migration
 *   input/       scans, builds, index lookups and remote inputs
 *   spill/       the memory budget, and joins that outgrow it
 *   crew/        sharing the work with parallel processes
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_EDDY_H
#define AJ_EDDY_EDDY_H

#include "eddy/state.h"

/* setup.c */
extern AjEddy *aj_eddy_create(CustomScanState *node, AjPlan *plan, int eflags);
extern void aj_eddy_end(AjEddy *eddy);

/* start.c */
extern void aj_eddy_rescan(AjEddy *eddy, Bitmapset *changed_params);

/* run.c */
extern bool aj_eddy_run(AjEddy *eddy);
extern bytea *aj_eddy_run_partial(AjEddy *eddy);
extern AjAggregator *aj_eddy_keep_groups(AjEddy *eddy, int *outputs);
extern bool aj_eddy_run_alone(AjEddy *eddy, double launch_time);

/* crew/crew.c, for a node that is parallel aware */
struct AjSharedWorkQueue;

extern void aj_eddy_open_queue(AjEddy *eddy, struct AjSharedWorkQueue *shared,
							   dsm_segment *segment, const int *launched);
extern void aj_eddy_attach_queue(AjEddy *eddy, struct AjSharedWorkQueue *shared,
								 dsm_segment *segment);
extern void aj_eddy_reset_queue(AjEddy *eddy);
extern void aj_eddy_leave_queue(AjEddy *eddy);

#endif
