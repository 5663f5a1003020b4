/*-------------------------------------------------------------------------
 *
 * formula.h
 *	  Integer and numeric arithmetic, a batch at a time.
 *
 * A formula raises no error of its own.  It gives a batch up if a value is out of the
 * ordinary, and the server's evaluator then has the last word.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_FORMULA_H
#define AJ_EXPR_FORMULA_H

#include "expr/expr.h"

/* A small decimal for each tuple; see decimal.h.  Integers have a scale of zero. */
typedef struct AjVector
{
	int64 *units;
	uint8 *scales;
	bool *nulls;
} AjVector;

typedef struct AjFormula AjFormula;

extern AjFormula *aj_formula_create(AjEvaluator *evaluator, Expr *expr);
extern const AjVector *aj_formula_run(AjFormula *formula, const AjBatch *batch);
extern bool aj_formula_compute(AjFormula *formula, const AjBatch *batch,
							   const uint32 *rows, AjColumn *result,
							   MemoryContext context);

#endif
