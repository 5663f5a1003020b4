/*-------------------------------------------------------------------------
 *
 * formula.h
 *	  Arithmetic on numbers and times, a batch at a time.
 *
 * A formula raises no error that the server would not.  It gives a batch up if a value is out
 * of the ordinary, and the server's evaluator then has the last word.
 *
 *-------------------------------------------------------------------------
 */
#ifndef AJ_EXPR_FORMULA_H
#define AJ_EXPR_FORMULA_H

#include "expr/expr.h"
#include "expr/vector.h"

typedef struct AjFormula AjFormula;

/*
 * Formulas that are all run on the same batch, and so compute their equal parts only once.
 * The owner advances "round" before each batch.
 */
typedef struct AjFormulaPool
{
	List *formulas;
	uint64 round;
} AjFormulaPool;

extern Expr *aj_date_as_timestamp(Expr *date);
extern AjFormula *aj_formula_create(AjEvaluator *evaluator, Expr *expr,
									AjFormulaPool *pool);
extern const AjVector *aj_formula_run(AjFormula *formula, const AjBatch *batch);
extern bool aj_formula_compute(AjFormula *formula, const AjBatch *batch,
							   const uint32 *rows, AjColumn *result,
							   MemoryContext context);

#endif
