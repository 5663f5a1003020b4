/*-------------------------------------------------------------------------
 *
 * arithmetic.c
 *	  A kernel that compares two formulas.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "expr/decimal.h"
#include "expr/formula.h"
#include "expr/kernel.h"

typedef struct AjArithmetic
{
	AjKernel kernel;
	int outcomes;
	bool are_floats;
	AjFormula *left;
	AjFormula *right;
} AjArithmetic;

static inline int
compare_values(const AjVector *a, const AjVector *b, int i, bool are_floats)
{
	int128 x;
	int128 y;

	if (are_floats)
		return aj_outcome_of(
			DatumGetFloat8(a->units[i]) < DatumGetFloat8(b->units[i]),
			DatumGetFloat8(a->units[i]) > DatumGetFloat8(b->units[i]));
	x = (int128) a->units[i] * aj_powers_of_ten[b->scales[i]];
	y = (int128) b->units[i] * aj_powers_of_ten[a->scales[i]];
	return aj_outcome_of(x < y, y < x);
}

/* This is for vectors of one scale each, whose difference fits in a word. */
static int
compare_words(const AjVector a, const AjVector b, int outcomes, uint32 *kept)
{
	const int64 left = aj_powers_of_ten[b.scale];
	const int64 right = aj_powers_of_ten[a.scale];
	int nkept = 0;

	for (int i = 0; i < a.size; i++)
	{
		const int64 difference = a.units[i] * left - b.units[i] * right;

		kept[nkept] = i;
		nkept += (outcomes >> (1 + (difference > 0) - (difference < 0))) &
				 !(a.nulls[i] | b.nulls[i]);
	}
	return nkept;
}

static int
compare_formulas(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjArithmetic arithmetic = *(const AjArithmetic *) kernel;
	const AjVector *left = aj_formula_run(arithmetic.left, batch);
	const AjVector *right =
		left ? aj_formula_run(arithmetic.right, batch) : NULL;
	AjVector a;
	AjVector b;
	int nkept = 0;

	if (right == NULL)
		return AJ_GIVEN_UP;
	a = *left;
	b = *right;
	if (!arithmetic.are_floats && a.scale != AJ_MIXED_SCALES &&
		b.scale != AJ_MIXED_SCALES &&
		(uint128) a.most * aj_powers_of_ten[b.scale] +
				(uint128) b.most * aj_powers_of_ten[a.scale] <=
			PG_INT64_MAX)
		return compare_words(a, b, arithmetic.outcomes, kept);
	for (int i = 0; i < a.size; i++)
	{
		kept[nkept] = i;
		nkept += ((compare_values(&a, &b, i, arithmetic.are_floats) &
				   arithmetic.outcomes) != 0) &
				 !(a.nulls[i] | b.nulls[i]);
	}
	return nkept;
}

/* Returns a type that stands for all whose vectors can be compared with the expression's. */
static Oid
family_of(const Expr *expr)
{
	const Oid type = exprType((const Node *) expr);

	return type == INT2OID || type == INT4OID || type == INT8OID ? NUMERICOID :
		   type == FLOAT4OID									 ? FLOAT8OID :
																   type;
}

/* Returns one side of a comparison, as a timestamp if it is a date and the other side is one. */
static Expr *
side_of(const OpExpr *op, int side)
{
	Expr *expr = list_nth(op->args, side);

	return family_of(expr) == DATEOID &&
				   family_of(list_nth(op->args, !side)) == TIMESTAMPOID ?
			   aj_date_as_timestamp(expr) :
			   expr;
}

AjKernel *
aj_arithmetic_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const OpExpr *op = (const OpExpr *) clause;
	AjArithmetic arithmetic = {{compare_formulas}};

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return NULL;
	arithmetic.outcomes = aj_comparison_outcomes(op->opno);
	if (arithmetic.outcomes == 0 ||
		family_of(side_of(op, 0)) != family_of(side_of(op, 1)))
		return NULL;
	arithmetic.are_floats = family_of(side_of(op, 0)) == FLOAT8OID;
	arithmetic.left = aj_formula_create(evaluator, side_of(op, 0), NULL);
	if (arithmetic.left == NULL)
		return NULL;
	arithmetic.right = aj_formula_create(evaluator, side_of(op, 1), NULL);
	if (arithmetic.right == NULL)
		return NULL;
	return aj_kernel_copy(&arithmetic.kernel, sizeof(arithmetic));
}
