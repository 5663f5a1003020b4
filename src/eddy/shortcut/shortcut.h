/*-------------------------------------------------------------------------
 *
 * shortcut.h
 *	  What may take the place of an expansion.
 *
 * Under an aggregate, a branch of the join can be folded.  In a cycle, each tuple can
 * expand the shortest of its rivals' lists, or intersect them.  With inequalities or an
 * OR, the lists can be searched.  None changes the result, so a policy may refuse any.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EDDY_SHORTCUT_SHORTCUT_H
#define AJ_EDDY_SHORTCUT_SHORTCUT_H

#include "eddy/route/frame.h"

/* fold.c */
extern bool aj_fold(AjEddy *eddy, AjFrame *frame);
extern bool aj_fold_ranges(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_resume(AjEddy *eddy, AjFrame *frame);
extern void aj_fold_abandon(AjEddy *eddy);
extern void aj_fold_deposit(AjEddy *eddy, AjFrame *frame);
extern void aj_folds_forget(AjEddy *eddy);

/* multiway.c */
extern bool aj_multiway_begin(AjEddy *eddy, AjFrame *frame, double matches);
extern void aj_multiway_next(AjEddy *eddy, AjFrame *frame);

/* intersection.c */
extern bool aj_intersection_is_due(AjEddy *eddy, const AjFrame *frame,
								   AjSet partners, double matches);
extern bool aj_intersection_prepare(AjEddy *eddy, AjFrame *frame,
									AjSet choices);
extern bool aj_intersection_begin(AjEddy *eddy, AjFrame *frame, AjSet choices);
extern int aj_intersection_next(AjEddy *eddy, AjFrame *frame, AjBatch *results,
								uint32 *tuples);

/* indexed.c */
extern AjConditionIndex *aj_frame_use_index(AjEddy *eddy, AjFrame *frame,
											AjProbeModel *probe,
											double matches);

#endif
