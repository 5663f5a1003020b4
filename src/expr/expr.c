/*-------------------------------------------------------------------------
 *
 * expr.c
 *	  Evaluate any SQL expression on the tuples of a batch.
 *
 * The plan's expressions refer to the node's scan slot.  The columns that one
 * of them reads are put there, a tuple at a time, for the server's evaluator.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "expr/calendar.h"
#include "expr/choice.h"
#include "expr/expr.h"
#include "expr/formula.h"
#include "store/value.h"

/* Stored rows are met in no order, so their values are fetched this far ahead. */
#define AJ_PREFETCH_TUPLES 8

/* Smaller batches do not repay running a formula. */
#define AJ_LEAST_FORMULA_BATCH 4

AjEvaluator *
aj_evaluator_create(ScanState *node, const AjPlan *plan)
{
	AjEvaluator *evaluator = palloc0(sizeof(AjEvaluator));
	TupleTableSlot *slot = node->ss_ScanTupleSlot;

	evaluator->node = node;
	evaluator->constants = AllocSetContextCreate(
		CurrentMemoryContext, "eddy constants", ALLOCSET_SMALL_SIZES);
	evaluator->generation = 1;
	evaluator->refs =
		palloc(sizeof(AjColumnRef) * slot->tts_tupleDescriptor->natts);
	for (int i = 0; i < plan->ninputs; i++)
	{
		for (int column = 0; column < plan->inputs[i].ncolumns; column++)
			evaluator->refs[plan->inputs[i].first_column + column] =
				(AjColumnRef){i, column};
	}

	/* The slot stays filled, and its users overwrite the columns they need. */
	ExecStoreAllNullTuple(slot);
	node->ps.ps_ExprContext->ecxt_scantuple = slot;
	return evaluator;
}

void
aj_evaluator_rescan(AjEvaluator *evaluator)
{
	MemoryContextReset(evaluator->constants);
	evaluator->generation++;
}

/* Makes a layout with a column for each of some places, and returns those in order. */
int *
aj_evaluator_layout(const AjEvaluator *evaluator, const Bitmapset *places,
					AjLayout *layout)
{
	TupleDesc desc = evaluator->node->ss_ScanTupleSlot->tts_tupleDescriptor;
	const int n = bms_num_members(places);
	int *ordered = palloc(sizeof(int) * n);

	*layout = (AjLayout){0, palloc(sizeof(AjColumnType) * n),
						 memset(palloc(n), true, n)};
	for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
	{
		ordered[layout->ncolumns] = place;
		layout->types[layout->ncolumns++] =
			(AjColumnType){TupleDescAttr(desc, place)->attlen,
						   TupleDescAttr(desc, place)->attbyval};
	}
	return ordered;
}

/* Is the expression simply one of the scan list's columns? */
bool
aj_evaluator_find_column(const AjEvaluator *evaluator, Expr *expr,
						 AjColumnRef *ref)
{
	while (IsA(expr, RelabelType))
		expr = ((RelabelType *) expr)->arg;
	if (!IsA(expr, Var))
		return false;
	*ref = evaluator->refs[((Var *) expr)->varattno - 1];
	return true;
}

/* The places in the scan list that an expression, or a list of them, reads. */
Bitmapset *
aj_expr_places(Node *expr)
{
	Bitmapset *attributes = NULL;
	Bitmapset *places = NULL;

	pull_varattnos(expr, INDEX_VAR, &attributes);
	for (int i = -1; (i = bms_next_member(attributes, i)) >= 0;)
		places =
			bms_add_member(places, i + FirstLowInvalidHeapAttributeNumber - 1);
	return places;
}

AjSet
aj_expr_inputs(const AjEvaluator *evaluator, Expr *expr)
{
	const Bitmapset *places = aj_expr_places((Node *) expr);
	AjSet inputs = AJ_EMPTY_SET;

	for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
		aj_set_add(&inputs, evaluator->refs[place].input);
	return inputs;
}

/* Can aj_expr_constant() serve for it?  The planner admits nothing volatile. */
bool
aj_expr_is_fixed(Expr *expr)
{
	return !contain_var_clause((Node *) expr) &&
		   !contain_subplans((Node *) expr);
}

/* Returns an arm's condition as a clause by itself, or NULL if it has no such form. */
Expr *
aj_case_condition(const CaseExpr *expr, const CaseWhen *when)
{
	OpExpr *test;
	Node **left;

	if (expr->arg == NULL)
		return when->expr;
	if (!IsA(when->expr, OpExpr))
		return NULL;
	test = (OpExpr *) copyObject(when->expr);
	for (left = (Node **) &linitial(test->args); IsA(*left, RelabelType);)
		left = (Node **) &((RelabelType *) *left)->arg;
	if (!IsA(*left, CaseTestExpr))
		return NULL;
	*left = (Node *) expr->arg;
	return (Expr *) test;
}

AjColumnType
aj_expr_type(Expr *expr)
{
	AjColumnType type;

	get_typlenbyval(exprType((Node *) expr), &type.length, &type.by_value);
	return type;
}

/*
 * Also checks the user's right to call the expression's functions.  It is not given to JIT,
 * since kernels leave too little evaluating to repay that.
 */
AjExpr *
aj_expr_compile(AjEvaluator *evaluator, Expr *source)
{
	AjExpr *expr = palloc0(sizeof(AjExpr));
	Bitmapset *places = aj_expr_places((Node *) source);
	EState *estate = evaluator->node->ps.state;
	const int jit_flags = estate->es_jit_flags;

	Assert(!evaluator->is_sealed);
	expr->evaluator = evaluator;
	expr->source = source;
	estate->es_jit_flags = PGJIT_NONE;
	expr->state = ExecInitExpr(source, &evaluator->node->ps);
	estate->es_jit_flags = jit_flags;
	expr->calendar = aj_calendar_create(source);
	expr->type = aj_expr_type(source);
	expr->args = palloc(sizeof(int) * bms_num_members(places));
	for (int place = -1; (place = bms_next_member(places, place)) >= 0;)
		expr->args[expr->nargs++] = place;
	expr->arg_columns = palloc(sizeof(AjColumn) * expr->nargs);
	return expr;
}

/* The same for an expression that aj_expr_compute() will be given. */
AjExpr *
aj_expr_compile_values(AjEvaluator *evaluator, Expr *source)
{
	AjExpr *expr = aj_expr_compile(evaluator, source);

	if (expr->calendar != NULL)
		return expr;
	if (exprType((Node *) source) != FLOAT4OID)
		expr->formula = aj_formula_create(evaluator, source, NULL);
	if (expr->formula == NULL)
		expr->choice = aj_choice_create(evaluator, source);
	return expr;
}

/*
 * Decoding may evaluate other expressions, so it precedes any use of the slot.
 */
void
aj_expr_decode(AjExpr *expr, const AjBatch *batch)
{
	for (int a = 0; a < expr->nargs; a++)
		expr->arg_columns[a] =
			*aj_batch_column(batch, expr->evaluator->refs[expr->args[a]]);
}

/* The result lasts until the next evaluation of any expression. */
static inline Datum
evaluate(AjExpr *expr, const AjBatch *batch, int tuple, bool *isnull)
{
	ExprContext *econtext = expr->evaluator->node->ps.ps_ExprContext;
	TupleTableSlot *slot = econtext->ecxt_scantuple;
	const int ahead = Min(tuple + AJ_PREFETCH_TUPLES, batch->size - 1);

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(econtext);
	for (int a = 0; a < expr->nargs; a++)
	{
		int place = expr->args[a];
		const uint32 *ids = batch->ids[expr->evaluator->refs[place].input];
		uint32 row = ids[tuple];

		aj_prefetch(&expr->arg_columns[a].values[ids[ahead]]);
		slot->tts_values[place] = expr->arg_columns[a].values[row];
		slot->tts_isnull[place] = aj_column_is_null(&expr->arg_columns[a], row);
	}
	return ExecEvalExprSwitchContext(expr->state, econtext, isnull);
}

static Datum
recall_or_evaluate(AjExpr *expr, const AjBatch *batch, int tuple, bool *isnull)
{
	const uint32 row =
		batch->ids[expr->evaluator->refs[expr->args[0]].input][tuple];
	const NullableDatum *known;
	Datum value;

	if (aj_column_is_null(expr->arg_columns, row))
		return evaluate(expr, batch, tuple, isnull);
	known = aj_calendar_find(expr->calendar, expr->arg_columns->values[row]);
	if (known != NULL)
	{
		*isnull = known->isnull;
		return known->value;
	}
	value = evaluate(expr, batch, tuple, isnull);
	aj_calendar_note(expr->calendar, (NullableDatum){value, *isnull},
					 expr->type);
	return value;
}

static bool
begin_recalling(AjExpr *expr, const AjBatch *batch)
{
	return expr->calendar != NULL &&
		   aj_calendar_begin(expr->calendar, expr->evaluator->generation,
							 batch->size);
}

/*
 * The value of an expression without columns, detoasted, computed once a scan.
 */
NullableDatum
aj_expr_constant(AjExpr *expr)
{
	AjEvaluator *evaluator = expr->evaluator;

	if (expr->generation != evaluator->generation)
	{
		ExprContext *econtext = evaluator->node->ps.ps_ExprContext;
		MemoryContext caller =
			MemoryContextSwitchTo(econtext->ecxt_per_tuple_memory);
		Datum value =
			ExecEvalExpr(expr->state, econtext, &expr->constant.isnull);

		if (!expr->constant.isnull)
		{
			if (expr->type.length == -1)
				value = PointerGetDatum(PG_DETOAST_DATUM(value));
			expr->constant.value =
				aj_keep_value(value, expr->type, evaluator->constants);
		}
		expr->generation = evaluator->generation;
		MemoryContextSwitchTo(caller);
	}
	return expr->constant;
}

/* Is it true for one tuple?  aj_expr_decode() must have had the batch. */
bool
aj_expr_holds(AjExpr *expr, const AjBatch *batch, int tuple)
{
	bool isnull;
	Datum value = evaluate(expr, batch, tuple, &isnull);

	return !isnull && DatumGetBool(value);
}

/* Lists the positions of the tuples for which the expression is true. */
int
aj_expr_select(AjExpr *expr, const AjBatch *batch, uint32 *kept)
{
	int nkept = 0;
	bool recalls;

	aj_expr_decode(expr, batch);
	recalls = begin_recalling(expr, batch);
	for (int i = 0; i < batch->size; i++)
	{
		bool isnull;
		Datum value = recalls ? recall_or_evaluate(expr, batch, i, &isnull) :
								evaluate(expr, batch, i, &isnull);

		kept[nkept] = i;
		nkept += !isnull && DatumGetBool(value);
	}
	return nkept;
}

/*
 * Puts the value for tuple i in row rows[i] of the result, which has nulls.  A value that is
 * passed by reference lies in the context, in the plan or in the tuple's own rows.
 */
void
aj_expr_compute(AjExpr *expr, const AjBatch *batch, const uint32 *rows,
				AjColumn *result, MemoryContext context)
{
	bool recalls;

	aj_expr_decode(expr, batch);
	if (batch->size >= AJ_LEAST_FORMULA_BATCH && expr->formula != NULL &&
		aj_formula_compute(expr->formula, batch, rows, result, context))
		return;
	if (batch->size >= AJ_LEAST_FORMULA_BATCH && expr->choice != NULL)
	{
		aj_choice_compute(expr->choice, batch, rows, result);
		return;
	}
	recalls = begin_recalling(expr, batch);
	for (int i = 0; i < batch->size; i++)
	{
		bool isnull;
		Datum value = recalls ? recall_or_evaluate(expr, batch, i, &isnull) :
								evaluate(expr, batch, i, &isnull);

		result->values[rows[i]] =
			isnull ? (Datum) 0 : aj_keep_value(value, expr->type, context);
		result->nulls[rows[i]] = isnull;
	}
}

/* Lets sources be made of this very expression once the evaluator is sealed. */
void
aj_source_foresee(AjEvaluator *evaluator, Expr *expr)
{
	AjColumnRef ref;

	if (!aj_evaluator_find_column(evaluator, expr, &ref))
		evaluator->foreseen = lappend(evaluator->foreseen,
									  aj_expr_compile_values(evaluator, expr));
}

static AjExpr *
compile_source(AjEvaluator *evaluator, Expr *expr)
{
	ListCell *cell;

	foreach(cell, evaluator->foreseen)
	{
		if (((AjExpr *) lfirst(cell))->source == expr)
			return lfirst(cell);
	}
	return aj_expr_compile_values(evaluator, expr);
}

AjSource
aj_source_create(AjEvaluator *evaluator, Expr *expr, int batch_size)
{
	AjSource source = {.type = aj_expr_type(expr)};

	if (!aj_evaluator_find_column(evaluator, expr, &source.ref))
	{
		source.expr = compile_source(evaluator, expr);
		source.buffer =
			(AjColumn){palloc(sizeof(Datum) * batch_size), palloc(batch_size)};
	}
	return source;
}

/* What is computed gets the given ids 0, 1, 2 and so on, as in aj_expr_compute(). */
AjValues
aj_source_read(AjSource *source, const AjBatch *batch, const uint32 *sequence,
			   MemoryContext context)
{
	if (source->expr == NULL)
		return (AjValues){source->type, *aj_batch_column(batch, source->ref),
						  batch->ids[source->ref.input]};
	aj_expr_compute(source->expr, batch, sequence, &source->buffer, context);
	return (AjValues){source->type, source->buffer, sequence};
}
