/*-------------------------------------------------------------------------
 *
 * function.c
 *	  What all aggregate functions share.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "aggregate/function.h"

int64
aj_finish_bigint(int128 value)
{
	if (value != (int64) value)
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("bigint out of range")));
	return (int64) value;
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

void
aj_function_init(AjFunction *function, const AjFunctionMethods *methods,
				 const AjPlanAggregate *plan, AjColumnType type,
				 MemoryContext scratch)
{
	*function = (AjFunction){methods, plan, type, scratch};
	if (methods->init)
		methods->init(function);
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
