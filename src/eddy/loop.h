/*-------------------------------------------------------------------------
 *
 * loop.h
 *	  The routing loop, and what comes before and after it.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_LOOP_H
#define AJ_EDDY_LOOP_H

#include "eddy/route/frame.h"

/* start.c */
extern void aj_eddy_start(AjEddy *eddy);
extern void aj_eddy_restart(AjEddy *eddy, AjSet kept);

/* loop.c */
extern bool aj_eddy_route(AjEddy *eddy);

/* output.c */
extern void aj_output_init(AjEddy *eddy, CustomScanState *node);
extern bool aj_output_add(AjEddy *eddy, AjFrame *frame);

#endif
