/*-------------------------------------------------------------------------
 *
 * formula.c
 *	  Arithmetic on numbers and times, a batch at a time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "expr/calendar.h"
#include "expr/decimal.h"
#include "expr/formula.h"
#include "expr/selection.h"
#include "store/array.h"

/* After giving up so many batches in a row, it no longer tries. */
#define AJ_MOST_FAILURES 4

/* Bounds the recursion, and the vectors that one formula keeps. */
#define AJ_MOST_DEPTH 12

/* Dates and timestamps within so many days of the year 2000 are finite and valid. */
#define AJ_MOST_DAYS INT64CONST(2000000)

struct AjFormula
{
	Expr *source;
	Oid type;
	bool is_reached;

	/* It is a column, a value that the server computes, a CASE or an operation. */
	AjColumnRef column;
	AjExpr *value;
	AjSelection *condition;
	AjOperation operation;
	AjFormula *args[2];

	/* The units of a value of the type are no further from zero than this. */
	uint64 limit;

	AjVector vector;
	int capacity;
	uint32 *positions;
	int failures;

	/* If it is in a pool, the vector is that of this round, unless it was given up. */
	AjFormulaPool *pool;
	uint64 round;
	bool has_vector;
};

/* Where a part of an expression stands. */
typedef struct AjSite
{
	AjEvaluator *evaluator;
	AjFormulaPool *pool;

	/* The server evaluates it for every tuple, so it may raise an error. */
	bool is_reached;
	int depth;
} AjSite;

static AjFormula *compile(Expr *expr, AjSite site);

/* Returns 0 for a type that vectors do not hold. */
static uint64
limit_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
			return PG_INT16_MAX;
		case INT4OID:
			return PG_INT32_MAX;
		case INT8OID:
		case NUMERICOID:
			return PG_INT64_MAX;
		case FLOAT4OID:
		case FLOAT8OID:
			return PG_UINT64_MAX;
		case DATEOID:
			return AJ_MOST_DAYS;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return AJ_MOST_DAYS * USECS_PER_DAY;
		default:
			return 0;
	}
}

Expr *
aj_date_as_timestamp(Expr *date)
{
	return (Expr *) makeFuncExpr(F_TIMESTAMP_DATE, TIMESTAMPOID,
								 list_make1(date), InvalidOid, InvalidOid,
								 COERCE_IMPLICIT_CAST);
}

static Expr *
make_integer(int64 value)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
							  Int64GetDatum(value), false, true);
}

/* "second" may be NULL. */
static bool
apply(AjFormula *formula, AjOperation operation, Expr *first, Expr *second,
	  AjSite site)
{
	formula->operation = operation;
	formula->args[0] = compile(first, site);
	formula->args[1] =
		second && formula->args[0] ? compile(second, site) : NULL;
	return formula->args[second != NULL] != NULL;
}

/* A month has no fixed length, and nor has a day in a time zone. */
static bool
compile_shift(AjFormula *formula, AjOperation operation, Expr *time,
			  const Const *shift, AjSite site)
{
	const Interval *span;

	if (!IsA(shift, Const) || shift->constisnull)
		return false;
	span = DatumGetIntervalP(shift->constvalue);
	if (span->month != 0 ||
		labs(span->day) > (formula->type == TIMESTAMPOID ? AJ_MOST_DAYS : 0) ||
		span->time / USECS_PER_DAY / AJ_MOST_DAYS != 0)
		return false;
	if (exprType((Node *) time) == DATEOID)
		time = aj_date_as_timestamp(time);
	return apply(formula, operation, time,
				 make_integer(span->day * USECS_PER_DAY + span->time), site);
}

static bool
compile_operator(AjFormula *formula, const OpExpr *op, AjSite site)
{
	static const struct
	{
		const char *name;
		AjOperation exact;
		AjOperation on_floats;
		bool takes_numerics;
	} operators[] = {{"+", aj_vector_add, aj_vector_add_floats, true},
					 {"-", aj_vector_subtract, aj_vector_subtract_floats, true},
					 {"*", aj_vector_multiply, aj_vector_multiply_floats, true},
					 {"/", aj_vector_divide, aj_vector_divide_floats, false},
					 {"%", aj_vector_remainder, NULL, false}};
	const char *name =
		op->opno < FirstGenbkiObjectId ? get_opname(op->opno) : "";

	if (list_length(op->args) == 1)
		return strcmp(name, "-") == 0 && formula->type != FLOAT8OID &&
			   apply(formula, aj_vector_negate, linitial(op->args), NULL, site);
	for (int i = 0; i < lengthof(operators); i++)
	{
		if (strcmp(name, operators[i].name) != 0 ||
			(formula->type == NUMERICOID && !operators[i].takes_numerics))
			continue;
		if (exprType(lsecond(op->args)) == INTERVALOID)
			return compile_shift(formula, operators[i].exact,
								 linitial(op->args), lsecond(op->args), site);
		return apply(formula,
					 formula->type == FLOAT8OID ? operators[i].on_floats :
												  operators[i].exact,
					 linitial(op->args), lsecond(op->args), site);
	}
	return false;
}

/* The upper half of a type modifier is the precision, and the lower one the scale. */
static bool
compile_precision(AjFormula *formula, Expr *value, const Const *modifier,
				  AjSite site)
{
	int32 both;

	if (!IsA(modifier, Const) || modifier->constisnull ||
		DatumGetInt32(modifier->constvalue) < VARHDRSZ)
		return false;
	both = DatumGetInt32(modifier->constvalue) - VARHDRSZ;
	if (both >> 16 <= AJ_MAX_SMALL_SCALE)
		formula->limit = aj_powers_of_ten[both >> 16] - 1;
	return apply(formula, aj_vector_round, value, make_integer(both & 0xFFFF),
				 site);
}

static bool
compile_function(AjFormula *formula, const FuncExpr *call, AjSite site)
{
	Expr *first = call->args != NIL ? linitial(call->args) : NULL;

	switch (call->funcid)
	{
		case F_FLOAT8_FLOAT4:
		case F_INT2_INT4:
		case F_INT2_INT8:
		case F_INT4_INT2:
		case F_INT4_INT8:
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
			return apply(formula, aj_vector_copy, first, NULL, site);
		case F_FLOAT8_INT2:
		case F_FLOAT8_INT4:
		case F_FLOAT8_INT8:
		case F_FLOAT8_NUMERIC:
			return apply(formula, aj_vector_to_float, first, NULL, site);
		case F_INT2_NUMERIC:
		case F_INT4_NUMERIC:
		case F_INT8_NUMERIC:
			return apply(formula, aj_vector_round, first, make_integer(0),
						 site);
		case F_ROUND_NUMERIC_INT4:
			return IsA(lsecond(call->args), Const) &&
				   apply(formula, aj_vector_round, first, lsecond(call->args),
						 site);
		case F_NUMERIC_NUMERIC_INT4:
			return compile_precision(formula, first, lsecond(call->args), site);
		case F_ABS_INT2:
		case F_ABS_INT4:
		case F_ABS_INT8:
		case F_ABS_NUMERIC:
			return apply(formula, aj_vector_absolute, first, NULL, site);
		case F_TIMESTAMP_DATE:
			return apply(formula, aj_vector_multiply, first,
						 make_integer(USECS_PER_DAY), site);
		default:
			return false;
	}
}

/* Both branches are computed for all tuples. */
static bool
compile_case(AjFormula *formula, const CaseExpr *expr, AjSite site)
{
	Expr *condition = aj_case_condition(expr, linitial(expr->args));
	CaseExpr rest = *expr;

	if (condition == NULL || list_length(expr->args) > AJ_MOST_ARMS ||
		(!site.is_reached && aj_clause_may_raise(condition)))
		return false;
	rest.args = list_copy_tail(expr->args, 1);
	site.is_reached = false;
	if (!apply(formula, NULL, linitial_node(CaseWhen, expr->args)->result,
			   rest.args != NIL ? (Expr *) copyObject(&rest) : expr->defresult,
			   site))
		return false;
	formula->condition = aj_selection_create(site.evaluator, condition);
	return true;
}

static bool
compile_coalesce(AjFormula *formula, const CoalesceExpr *expr, AjSite site)
{
	CoalesceExpr rest = *expr;

	if (!apply(formula, aj_vector_copy, linitial(expr->args), NULL, site))
		return false;
	rest.args = list_copy_tail(expr->args, 1);
	if (rest.args == NIL)
		return true;
	site.is_reached = false;
	formula->operation = aj_vector_coalesce;
	formula->args[1] =
		compile(list_length(rest.args) > 1 ? (Expr *) copyObject(&rest) :
											 linitial(rest.args),
				site);
	return formula->args[1] != NULL;
}

/* A vector holds a float4 as a float8, so nothing but a column or a constant may be one. */
static bool
compile_node(AjFormula *formula, Expr *expr, AjSite site)
{
	if (aj_evaluator_find_column(site.evaluator, expr, &formula->column))
		return true;
	if (IsA(expr, Const) || (site.is_reached && aj_expr_is_fixed(expr)))
	{
		formula->value = aj_expr_compile(site.evaluator, expr);
		return true;
	}
	if (formula->type == FLOAT4OID)
		return false;
	if ((IsA(expr, CaseExpr) &&
		 compile_case(formula, (CaseExpr *) expr, site)) ||
		(IsA(expr, CoalesceExpr) &&
		 compile_coalesce(formula, (CoalesceExpr *) expr, site)) ||
		(IsA(expr, OpExpr) &&
		 compile_operator(formula, (OpExpr *) expr, site)) ||
		(IsA(expr, FuncExpr) &&
		 compile_function(formula, (FuncExpr *) expr, site)))
		return true;
	if (!site.is_reached || !aj_calendar_serves(expr))
		return false;
	formula->args[0] = formula->args[1] = NULL;
	formula->value = aj_expr_compile(site.evaluator, expr);
	return true;
}

static AjFormula *
compile(Expr *expr, AjSite site)
{
	const Oid type = exprType((Node *) expr);
	AjFormula *formula;
	ListCell *cell;

	if (limit_of(type) == 0 || ++site.depth > AJ_MOST_DEPTH)
		return NULL;
	foreach(cell, site.pool ? site.pool->formulas : NIL)
	{
		formula = lfirst(cell);
		if ((site.is_reached || !formula->is_reached || IsA(expr, Var)) &&
			equal(formula->source, expr))
			return formula;
	}
	formula = palloc(sizeof(AjFormula));
	*formula = (AjFormula){expr, type, site.is_reached, .limit = limit_of(type),
						   .pool = site.pool};
	if (!compile_node(formula, expr, site))
		return NULL;
	if (site.pool != NULL)
		site.pool->formulas = lappend(site.pool->formulas, formula);
	return formula;
}

/* Returns NULL if some part of the expression is beyond it.  "pool" may be NULL. */
AjFormula *
aj_formula_create(AjEvaluator *evaluator, Expr *expr, AjFormulaPool *pool)
{
	return contain_subplans((Node *) expr) ?
			   NULL :
			   compile(expr, (AjSite){evaluator, pool, true});
}

static void
make_room(AjFormula *formula, int n)
{
	MemoryContext context = GetMemoryChunkContext(formula);
	AjVector *vector = &formula->vector;

	formula->capacity = n = (int) aj_capacity_for(n);
	vector->units = aj_resize(context, vector->units, sizeof(int64) * n);
	vector->scales = aj_resize(context, vector->scales, n);
	vector->nulls = aj_resize(context, vector->nulls, n);
	if (formula->condition != NULL || formula->value != NULL)
		formula->positions =
			aj_resize(context, formula->positions, sizeof(uint32) * n);
}

static bool
read_fixed(AjFormula *formula, int size)
{
	NullableDatum value = aj_expr_constant(formula->value);
	const uint32 row = 0;

	formula->vector.size = 1;
	if (!aj_vector_read(
			&formula->vector,
			&(AjValues){.column = {&value.value, &value.isnull}, &row},
			formula->type))
		return false;
	aj_vector_spread(&formula->vector, size);
	return true;
}

static bool
read_computed(AjFormula *formula, const AjBatch *batch)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "eddy formula", ALLOCSET_DEFAULT_SIZES);
	AjValues values = {
		.column = {MemoryContextAlloc(context, sizeof(Datum) * batch->size),
				   MemoryContextAlloc(context, batch->size)},
		formula->positions};
	bool is_read;

	aj_fill_sequence(formula->positions, 0, batch->size);
	aj_expr_compute(formula->value, batch, values.ids, &values.column, context);
	is_read = aj_vector_read(&formula->vector, &values, formula->type);
	MemoryContextDelete(context);
	return is_read;
}

static const AjVector *run(AjFormula *formula, const AjBatch *batch);

static bool
fill_vector(AjFormula *formula, const AjBatch *batch)
{
	const AjVector *args[2] = {NULL, NULL};

	if (formula->value != NULL)
		return formula->value->nargs == 0 ? read_fixed(formula, batch->size) :
											read_computed(formula, batch);
	if (formula->args[0] == NULL)
		return aj_vector_read(
			&formula->vector,
			&(AjValues){.column = *aj_batch_column(batch, formula->column),
						batch->ids[formula->column.input]},
			formula->type);
	for (int i = 0; i < 2 && formula->args[i] != NULL; i++)
	{
		args[i] = run(formula->args[i], batch);
		if (args[i] == NULL)
			return false;
	}
	if (formula->condition == NULL)
		return formula->operation(&formula->vector, args[0], args[1]);
	aj_vector_choose(
		&formula->vector, args[0], args[1], formula->positions,
		aj_selection_apply(formula->condition, batch, formula->positions));
	return true;
}

static const AjVector *
run(AjFormula *formula, const AjBatch *batch)
{
	if (formula->pool == NULL || formula->round != formula->pool->round)
	{
		if (batch->size > formula->capacity)
			make_room(formula, batch->size);
		formula->vector.size = batch->size;
		formula->has_vector =
			fill_vector(formula, batch) &&
			aj_vector_is_within(&formula->vector, formula->limit);
		formula->round = formula->pool ? formula->pool->round : 0;
	}
	return formula->has_vector ? &formula->vector : NULL;
}

/* Returns NULL if it gives the batch up, which must not be empty. */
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
	space = formula->type == NUMERICOID ?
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
