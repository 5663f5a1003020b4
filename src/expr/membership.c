/*-------------------------------------------------------------------------
 *
 * membership.c
 *	  A kernel for IN and NOT IN, with a list that is fixed for the scan.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "expr/kernel.h"
#include "store/keytable.h"

typedef struct AjMembership
{
	AjKernel kernel;
	AjColumnRef column;
	AjKeyType type;
	AjExpr *array;
	bool is_negated;

	/* The list, as of one generation of the evaluator's constants. */
	uint64 generation;
	AjKeyTable table;
	bool is_ordinary; /* neither empty nor null, and without nulls */

	MemoryContext scratch; /* for one comparison */
	MemoryContext work;	   /* for one batch */
} AjMembership;

/* A row's code is at its own number, so the values are gathered first. */
static void
find_values(AjMembership *membership, const AjValues *values, int n,
			uint32 *groups, bool insert)
{
	AjKeyPart part = {&membership->type, values->column.values, &values->column,
					  values->ids};
	const AjKeys keys = {n, 1, &part, membership->scratch};
	AjValues gathered;

	if (membership->type.kind != AJ_VALUE_INT)
	{
		uint32 *sequence = palloc(sizeof(uint32) * n);
		Datum *codes = palloc(sizeof(Datum) * n);

		aj_fill_sequence(sequence, 0, n);
		gathered = aj_values_gather(values, n, sequence);
		aj_key_encode(&membership->type, &gathered.column, sequence, n, codes);
		part =
			(AjKeyPart){&membership->type, codes, &gathered.column, sequence};
	}
	if (insert)
		aj_key_table_insert(&membership->table, &keys, groups);
	else
		aj_key_table_find(&membership->table, &keys, groups);
}

static void
load_list(AjMembership *membership)
{
	const AjEvaluator *evaluator = membership->array->evaluator;
	const NullableDatum constant = aj_expr_constant(membership->array);
	ArrayType *array =
		constant.isnull ? NULL : DatumGetArrayTypeP(constant.value);
	AjValues values = {0};
	uint32 *ids;
	char alignment;
	int n;

	membership->generation = evaluator->generation;
	membership->is_ordinary =
		array != NULL && ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) > 0 &&
		!array_contains_nulls(array);
	if (!membership->is_ordinary)
		return;
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &values.type.length,
						 &values.type.by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), values.type.length,
					  values.type.by_value, alignment, &values.column.values,
					  NULL, &n);
	for (int i = 0; i < n && values.type.by_value; i++)
		values.column.values[i] =
			aj_sign_extend(values.column.values[i], values.type.length);
	values.ids = ids = palloc(sizeof(uint32) * n);
	aj_fill_sequence(ids, 0, n);
	aj_key_table_init(&membership->table, evaluator->constants, true);
	find_values(membership, &values, n, palloc(sizeof(uint32) * n), true);
}

/* The server's comparison tells most such values apart by their lengths, without fetching them. */
static bool
has_toasted(const AjValues *values, int n)
{
	for (int i = 0; i < n; i++)
	{
		if (!aj_column_is_null(&values->column, values->ids[i]) &&
			aj_is_toasted(values->column.values[values->ids[i]]))
			return true;
	}
	return false;
}

static int
select_members(AjKernel *kernel, const AjBatch *batch, uint32 *kept)
{
	AjMembership *membership = (AjMembership *) kernel;
	const AjValues values = {.column =
								 *aj_batch_column(batch, membership->column),
							 batch->ids[membership->column.input]};
	const int n = batch->size;
	MemoryContext caller;
	int nkept = 0;

	if (membership->type.column.length == -1 && has_toasted(&values, n))
		return AJ_GIVEN_UP;
	caller = MemoryContextSwitchTo(membership->work);
	if (membership->generation != membership->array->evaluator->generation)
		load_list(membership);
	if (membership->is_ordinary)
		find_values(membership, &values, n, kept, false);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(membership->work);
	if (!membership->is_ordinary)
		return AJ_GIVEN_UP;
	for (int i = 0; i < n; i++)
	{
		const bool is_member = kept[i] != AJ_NO_GROUP;

		kept[nkept] = i;
		nkept += (is_member != membership->is_negated) &
				 !aj_column_is_null(&values.column, values.ids[i]);
	}
	return nkept;
}

AjKernel *
aj_membership_kernel(AjEvaluator *evaluator, Expr *clause)
{
	const ScalarArrayOpExpr *op = (const ScalarArrayOpExpr *) clause;
	AjMembership membership = {{select_members}};
	int outcomes = 0;

	if (!IsA(op, ScalarArrayOpExpr) ||
		!aj_evaluator_find_column(evaluator, linitial(op->args),
								  &membership.column) ||
		!aj_expr_is_fixed(lsecond(op->args)))
		return NULL;
	membership.type.kind =
		aj_operator_kind(op->opno, op->inputcollid, &outcomes);
	if (membership.type.kind == AJ_VALUE_OTHER ||
		membership.type.kind == AJ_VALUE_FLOAT ||
		outcomes != (op->useOr ? AJ_EQUAL : AJ_LESS | AJ_GREATER))
		return NULL;
	membership.type.column = aj_expr_type(linitial(op->args));
	membership.array = aj_expr_compile(evaluator, lsecond(op->args));
	membership.is_negated = !op->useOr;
	membership.work = AllocSetContextCreate(CurrentMemoryContext, "eddy list",
											ALLOCSET_SMALL_SIZES);
	membership.scratch = AllocSetContextCreate(
		CurrentMemoryContext, "eddy comparisons", ALLOCSET_SMALL_SIZES);
	return aj_kernel_copy(&membership.kernel, sizeof(membership));
}
