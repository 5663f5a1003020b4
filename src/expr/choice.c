/*-------------------------------------------------------------------------
 *
 * choice.c
 *	  A kernel for a CASE or COALESCE that chooses among columns and constants of any type.
 *
 * Each condition meets all tuples, from the last to the first, so only the first may be able to fail.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "expr/choice.h"
#include "expr/selection.h"
#include "store/value.h"

typedef struct AjArm
{
	/* The last arm has no condition. */
	AjSelection *condition;

	/* The value is this constant, or the column if that is NULL. */
	const Const *constant;
	AjColumnRef column;
} AjArm;

struct AjChoiceKernel
{
	int narms;
	AjArm arms[FLEXIBLE_ARRAY_MEMBER];
};

static Expr *
is_not_null(Expr *arg)
{
	NullTest *test = makeNode(NullTest);

	test->arg = arg;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Expr *) test;
}

/* Returns NULL for an expression of another kind. */
AjChoiceKernel *
aj_choice_create(AjEvaluator *evaluator, Expr *expr)
{
	List *values =
		IsA(expr, CoalesceExpr) ? ((CoalesceExpr *) expr)->args : NIL;
	List *conditions = NIL;
	AjChoiceKernel *choice;
	ListCell *cell;

	foreach(cell, values)
		conditions = lappend(conditions, is_not_null(lfirst(cell)));
	foreach(cell, IsA(expr, CaseExpr) ? ((CaseExpr *) expr)->args : NIL)
	{
		conditions = lappend(
			conditions, aj_case_condition((CaseExpr *) expr, lfirst(cell)));
		values = lappend(values, lfirst_node(CaseWhen, cell)->result);
	}
	if (values == NIL || list_length(values) > AJ_MOST_ARMS ||
		list_member_ptr(conditions, NULL) ||
		aj_clause_may_raise((Expr *) list_copy_tail(conditions, 1)))
		return NULL;
	if (IsA(expr, CaseExpr))
		values = lappend(values, ((CaseExpr *) expr)->defresult);
	choice = palloc0(offsetof(AjChoiceKernel, arms) +
					 sizeof(AjArm) * list_length(values));
	foreach(cell, values)
	{
		AjArm *arm = &choice->arms[choice->narms++];

		if (IsA(lfirst(cell), Const))
			arm->constant = lfirst(cell);
		else if (!aj_evaluator_find_column(evaluator, lfirst(cell),
										   &arm->column))
			return NULL;
	}
	for (int a = 0; a < choice->narms - 1; a++)
		choice->arms[a].condition =
			aj_selection_create(evaluator, list_nth(conditions, a));
	return choice;
}

static void
take_arm(const AjArm *arm, const AjBatch *batch, const uint32 *positions, int n,
		 const uint32 *rows, AjColumn result)
{
	const Const *constant = arm->constant;

	if (constant != NULL)
	{
		const Datum value = constant->constbyval ?
								aj_sign_extend(constant->constvalue,
											   (int16) constant->constlen) :
								constant->constvalue;

		for (int p = 0; p < n; p++)
		{
			result.values[rows[positions[p]]] = value;
			result.nulls[rows[positions[p]]] = constant->constisnull;
		}
	}
	else
	{
		const AjColumn from = *aj_batch_column(batch, arm->column);
		const uint32 *ids = batch->ids[arm->column.input];

		for (int p = 0; p < n; p++)
		{
			const uint32 i = positions[p];

			result.values[rows[i]] = from.values[ids[i]];
			result.nulls[rows[i]] = aj_column_is_null(&from, ids[i]);
		}
	}
}

/* As aj_expr_compute(), but values that are passed by reference stay where they are. */
void
aj_choice_compute(AjChoiceKernel *choice, const AjBatch *batch,
				  const uint32 *rows, AjColumn *result)
{
	uint32 *positions = palloc(sizeof(uint32) * batch->size);

	aj_fill_sequence(positions, 0, batch->size);
	for (const AjArm *arm = &choice->arms[choice->narms - 1];
		 arm >= choice->arms; arm--)
		take_arm(arm, batch, positions,
				 arm->condition ?
					 aj_selection_apply(arm->condition, batch, positions) :
					 batch->size,
				 rows, *result);
	pfree(positions);
}
