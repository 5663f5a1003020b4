/*-------------------------------------------------------------------------
 *
 * function.c
 *	  Counts, minima and maxima, and what all aggregate functions share.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "aggregate/function.h"

int64
aj_finish_count(uint64 count)
{
	if (count == AJ_TOO_MANY)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("bigint out of range")));
	return (int64) count;
}

/* A run of one group is added up in a register. */
void
aj_add_counts(Datum *counts, const uint32 *groups, const uint64 *weights, int n)
{
	for (int i = 0; i < n;)
	{
		const uint32 group = groups[i];
		uint128 count = counts[group];

		do
			count += weights[i];
		while (++i < n && groups[i] == group);
		counts[group] = (uint64) Min(count, AJ_TOO_MANY);
	}
}

static void
count_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
		  const Datum *args)
{
	aj_add_counts(state->values, update->groups, update->weights, update->size);
}

static void
count_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
			  const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		Datum *count = &state->values[update->groups[i]];

		*count = aj_count_add(*count,
							  aj_count_multiply(other->values[update->rows[i]],
												update->weights[i]));
	}
}

static NullableDatum
count_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	return (NullableDatum){Int64GetDatum(aj_finish_count(state->values[group])),
						   false};
}

/* Replaces a state's value by a copy of another. */
void
aj_state_set_value(AjColumn *column, uint32 row, Datum value, AjColumnType type,
				   MemoryContext context)
{
	if (!type.by_value)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		value = datumCopy(value, false, type.length);
		MemoryContextSwitchTo(caller);
		if (!column->nulls[row])
			pfree(DatumGetPointer(column->values[row]));
	}
	column->values[row] = value;
	column->nulls[row] = false;
}

static inline bool
is_better(AjFunction *function, Datum value, Datum best)
{
	MemoryContext caller;
	bool result;

	if (function->better != 0)
		return function->better == AJ_LESS ? (int64) value < (int64) best :
											 (int64) value > (int64) best;
	CHECK_FOR_INTERRUPTS();
	caller = MemoryContextSwitchTo(function->scratch);
	result = DatumGetBool(FunctionCall2Coll(
		&function->is_better, function->plan->collation, value, best));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(function->scratch);
	return result;
}

static void
extreme_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const Datum value = other->values[update->rows[i]];

		if (!aj_column_is_null(other, update->rows[i]) &&
			(state->nulls[group] ||
			 is_better(function, value, state->values[group])))
			aj_state_set_value(state, group, value, function->type,
							   update->context);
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

static const AjFunctionMethods count = {1, false, count_add, count_combine,
										count_finish};
static const AjFunctionMethods extreme = {0, true, extreme_add, extreme_combine,
										  extreme_finish};

static const AjFunctionMethods *const methods[] = {
	[AJ_AGGREGATE_COUNT] = &count,
	[AJ_AGGREGATE_COUNT_DISTINCT] = &count,
	[AJ_AGGREGATE_EXTREME] = &extreme,
	[AJ_AGGREGATE_INTEGER_SUM] = &aj_integer_sum,
	[AJ_AGGREGATE_NUMERIC_SUM] = &aj_numeric_sum,
	[AJ_AGGREGATE_FLOAT_SUM] = &aj_float_sum,
	[AJ_AGGREGATE_FLOAT_AVERAGE] = &aj_float_average,
};

void
aj_function_init(AjFunction *function, const AjPlanAggregate *plan,
				 AjColumnType type, MemoryContext scratch)
{
	*function = (AjFunction){methods[plan->kind], plan, type, scratch};
	if (plan->kind == AJ_AGGREGATE_EXTREME &&
		aj_operator_kind(plan->op, plan->collation, &function->better) !=
			AJ_VALUE_INT)
	{
		function->better = 0;
		fmgr_info(get_opcode(plan->op), &function->is_better);
	}
}

/* Adds the columns of a state to a layout, and returns the first. */
int
aj_function_add_state(const AjFunction *function, AjLayout *layout)
{
	const int first = layout->ncolumns;

	for (int i = 0; i < function->methods->nwords; i++)
		aj_layout_add(layout, AJ_WORD_TYPE);
	if (function->methods->has_value)
		aj_layout_add(layout, function->type);
	return first;
}

/* Starts the states at a column of a store, from a row to the last. */
void
aj_function_start(const AjFunction *function, AjStore *store, int column,
				  uint32 first)
{
	const uint32 n = store->nrows - first;
	AjColumn *state = &store->rows.columns[column];

	for (int i = 0; i < function->methods->nwords; i++, state++)
		memset(state->values + first, 0, sizeof(Datum) * n);
	if (!function->methods->has_value)
		return;
	if (state->nulls == NULL)
		state->nulls = MemoryContextAllocHuge(store->context, store->capacity);
	memset(state->values + first, 0, sizeof(Datum) * n);
	memset(state->nulls + first, true, n);
}
