/*-------------------------------------------------------------------------
 *
 * selection.h
 *	  A filter on one input, or a condition on several.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_SELECTION_H
#define AJ_EXPR_SELECTION_H

#include "expr/expr.h"

typedef struct AjSelection AjSelection;

extern AjSelection *aj_selection_create(AjEvaluator *evaluator, Expr *clause);
extern AjSelection *aj_selection_for_filter(AjEvaluator *evaluator,
											const AjPlan *plan, int input,
											int number);
extern AjSelection *aj_selection_for_match(AjEvaluator *evaluator,
										   const AjPlan *plan, int input,
										   int number);
extern AjSelection *aj_selection_for_condition(AjEvaluator *evaluator,
											   const AjPlan *plan, int number);
extern bool aj_selection_has_kernel(const AjSelection *selection);
extern double aj_selection_operators(const AjSelection *selection);
extern int aj_selection_apply(AjSelection *selection, const AjBatch *batch,
							  uint32 *kept);
extern double aj_clause_operators(Expr *clause);
extern bool aj_clause_can_fail(Expr *clause);
extern bool aj_clause_may_raise(Expr *clause);

#endif
