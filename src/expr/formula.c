/*-------------------------------------------------------------------------
 *
 * formula.c
 *	  Integer and numeric arithmetic, a batch at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/decimal.h"
#include "expr/formula.h"
#include "expr/selection.h"
#include "store/array.h"

/* After giving up so many batches in a row, it no longer tries. */
#define AJ_MOST_FAILURES 4

/* Bounds the recursion, and the vectors that one formula keeps. */
#define AJ_MOST_DEPTH 8

/* Fills the formula's vector from those of its arguments; false to give up. */
typedef bool (*AjOperation)(AjFormula *formula, const AjBatch *batch);

struct AjFormula
{
	AjOperation operation;
	Oid type;
	bool is_numeric; /* the whole expression, with any cast around this */
	AjFormula *args[2];
	AjColumnRef column;
	AjExpr *constant;
	AjSelection *condition;
	uint32 *positions;

	AjVector vector;
	int capacity;
	int failures;
};

static bool
read_values(AjFormula *formula, const AjValues *from, int n)
{
	const AjVector to = formula->vector;

	for (int i = 0; i < n; i++)
		to.nulls[i] = aj_column_is_null(&from->column, from->ids[i]);
	if (formula->type == NUMERICOID)
		return aj_decimals_read(from, n, to.units, to.scales);
	for (int i = 0; i < n; i++)
		to.units[i] =
			to.nulls[i] ? 0 : (int64) from->column.values[from->ids[i]];
	return true;
}

static bool
read_column(AjFormula *formula, const AjBatch *batch)
{
	const AjValues from = {.column = *aj_batch_column(batch, formula->column),
						   batch->ids[formula->column.input]};

	return read_values(formula, &from, batch->size);
}

static bool
repeat_constant(AjFormula *formula, const AjBatch *batch)
{
	const AjVector to = formula->vector;
	NullableDatum value = aj_expr_constant(formula->constant);
	const uint32 row = 0;

	if (!read_values(formula,
					 &(AjValues){.column = {&value.value, &value.isnull}, &row},
					 1))
		return false;
	for (int i = 1; i < batch->size; i++)
		to.units[i] = to.units[0];
	memset(to.scales, to.scales[0], batch->size);
	memset(to.nulls, to.nulls[0], batch->size);
	return true;
}

/* Callers pass a literal operator, so the other branches fold away. */
static pg_attribute_always_inline bool
calculate(AjFormula *formula, int n, const char op)
{
	const AjVector a = formula->args[0]->vector;
	const AjVector b = formula->args[1]->vector;
	const AjVector to = formula->vector;
	const int64 most = formula->type == INT2OID ? PG_INT16_MAX :
					   formula->type == INT4OID ? PG_INT32_MAX :
												  PG_INT64_MAX;
	bool fails = false;

	for (int i = 0; i < n; i++)
	{
		const int scale = op == '*' ? a.scales[i] + b.scales[i] :
									  Max(a.scales[i], b.scales[i]);
		const bool is_null = a.nulls[i] | b.nulls[i];
		int64 x = a.units[i];
		int64 y = b.units[i];

		if (op == '*')
			fails |=
				__builtin_mul_overflow(x, y, &x) | (scale > AJ_MAX_SMALL_SCALE);
		else if (op == '+' || op == '-')
		{
			fails |= __builtin_mul_overflow(
				x, aj_powers_of_ten[scale - a.scales[i]], &x);
			fails |= __builtin_mul_overflow(
				y, aj_powers_of_ten[scale - b.scales[i]], &y);
			fails |= op == '+' ? __builtin_add_overflow(x, y, &x) :
								 __builtin_sub_overflow(x, y, &x);
		}
		else if (y == 0 || x == PG_INT64_MIN)
			fails |= !is_null;
		else
			x = op == '/' ? x / y : x % y;
		fails |= (x > most) | (x < -most);
		to.units[i] = x;
		to.scales[i] = (uint8) scale;
		to.nulls[i] = is_null;
	}
	return !fails;
}

#define DEFINE_OPERATION(name, op) \
	static bool name(AjFormula *formula, const AjBatch *batch) \
	{ \
		return calculate(formula, batch->size, op); \
	}

DEFINE_OPERATION(add, '+')
DEFINE_OPERATION(subtract, '-')
DEFINE_OPERATION(multiply, '*')
DEFINE_OPERATION(divide, '/')
DEFINE_OPERATION(take_remainder, '%')

/* CASE: takes the first argument where the condition holds, and else the second. */
static bool
choose(AjFormula *formula, const AjBatch *batch)
{
	const AjVector then = formula->args[0]->vector;
	const AjVector otherwise = formula->args[1]->vector;
	const AjVector to = formula->vector;
	const int n =
		aj_selection_apply(formula->condition, batch, formula->positions);

	memcpy(to.units, otherwise.units, sizeof(int64) * batch->size);
	memcpy(to.scales, otherwise.scales, batch->size);
	memcpy(to.nulls, otherwise.nulls, batch->size);
	for (int p = 0; p < n; p++)
	{
		const uint32 i = formula->positions[p];

		to.units[i] = then.units[i];
		to.scales[i] = then.scales[i];
		to.nulls[i] = then.nulls[i];
	}
	return true;
}

static bool
extract_year(AjFormula *formula, const AjBatch *batch)
{
	const AjColumn dates = *aj_batch_column(batch, formula->column);
	const uint32 *ids = batch->ids[formula->column.input];

	for (int i = 0; i < batch->size; i++)
	{
		const bool is_null = aj_column_is_null(&dates, ids[i]);
		const DateADT date =
			is_null ? 0 : DatumGetDateADT(dates.values[ids[i]]);
		int year = 0;
		int month;
		int day;

		if (!DATE_NOT_FINITE(date))
			j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);
		if (year <= 0)
			return false;
		formula->vector.units[i] = year;
		formula->vector.nulls[i] = is_null;
	}
	return true;
}

static bool
is_number(Oid type)
{
	return type == INT4OID || type == INT8OID || type == INT2OID ||
		   type == NUMERICOID;
}

static AjOperation
operation_for(const OpExpr *op)
{
	static const struct
	{
		const char *name;
		AjOperation operation;
		bool takes_numerics;
	} operations[] = {{"+", add, true},
					  {"-", subtract, true},
					  {"*", multiply, true},
					  {"/", divide, false},
					  {"%", take_remainder, false}};
	const char *name;

	if (op->opno >= FirstGenbkiObjectId || list_length(op->args) != 2)
		return NULL;
	name = get_opname(op->opno);
	for (int i = 0; i < lengthof(operations); i++)
	{
		if (strcmp(name, operations[i].name) == 0 &&
			(operations[i].takes_numerics || op->opresulttype != NUMERICOID))
			return operations[i].operation;
	}
	return NULL;
}

/* The argument of a cast that keeps every value, or NULL. */
static Expr *
widened(const Expr *expr)
{
	if (IsA(expr, FuncExpr))
	{
		switch (((const FuncExpr *) expr)->funcid)
		{
			case F_NUMERIC_INT2:
			case F_NUMERIC_INT4:
			case F_NUMERIC_INT8:
			case F_INT4_INT2:
			case F_INT8_INT2:
			case F_INT8_INT4:
				return linitial(((const FuncExpr *) expr)->args);
			default:
				break;
		}
	}
	return NULL;
}

static bool
is_year_of_column(AjEvaluator *evaluator, const Expr *expr, AjColumnRef *column)
{
	const FuncExpr *call = (const FuncExpr *) expr;
	const Const *unit;

	if (!IsA(call, FuncExpr) || call->funcid != F_EXTRACT_TEXT_DATE)
		return false;
	unit = linitial(call->args);
	return IsA(unit, Const) && !unit->constisnull &&
		   strcmp(TextDatumGetCString(unit->constvalue), "year") == 0 &&
		   aj_evaluator_find_column(evaluator, lsecond(call->args), column);
}

static AjFormula *compile(AjEvaluator *evaluator, Expr *expr, bool is_reached,
						  int depth);

/* Both branches are computed for all tuples. */
static void
compile_case(AjFormula *formula, AjEvaluator *evaluator, const CaseExpr *expr,
			 bool is_reached, int depth)
{
	const CaseWhen *when = linitial(expr->args);
	CaseExpr rest = *expr;

	if (expr->arg != NULL || (!is_reached && aj_clause_can_fail(when->expr)))
		return;
	rest.args = list_copy_tail(expr->args, 1);
	formula->args[0] = compile(evaluator, when->result, false, depth);
	formula->args[1] =
		compile(evaluator,
				rest.args != NIL ? (Expr *) copyObject(&rest) : expr->defresult,
				false, depth);
	if (formula->args[0] == NULL || formula->args[1] == NULL)
		return;
	formula->condition = aj_selection_create(evaluator, when->expr);
	formula->operation = choose;
}

/* "is_reached" if the server evaluates it for every tuple, so that it may raise an error. */
static AjFormula *
compile(AjEvaluator *evaluator, Expr *expr, bool is_reached, int depth)
{
	AjFormula *formula;

	if (!is_number(exprType((Node *) expr)) || ++depth > AJ_MOST_DEPTH)
		return NULL;
	if (widened(expr) != NULL)
		return compile(evaluator, widened(expr), is_reached, depth);
	formula = palloc0(sizeof(AjFormula));
	formula->type = exprType((Node *) expr);
	if (aj_evaluator_find_column(evaluator, expr, &formula->column))
		formula->operation = read_column;
	else if (IsA(expr, Const) || (is_reached && aj_expr_is_fixed(expr)))
	{
		formula->constant = aj_expr_compile(evaluator, expr);
		formula->operation = repeat_constant;
	}
	else if (is_year_of_column(evaluator, expr, &formula->column))
		formula->operation = extract_year;
	else if (IsA(expr, CaseExpr))
		compile_case(formula, evaluator, (CaseExpr *) expr, is_reached, depth);
	else if (IsA(expr, OpExpr) && operation_for((OpExpr *) expr) != NULL)
	{
		for (int i = 0; i < 2; i++)
			formula->args[i] =
				compile(evaluator, list_nth(((OpExpr *) expr)->args, i),
						is_reached, depth);
		if (formula->args[0] != NULL && formula->args[1] != NULL)
			formula->operation = operation_for((OpExpr *) expr);
	}
	return formula->operation ? formula : NULL;
}

/* NULL if some part of the expression is beyond it. */
AjFormula *
aj_formula_create(AjEvaluator *evaluator, Expr *expr)
{
	AjFormula *formula = contain_subplans((Node *) expr) ?
							 NULL :
							 compile(evaluator, expr, true, 0);

	if (formula != NULL)
		formula->is_numeric = exprType((Node *) expr) == NUMERICOID;
	return formula;
}

static void
make_room(AjFormula *formula, int n)
{
	MemoryContext context = GetMemoryChunkContext(formula);
	AjVector *vector = &formula->vector;

	formula->capacity = n = (int) aj_capacity_for(n);
	vector->units = aj_resize(context, vector->units, sizeof(int64) * n);
	vector->scales = memset(aj_resize(context, vector->scales, n), 0, n);
	vector->nulls = aj_resize(context, vector->nulls, n);
	if (formula->condition != NULL)
		formula->positions =
			aj_resize(context, formula->positions, sizeof(uint32) * n);
}

static bool
run(AjFormula *formula, const AjBatch *batch)
{
	if (batch->size > formula->capacity)
		make_room(formula, batch->size);
	return (formula->args[0] == NULL ||
			(run(formula->args[0], batch) && run(formula->args[1], batch))) &&
		   formula->operation(formula, batch);
}

/* NULL if it gives the batch up, which must not be empty. */
const AjVector *
aj_formula_run(AjFormula *formula, const AjBatch *batch)
{
	if (formula->failures == AJ_MOST_FAILURES)
		return NULL;
	formula->failures = run(formula, batch) ? 0 : formula->failures + 1;
	return formula->failures == 0 ? &formula->vector : NULL;
}

/* As aj_expr_compute(), unless it gives the batch up. */
bool
aj_formula_compute(AjFormula *formula, const AjBatch *batch, const uint32 *rows,
				   AjColumn *result, MemoryContext context)
{
	const AjVector *vector = aj_formula_run(formula, batch);
	char *space;

	if (vector == NULL)
		return false;
	space = formula->is_numeric ?
				MemoryContextAlloc(context, (Size) AJ_SMALL_NUMERIC_BYTES *
												batch->size) :
				NULL;
	for (Size i = 0; i < batch->size; i++)
	{
		result->nulls[rows[i]] = vector->nulls[i];
		result->values[rows[i]] =
			vector->nulls[i] ? (Datum) 0 :
			space ? aj_decimal_write(vector->units[i], vector->scales[i],
									 space + AJ_SMALL_NUMERIC_BYTES * i) :
					(Datum) vector->units[i];
	}
	return true;
}
