/*-------------------------------------------------------------------------
 *
 * threshold.h
 *	  The worst of the best tuples so far, for a parent that sorts and wants only the first.
 *
 * Once as many tuples as the parent wants have been returned, no tuple that sorts after all of
 * those is of any use.  The parent's sort would drop it unseen, so its result stays the same.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_OPERATOR_THRESHOLD_H
#define AJ_OPERATOR_THRESHOLD_H

#include "expr/ranking.h"
#include "store/budget.h"

typedef struct AjThreshold AjThreshold;

extern AjThreshold *aj_threshold_create(AjEvaluator *evaluator,
										const AjPlan *plan,
										const AjBudget *budget, int batch_size);
extern void aj_threshold_reset(AjThreshold *threshold);
extern bool aj_threshold_is_set(const AjThreshold *threshold);
extern int aj_threshold_filter(AjThreshold *threshold, const AjBatch *batch,
							   uint32 *kept);
extern int aj_threshold_admit(AjThreshold *threshold, const AjBatch *batch,
							  uint32 *kept);

#endif
