/*-------------------------------------------------------------------------
 *
 * choice.h
 *	  A kernel for a CASE or COALESCE that chooses among columns and constants of any type.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_CHOICE_H
#define AJ_EXPR_CHOICE_H

#include "expr/expr.h"

typedef struct AjChoiceKernel AjChoiceKernel;

extern AjChoiceKernel *aj_choice_create(AjEvaluator *evaluator, Expr *expr);
extern void aj_choice_compute(AjChoiceKernel *choice, const AjBatch *batch,
							  const uint32 *rows, AjColumn *result);

#endif
