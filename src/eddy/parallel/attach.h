/*-------------------------------------------------------------------------
 *
 * attach.h
 *	  How a parallel-aware node connects its eddy to the work queue.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_PARALLEL_ATTACH_H
#define AJ_EDDY_PARALLEL_ATTACH_H

#include "eddy/core/state.h"
#include "parallel/work_queue.h"

/* membership.c */
extern void aj_eddy_open_queue(AjEddy *eddy, AjSharedWorkQueue *shared,
							   dsm_segment *segment, const int *launched);
extern void aj_eddy_attach_queue(AjEddy *eddy, AjSharedWorkQueue *shared,
								 dsm_segment *segment);
extern void aj_eddy_reset_queue(AjEddy *eddy);
extern void aj_eddy_leave_queue(AjEddy *eddy);

#endif
