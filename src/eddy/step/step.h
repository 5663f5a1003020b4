/*-------------------------------------------------------------------------
 *
 * step.h
 *	  Take a batch one join step further.
 *
 * A probe has two halves.  The lookup finds each tuple's match list, and drops the tuples
 * that go no further.  The expansion enumerates the lists, perhaps after other lookups
 * have shrunk the batch.  A walk, or the crossing of a STAIR, is both halves at once.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_STEP_STEP_H
#define AJ_EDDY_STEP_STEP_H

#include "eddy/route/frame.h"

/* steps.c */
extern void aj_frame_step(AjEddy *eddy, AjFrame *frame);

/* find.c */
extern void aj_frame_look_up(AjEddy *eddy, AjFrame *frame,
							 const AjChoice *choice, AjStep *step);
extern void aj_frame_look_up_loaded(AjEddy *eddy, AjFrame *frame,
									AjInput *input);

/* expand.c */
extern void aj_frame_arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step,
							int input);
extern void aj_frame_push_matches(AjEddy *eddy, AjFrame *frame, AjFrame *child,
								  const AjStep *step, int finished, int left);
extern void aj_frame_begin_expansion(AjEddy *eddy, AjFrame *frame,
									 bool may_wait);
extern void aj_frame_expand(AjEddy *eddy, AjFrame *frame,
							const AjChoice *choice, const AjStep *step);

/* index_loop.c */
extern bool aj_index_loop_begin(AjEddy *eddy, AjInput *input, AjStep *step,
								AjProbeModel *model, const AjBatch *batch);
extern const AjStep *aj_index_loop_next(AjEddy *eddy, AjInput *input,
										AjFrame *frame, AjCandidates *results);

#endif
