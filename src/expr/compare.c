/*-------------------------------------------------------------------------
 *
 * compare.c
 *	  A kernel that compares a column with another, or with a value fixed for the scan.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/float.h"
#include "utils/timestamp.h"

#include "expr/kernel.h"
#include "store/value.h"

typedef struct AjComparison
{
	AjKernel kernel;
	AjValueKind value_kind;
	int outcomes; /* of comparing left with right that keep a tuple */
	AjColumnRef left;
	AjColumnRef right;
	AjExpr *constant; /* instead of right */
	bool left_is_float4;
	bool right_is_float4;
} AjComparison;

/* One side of a comparison: tuple i has column.values[ids[i]]. */
typedef struct AjOperand
{
	AjColumn column;
	const uint32 *ids; /* NULL if all have the one fixed value */
} AjOperand;

static inline float8
float_value(Datum value, bool is_single)
{
	return is_single ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static pg_attribute_always_inline int
compare_bytes(AjBytes a, AjBytes b, int outcomes)
{
	int order;

	/* If less and greater come to the same, either will do. */
	if (outcomes == AJ_EQUAL || outcomes == (AJ_LESS | AJ_GREATER))
		return aj_bytes_equal(a, b) ? AJ_EQUAL : AJ_LESS;
	order = memcmp(a.data, b.data, Min(a.length, b.length));
	if (order == 0)
		return aj_outcome_of(a.length < b.length, b.length < a.length);
	return aj_outcome_of(order < 0, 0 < order);
}

/*
 * Callers pass literal kind, constant and nullable, so those branches fold
 * away.
 */
static pg_attribute_always_inline int
compare_rows(const AjComparison *comparison, AjOperand left, AjOperand right,
			 int n, uint32 *kept, const AjValueKind kind, const bool constant,
			 const bool nullable)
{
	const int outcomes = comparison->outcomes;
	const Datum fixed = constant ? right.column.values[0] : (Datum) 0;
	int nkept = 0;

	for (int i = 0; i < n; i++)
	{
		Datum a = left.column.values[left.ids[i]];
		Datum b = constant ? fixed : right.column.values[right.ids[i]];
		bool isnull = false;
		int outcome;

		if (nullable)
			isnull = aj_column_is_null(&left.column, left.ids[i]);
		if (!constant)
			isnull |= aj_column_is_null(&right.column, right.ids[i]);

		if (kind == AJ_VALUE_INT)
			outcome =
				aj_outcome_of((int64) a < (int64) b, (int64) b < (int64) a);
		else if (kind == AJ_VALUE_FLOAT)
		{
			float8 x = float_value(a, comparison->left_is_float4);
			float8 y = float_value(b, comparison->right_is_float4);

			/* NaN equals itself, and exceeds every number. */
			outcome = aj_outcome_of((x < y) | (!isnan(x) & !!isnan(y)),
									(y < x) | (!!isnan(x) & !isnan(y)));
		}
		else if (isnull)
			continue;
		else if (kind != AJ_VALUE_UUID &&
				 unlikely(aj_is_toasted(a) || aj_is_toasted(b)))
			return AJ_GIVEN_UP;
		else
			outcome = compare_bytes(aj_value_bytes(a, kind),
									aj_value_bytes(b, kind), outcomes);

		/* Store always: a branch here would predict badly. */
		kept[nkept] = i;
		nkept += ((outcome & outcomes) != 0) & !isnull;
	}
	return nkept;
}

static pg_attribute_always_inline int
compare_kind(const AjComparison *comparison, AjOperand left, AjOperand right,
			 int n, uint32 *kept, const AjValueKind kind)
{
	if (right.ids != NULL)
		return compare_rows(comparison, left, right, n, kept, kind, false,
							true);
	if (left.column.nulls)
		return compare_rows(comparison, left, right, n, kept, kind, true, true);
	return compare_rows(comparison, left, right, n, kept, kind, true, false);
}

static AjOperand
column_operand(const AjBatch *batch, AjColumnRef ref)
{
	return (AjOperand){*aj_batch_column(batch, ref), batch->ids[ref.input]};
}

static int
compare_columns(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	const AjComparison *comparison = (const AjComparison *) kernel;
	NullableDatum constant;
	AjOperand right = {{&constant.value, NULL}, NULL};
	AjOperand left = column_operand(batch, comparison->left);

	if (comparison->constant)
	{
		constant = aj_expr_constant(comparison->constant);
		if (constant.isnull)
			return 0;
	}
	else
		right = column_operand(batch, comparison->right);

	switch (comparison->value_kind)
	{
		case AJ_VALUE_INT:
			return compare_kind(comparison, left, right, batch->size, kept,
								AJ_VALUE_INT);
		case AJ_VALUE_FLOAT:
			return compare_kind(comparison, left, right, batch->size, kept,
								AJ_VALUE_FLOAT);
		case AJ_VALUE_BYTES:
			return compare_kind(comparison, left, right, batch->size, kept,
								AJ_VALUE_BYTES);
		default:
			return compare_kind(comparison, left, right, batch->size, kept,
								comparison->value_kind);
	}
}

/* A date against a fixed timestamp, which lies at the start of a day or within one. */
static int
compare_dates(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	AjComparison by_day = *(AjComparison *) kernel;
	const NullableDatum constant = aj_expr_constant(by_day.constant);
	const Timestamp time = DatumGetTimestamp(constant.value);
	Datum day = (Datum) (time / USECS_PER_DAY - (time % USECS_PER_DAY < 0));

	if (constant.isnull || TIMESTAMP_NOT_FINITE(time))
		return AJ_GIVEN_UP;
	if (time % USECS_PER_DAY != 0)
		by_day.outcomes = (by_day.outcomes & ~AJ_EQUAL) |
						  (by_day.outcomes & AJ_LESS ? AJ_EQUAL : 0);
	return compare_kind(&by_day, column_operand(batch, by_day.left),
						(AjOperand){{&day, NULL}, NULL}, batch->size, kept,
						AJ_VALUE_INT);
}

static bool
is_float4(Expr *expr)
{
	return aj_expr_type(expr).length == sizeof(float4);
}

static int
commuted(int outcomes)
{
	return (outcomes & AJ_EQUAL) | (outcomes & AJ_LESS ? AJ_GREATER : 0) |
		   (outcomes & AJ_GREATER ? AJ_LESS : 0);
}

AjKernel *
aj_comparison_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const OpExpr *op = (const OpExpr *) clause;
	AjComparison comparison = {{compare_columns}};
	bool is_commuted;
	Expr *left;
	Expr *right;

	if (!IsA(op, OpExpr) || list_length(op->args) != 2)
		return NULL;
	is_commuted = !aj_evaluator_find_column(evaluator, linitial(op->args),
											&comparison.left);
	left = list_nth(op->args, is_commuted);
	right = list_nth(op->args, !is_commuted);
	if (!aj_evaluator_find_column(evaluator, left, &comparison.left))
		return NULL;
	comparison.value_kind =
		aj_operator_kind(op->opno, op->inputcollid, &comparison.outcomes);
	if (exprType((Node *) left) == DATEOID &&
		exprType((Node *) right) == TIMESTAMPOID && aj_expr_is_fixed(right))
	{
		comparison.kernel.select = compare_dates;
		comparison.outcomes = aj_comparison_outcomes(op->opno);
		comparison.value_kind =
			comparison.outcomes != 0 ? AJ_VALUE_INT : AJ_VALUE_OTHER;
	}
	if (comparison.value_kind == AJ_VALUE_OTHER)
		return NULL;
	if (!aj_evaluator_find_column(evaluator, right, &comparison.right))
	{
		if (!aj_expr_is_fixed(right))
			return NULL;
		comparison.constant = aj_expr_compile(evaluator, right);
	}
	if (is_commuted)
		comparison.outcomes = commuted(comparison.outcomes);
	if (comparison.value_kind == AJ_VALUE_FLOAT)
	{
		comparison.left_is_float4 = is_float4(left);
		comparison.right_is_float4 = is_float4(right);
	}
	return aj_kernel_copy(&comparison.kernel, sizeof(comparison));
}
