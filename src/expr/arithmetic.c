/*-------------------------------------------------------------------------
 *
 * arithmetic.c
 *	  A kernel that compares two formulas.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "expr/decimal.h"
#include "expr/formula.h"
#include "expr/kernel.h"

typedef struct AjArithmetic
{
	AjKernel kernel;
	int outcomes;
	AjFormula *left;
	AjFormula *right;
} AjArithmetic;

static int
compare_formulas(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjArithmetic *arithmetic = (const AjArithmetic *) kernel;
	const AjVector *a = aj_formula_run(arithmetic->left, batch);
	const AjVector *b = a ? aj_formula_run(arithmetic->right, batch) : NULL;
	const int n = batch->size;
	int nkept = 0;

	if (b == NULL)
		return AJ_GIVEN_UP;
	for (int i = 0; i < n; i++)
	{
		const int128 x = (int128) a->units[i] * aj_powers_of_ten[b->scales[i]];
		const int128 y = (int128) b->units[i] * aj_powers_of_ten[a->scales[i]];

		kept[nkept] = i;
		nkept += ((aj_outcome_of(x < y, y < x) & arithmetic->outcomes) != 0) &
				 !(a->nulls[i] | b->nulls[i]);
	}
	return nkept;
}

AjKernel *
aj_arithmetic_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const OpExpr *op = (const OpExpr *) clause;
	AjArithmetic arithmetic = {{compare_formulas}};

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return NULL;
	arithmetic.outcomes = aj_comparison_outcomes(op->opno);
	if (arithmetic.outcomes == 0)
		return NULL;
	arithmetic.left = aj_formula_create(evaluator, linitial(op->args));
	if (arithmetic.left == NULL)
		return NULL;
	arithmetic.right = aj_formula_create(evaluator, lsecond(op->args));
	if (arithmetic.right == NULL)
		return NULL;
	return aj_kernel_copy(&arithmetic.kernel, sizeof(arithmetic));
}
