/*-------------------------------------------------------------------------
 *
 * step.h
 *	  Take a batch one join step further.
 *
 * A probe has two halves.  The lookup finds each tuple's match list, and drops the tuples
 * that go no further.  The expansion enumerates the lists, perhaps after other lookups have
 * shrunk the batch.  An index loop, or the crossing of a STAIR, is both halves at once.
 *
 * Three things may take the place of an expansion.  Under an aggregate, a branch of the join
 * can be folded.  In a cycle, a multiway join can expand each tuple's shortest list, or
 * intersect the lists.  With inequalities or an OR, an index can pick the rows out of each
 * list.  None changes the result, so a policy may refuse any.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_STEP_STEP_H
#define AJ_EDDY_STEP_STEP_H

#include "eddy/core/frame.h"

/* steps.c */
extern void aj_frame_step(AjEddy *eddy, AjFrame *frame);

/* find.c */
extern void aj_frame_look_up(AjEddy *eddy, AjFrame *frame);
extern void aj_frame_look_up_loaded(AjEddy *eddy, AjFrame *frame,
									AjInput *input);
extern void aj_frame_skip_probe(AjEddy *eddy, AjFrame *frame, AjInput *input);

/* expand.c */
extern void aj_frame_arrive(AjEddy *eddy, AjFrame *frame, const AjStep *step,
							int input);
extern void aj_frame_push_matches(AjEddy *eddy, AjFrame *frame, AjFrame *child,
								  const AjStep *step, int finished, int left);
extern void aj_frame_begin_expansion(AjEddy *eddy, AjFrame *frame,
									 bool may_wait);

/*
 * Finds the frame's next matches, and returns the step that they have taken.  "results"
 * gets each one's tuple and its row of the chosen input, and "batch" any other new rows.
 */
typedef const AjStep *(*AjEnumerator)(AjEddy *eddy, AjFrame *frame,
									  AjBatch *batch, AjCandidates *results);

extern const AjStep *aj_lists_next(AjEddy *eddy, AjFrame *frame, AjBatch *batch,
								   AjCandidates *results);
extern const AjStep *aj_indexed_next(AjEddy *eddy, AjFrame *frame,
									 AjBatch *batch, AjCandidates *results);
extern void aj_frame_expand(AjEddy *eddy, AjFrame *frame,
							AjEnumerator enumerate);

/* index_loop.c */
extern bool aj_index_loop_begin(AjEddy *eddy, AjInput *input, AjStep *step,
								AjProbeModel *model, const AjBatch *batch);
extern const AjStep *aj_index_loop_next(AjEddy *eddy, AjFrame *frame,
										AjBatch *batch, AjCandidates *results);

/* fold.c */
extern bool aj_fold(AjEddy *eddy, AjFrame *frame);
extern bool aj_fold_ranges(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_resume(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_abandon(AjEddy *eddy);
extern void aj_fold_deposit(AjEddy *eddy, AjFrame *frame);

/* multiway.c */
extern bool aj_multiway_begin(AjEddy *eddy, AjFrame *frame, double matches);
extern void aj_multiway_next(AjEddy *eddy, AjFrame *frame);

/* intersection.c */
extern bool aj_intersection_is_due(AjEddy *eddy, const AjFrame *frame,
								   AjSet partners, double matches);
extern bool aj_intersection_prepare(AjEddy *eddy, AjFrame *frame,
									AjSet choices);
extern bool aj_intersection_begin(AjEddy *eddy, AjFrame *frame, AjSet choices);
extern const AjStep *aj_intersection_next(AjEddy *eddy, AjFrame *frame,
										  AjBatch *batch,
										  AjCandidates *results);

/* indexed.c */
extern AjConditionIndex *aj_frame_use_index(AjEddy *eddy, AjFrame *frame,
											AjProbeModel *probe,
											double matches);

#endif
