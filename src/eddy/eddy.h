/*-------------------------------------------------------------------------
 *
 * eddy.h
 *	  What a node may ask of its eddy.
 *
 * The node reads the results from the eddy's sink, and may read the rest of its state
 * to describe it.  Of this folder, it needs no other header.
 *
 * To see how an eddy runs, begin with the routing loop in loop.c.  The folders are
 * layers, listed here from the highest down.  A file calls only its own layer and those
 * beneath, and no files call one another in a circle; scripts/lint checks both.
 *
 *   (this one)  the routing loop, and the calls by which a node runs it
 *   parallel/   sharing the work with other processes
 *   sink/       what becomes of finished tuples: rows, groups or partial groups
 *   step/       taking the top batch one join step further
 *   flow/       which batch comes next: the driver, streams, spilling and migration
 *   input/      getting one input's rows, by its scan or by lookups
 *   core/       the shared state, remaining rows, routes and the checks on the policy
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_EDDY_H
#define AJ_EDDY_EDDY_H

#include "eddy/core/state.h"
#include "eddy/parallel/attach.h"
#include "eddy/sink/sinks.h"

/* setup.c */
extern AjEddy *aj_eddy_create(CustomScanState *node, AjPlan *plan, int eflags);
extern void aj_eddy_end(AjEddy *eddy);

/* rescan.c */
extern void aj_eddy_rescan(AjEddy *eddy, Bitmapset *changed_params);

/* run.c */
extern void aj_eddy_restrict(AjEddy *eddy, int place,
							 const AjKeyFilter *filter);
extern bool aj_eddy_run(AjEddy *eddy);
extern bool aj_eddy_run_alone(AjEddy *eddy, double launch_time);
extern void aj_eddy_stop_timing(AjEddy *eddy);

#endif
