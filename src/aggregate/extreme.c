/*-------------------------------------------------------------------------
 *
 * extreme.c
 *	  The first value in some order: min(), max(), bool_and() and bool_or().
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "aggregate/function.h"

typedef struct AjExtremeOrder
{
	int outcome;   /* for integers, of comparing a better value with the best */
	FmgrInfo test; /* if that is 0 */
} AjExtremeOrder;

static void
extreme_init(AjFunction *function)
{
	const AjPlanAggregate *plan = function->plan;
	AjExtremeOrder *order = palloc(sizeof(AjExtremeOrder));

	function->data = order;
	if (aj_operator_kind(plan->op, plan->collation, &order->outcome) ==
		AJ_VALUE_INT)
		return;
	order->outcome = 0;
	fmgr_info(get_opcode(plan->op), &order->test);
}

static inline bool
is_better(AjFunction *function, AjExtremeOrder *order, Datum value, Datum best)
{
	MemoryContext caller;
	bool result;

	if (order->outcome != 0)
		return order->outcome == AJ_LESS ? (int64) value < (int64) best :
										   (int64) value > (int64) best;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(function->scratch);
	result = DatumGetBool(FunctionCall2Coll(
		&order->test, function->plan->collation, value, best));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(function->scratch);
	return result;
}

/* It is detoasted, or else each later comparison would do that again. */
static void
set_best(AjFunction *function, AjColumn *state, uint32 group, Datum value,
		 MemoryContext context)
{
	const Datum plain = function->type.length == -1 && aj_is_toasted(value) ?
							PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)) :
							value;

	aj_state_set_value(state, group, plain, function->type, context);
	if (plain != value)
		pfree(DatumGetPointer(plain));
}

static void
extreme_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const AjColumn *other)
{
	AjExtremeOrder *order = function->data;

	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const Datum value = other->values[update->rows[i]];

		if (!aj_column_is_null(other, update->rows[i]) &&
			(state->nulls[group] ||
			 is_better(function, order, value, state->values[group])))
			set_best(function, state, group, value, update->context);
	}
}

static void
extreme_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
			const Datum *args)
{
	extreme_combine(function, state, update, &(AjColumn){(Datum *) args, NULL});
}

static NullableDatum
extreme_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	return (NullableDatum){state->values[group], state->nulls[group]};
}

const AjFunctionMethods aj_extreme_function = {
	.has_value = true,
	.is_exact = true,
	.init = extreme_init,
	.add = extreme_add,
	.combine = extreme_combine,
	.finish = extreme_finish,
};
