/*-------------------------------------------------------------------------
 *
 * selection.c
 *	  A filter on one input, or a condition on several.
 *
 * Null tests on a column, and built-in comparisons of a column with another or
 * with a value that is fixed for the scan, have kernels.  Every other clause
 * goes through the expression evaluator.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "operator/selection.h"
#include "store/value.h"

typedef enum AjSelectionKind
{
	AJ_SELECT_BY_EXPR,
	AJ_SELECT_NULL,
	AJ_SELECT_NOT_NULL,
	AJ_SELECT_BY_COMPARISON
} AjSelectionKind;

struct AjSelection
{
	AjSelectionKind kind;
	AjExpr *expr; /* the whole clause */
	AjColumnRef left;

	AjValueKind value_kind;
	int outcomes; /* of comparing left with right that keep a tuple */
	AjColumnRef right;
	AjExpr *constant; /* instead of right */
	bool left_is_float4;
	bool right_is_float4;
};

/* One side of a comparison: tuple i has column.values[ids[i]]. */
typedef struct AjOperand
{
	AjColumn column;
	const uint32 *ids;
} AjOperand;

static void
match_null_test(AjSelection *selection, AjEvaluator *evaluator, NullTest *test)
{
	if (!test->argisrow &&
		aj_evaluator_find_column(evaluator, test->arg, &selection->left))
		selection->kind =
			test->nulltesttype == IS_NULL ? AJ_SELECT_NULL : AJ_SELECT_NOT_NULL;
}

static bool
is_float4(Expr *expr)
{
	return aj_expr_type(expr).length == sizeof(float4);
}

static void
match_comparison(AjSelection *selection, AjEvaluator *evaluator, OpExpr *op)
{
	Expr *left = linitial(op->args);
	Expr *right = lsecond(op->args);
	int outcomes;

	selection->value_kind =
		aj_operator_kind(op->opno, op->inputcollid, &outcomes);
	if (selection->value_kind == AJ_VALUE_OTHER)
		return;
	if (!aj_evaluator_find_column(evaluator, left, &selection->left))
	{
		left = lsecond(op->args);
		right = linitial(op->args);
		outcomes = (outcomes & AJ_EQUAL) |
				   (outcomes & AJ_LESS ? AJ_GREATER : 0) |
				   (outcomes & AJ_GREATER ? AJ_LESS : 0);
		if (!aj_evaluator_find_column(evaluator, left, &selection->left))
			return;
	}
	if (!aj_evaluator_find_column(evaluator, right, &selection->right))
	{
		if (contain_var_clause((Node *) right) ||
			contain_subplans((Node *) right))
			return;
		selection->constant = aj_expr_compile(evaluator, right);
	}
	selection->kind = AJ_SELECT_BY_COMPARISON;
	selection->outcomes = outcomes;
	if (selection->value_kind == AJ_VALUE_FLOAT)
	{
		selection->left_is_float4 = is_float4(left);
		selection->right_is_float4 = is_float4(right);
	}
}

AjSelection *
aj_selection_create(AjEvaluator *evaluator, Expr *clause)
{
	AjSelection *selection = palloc0(sizeof(AjSelection));

	selection->kind = AJ_SELECT_BY_EXPR;
	selection->expr = aj_expr_compile(evaluator, clause);
	if (IsA(clause, NullTest))
		match_null_test(selection, evaluator, (NullTest *) clause);
	else if (IsA(clause, OpExpr) && list_length(((OpExpr *) clause)->args) == 2)
		match_comparison(selection, evaluator, (OpExpr *) clause);
	return selection;
}

bool
aj_selection_has_kernel(const AjSelection *selection)
{
	return selection->kind != AJ_SELECT_BY_EXPR;
}

static bool
function_can_fail(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

static bool
node_can_fail(Node *node, void *context)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Param:
			/* It may stand for a subquery that has not been run yet. */
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_Var:
		case T_Const:
		case T_List:
		case T_RelabelType:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_CoalesceExpr:
		case T_FuncExpr:
		case T_OpExpr:
		case T_DistinctExpr:
		case T_ScalarArrayOpExpr:
			return check_functions_in_node(node, function_can_fail, NULL) ||
				   expression_tree_walker(node, node_can_fail, NULL);
		default:
			return true;
	}
}

/*
 * Might the clause raise an error or reveal a value?  Leakproof code does
 * neither.
 */
bool
aj_clause_can_fail(Expr *clause)
{
	return node_can_fail((Node *) clause, NULL);
}

/* Lists the positions in "ids" of the rows that are null, or that are not. */
int
aj_select_by_nullness(const AjColumn *column, const uint32 *ids, int n,
					  bool null, uint32 *kept)
{
	const bool *nulls = column->nulls;
	int nkept = 0;

	if (nulls == NULL)
	{
		aj_fill_sequence(kept, 0, n);
		return null ? 0 : n;
	}
	for (int i = 0; i < n; i++)
	{
		kept[nkept] = i;
		nkept += nulls[ids[i]] == null;
	}
	return nkept;
}

static inline float8
float_value(Datum value, bool is_single)
{
	return is_single ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

static inline int
outcome_of(bool less, bool greater)
{
	return 1 << (1 + greater - less);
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
		return outcome_of(a.length < b.length, b.length < a.length);
	return outcome_of(order < 0, 0 < order);
}

/*
 * Callers pass literal kind, constant and nullable, so those branches fold
 * away.  Returns -1 on meeting a toasted value.
 */
static pg_attribute_always_inline int
compare_rows(const AjSelection *selection, AjOperand left, AjOperand right,
			 int n, uint32 *kept, const AjValueKind kind, const bool constant,
			 const bool nullable)
{
	const int outcomes = selection->outcomes;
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
			outcome = outcome_of((int64) a < (int64) b, (int64) b < (int64) a);
		else if (kind == AJ_VALUE_FLOAT)
		{
			float8 x = float_value(a, selection->left_is_float4);
			float8 y = float_value(b, selection->right_is_float4);

			/* NaN equals itself, and exceeds every number. */
			outcome = outcome_of((x < y) | (!isnan(x) & !!isnan(y)),
								 (y < x) | (!!isnan(x) & !isnan(y)));
		}
		else if (isnull)
			continue;
		else if (kind != AJ_VALUE_UUID &&
				 unlikely(aj_is_toasted(a) || aj_is_toasted(b)))
			return -1;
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
compare_kind(const AjSelection *selection, AjOperand left, AjOperand right,
			 int n, uint32 *kept, const AjValueKind kind)
{
	if (!selection->constant)
		return compare_rows(selection, left, right, n, kept, kind, false, true);
	if (left.column.nulls)
		return compare_rows(selection, left, right, n, kept, kind, true, true);
	return compare_rows(selection, left, right, n, kept, kind, true, false);
}

static AjOperand
column_operand(const AjBatch *batch, AjColumnRef ref)
{
	return (AjOperand){*aj_batch_column(batch, ref), batch->ids[ref.input]};
}

static int
apply_comparison(AjSelection *selection, const AjBatch *batch, uint32 *kept)
{
	NullableDatum constant;
	AjOperand right = {{&constant.value, NULL}, NULL};
	AjOperand left = column_operand(batch, selection->left);

	if (selection->constant)
	{
		constant = aj_expr_constant(selection->constant);
		if (constant.isnull)
			return 0;
	}
	else
		right = column_operand(batch, selection->right);

	switch (selection->value_kind)
	{
		case AJ_VALUE_INT:
			return compare_kind(selection, left, right, batch->size, kept,
								AJ_VALUE_INT);
		case AJ_VALUE_FLOAT:
			return compare_kind(selection, left, right, batch->size, kept,
								AJ_VALUE_FLOAT);
		case AJ_VALUE_BYTES:
			return compare_kind(selection, left, right, batch->size, kept,
								AJ_VALUE_BYTES);
		default:
			return compare_kind(selection, left, right, batch->size, kept,
								selection->value_kind);
	}
}

/* Lists the positions of the tuples that pass.  The batch must not be empty. */
int
aj_selection_apply(AjSelection *selection, const AjBatch *batch, uint32 *kept)
{
	if (selection->kind == AJ_SELECT_BY_COMPARISON)
	{
		int nkept = apply_comparison(selection, batch, kept);

		/* The operator itself knows when it can avoid detoasting. */
		if (nkept >= 0)
			return nkept;
	}
	else if (selection->kind != AJ_SELECT_BY_EXPR)
		return aj_select_by_nullness(aj_batch_column(batch, selection->left),
									 batch->ids[selection->left.input],
									 batch->size,
									 selection->kind == AJ_SELECT_NULL, kept);
	return aj_expr_select(selection->expr, batch, kept);
}
