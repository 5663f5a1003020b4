/*-------------------------------------------------------------------------
 *
 * exact.c
 *	  Sums and averages of integers and numerics.
 *
 * Both are added up in 128 bits.  Numerics that do not fit there, and NaN and the
 * infinities, go to a second sum that uses the server's arithmetic.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "aggregate/function.h"
#include "expr/decimal.h"

/* The columns of a state.  That of integers ends after the sum. */
typedef enum AjSumColumn
{
	AJ_SUM_COUNT,
	AJ_SUM_LOW,
	AJ_SUM_HIGH,
	AJ_SUM_PLACES,
	AJ_SUM_SCALE,
	AJ_SUM_REST
} AjSumColumn;

/* As many digits as 127 bits always hold. */
#define AJ_MAX_DIGITS 9

/* The number "units" over AJ_NUMERIC_BASE to the power of "places". */
typedef struct AjDecimal
{
	int128 units;
	int places;
	int scale; /* the decimals that are displayed */
} AjDecimal;

static inline int128
get_sum(const AjColumn *state, uint32 row)
{
	return (int128) ((uint128) state[AJ_SUM_HIGH].values[row] << 64 |
					 state[AJ_SUM_LOW].values[row]);
}

static inline void
set_sum(AjColumn *state, uint32 row, uint128 sum)
{
	state[AJ_SUM_LOW].values[row] = (uint64) sum;
	state[AJ_SUM_HIGH].values[row] = (uint64) (sum >> 64);
}

static inline void
add_count(AjColumn *state, uint32 row, uint64 count)
{
	Datum *total = &state[AJ_SUM_COUNT].values[row];

	*total = aj_count_add(*total, count);
}

static Datum
integer_to_numeric(int128 value)
{
	const int64 unit = INT64CONST(1000000000000000000);

	if (value == (int64) value)
		return NumericGetDatum(int64_to_numeric((int64) value));
	return DirectFunctionCall2(
		numeric_add,
		DirectFunctionCall2(numeric_mul, integer_to_numeric(value / unit),
							integer_to_numeric(unit)),
		integer_to_numeric(value % unit));
}

static NullableDatum
average(NullableDatum sum, const AjColumn *state, uint32 group)
{
	if (!sum.isnull)
		sum.value = DirectFunctionCall2(
			numeric_div, sum.value,
			integer_to_numeric(state[AJ_SUM_COUNT].values[group]));
	return sum;
}

/* A sum can wrap around only once its count is too large. */
static void
integer_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
			const Datum *args)
{
	for (int i = 0; i < update->size;)
	{
		const uint32 group = update->groups[i];
		uint128 sum = get_sum(state, group);
		uint64 count = 0;

		do
		{
			sum += (uint128) (int64) args[update->rows[i]] * update->weights[i];
			count = aj_count_add(count, update->weights[i]);
		} while (++i < update->size && update->groups[i] == group);
		set_sum(state, group, sum);
		add_count(state, group, count);
	}
}

static void
integer_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const uint32 row = update->rows[i];

		set_sum(state, group,
				get_sum(state, group) +
					(uint128) get_sum(other, row) * update->weights[i]);
		add_count(state, group,
				  aj_count_multiply(other[AJ_SUM_COUNT].values[row],
									update->weights[i]));
	}
}

static NullableDatum
integer_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	const int64 count = aj_finish_bigint(state[AJ_SUM_COUNT].values[group]);
	const int128 sum = get_sum(state, group);

	if (count == 0)
		return AJ_NULL_RESULT;
	if (function->plan->type == NUMERICOID)
		return (NullableDatum){integer_to_numeric(sum), false};
	return (NullableDatum){Int64GetDatum(aj_finish_bigint(sum)), false};
}

static NullableDatum
integer_average_finish(const AjFunction *function, const AjColumn *state,
					   uint32 group)
{
	return average(integer_finish(function, state, group), state, group);
}

/* False if the value has no such form. */
static inline bool
read_decimal(Datum value, AjDecimal *decimal)
{
	AjStoredNumeric stored;

	if (!aj_numeric_open(value, &stored) || stored.ndigits > AJ_MAX_DIGITS)
		return false;
	*decimal = (AjDecimal){0, stored.places, stored.scale};
	for (int i = 0; i < stored.ndigits; i++)
		decimal->units =
			decimal->units * AJ_NUMERIC_BASE + aj_numeric_digit(&stored, i);
	if (stored.is_negative)
		decimal->units = -decimal->units;
	return true;
}

static inline AjDecimal
get_decimal(const AjColumn *state, uint32 row)
{
	return (AjDecimal){get_sum(state, row),
					   (int) state[AJ_SUM_PLACES].values[row],
					   (int) state[AJ_SUM_SCALE].values[row]};
}

/* The number must have no negative places. */
static Datum
decimal_to_numeric(AjDecimal decimal)
{
	Datum value = integer_to_numeric(decimal.units);

	if (decimal.places > 0)
		value = DirectFunctionCall2(
			numeric_mul, value,
			NumericGetDatum(int64_div_fast_to_numeric(1, AJ_DECIMALS_PER_DIGIT *
															 decimal.places)));
	return DirectFunctionCall2(numeric_round, value,
							   Int32GetDatum(decimal.scale));
}

static inline bool
extend_places(AjDecimal *decimal, int places)
{
	for (; decimal->places < places; decimal->places++)
	{
		if (__builtin_mul_overflow(decimal->units, AJ_NUMERIC_BASE,
								   &decimal->units))
			return false;
	}
	return true;
}

/* False, with the state unchanged, if the sum would not fit. */
static inline bool
add_decimal(AjColumn *state, uint32 group, AjDecimal term, uint64 weight)
{
	AjDecimal sum = get_decimal(state, group);

	if (!extend_places(&sum, term.places) ||
		!extend_places(&term, sum.places) ||
		(weight != 1 &&
		 __builtin_mul_overflow(term.units, (int128) weight, &term.units)) ||
		__builtin_add_overflow(sum.units, term.units, &sum.units))
		return false;
	set_sum(state, group, sum.units);
	state[AJ_SUM_PLACES].values[group] = sum.places;
	state[AJ_SUM_SCALE].values[group] = Max(sum.scale, term.scale);
	return true;
}

/* The term may lie in the function's scratch space. */
static void
add_to_rest(AjFunction *function, AjColumn *state, const AjUpdate *update,
			int i, Datum term)
{
	AjColumn *rest = &state[AJ_SUM_REST];
	const uint32 group = update->groups[i];
	MemoryContext caller = MemoryContextSwitchTo(function->scratch);

	CHECK_FOR_INTERRUPTS();
	if (update->weights[i] != 1)
		term = DirectFunctionCall2(numeric_mul, term,
								   integer_to_numeric(update->weights[i]));
	if (!rest->nulls[group])
		term = DirectFunctionCall2(numeric_add, rest->values[group], term);
	aj_state_set_value(rest, group, term, function->type, update->context);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(function->scratch);
}

static void
numeric_sum_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
				const Datum *args)
{
	for (int i = 0; i < update->size; i++)
	{
		const Datum value = args[update->rows[i]];
		AjDecimal term;

		add_count(state, update->groups[i], update->weights[i]);
		if (!read_decimal(value, &term) ||
			!add_decimal(state, update->groups[i], term, update->weights[i]))
			add_to_rest(function, state, update, i, value);
	}
}

static void
numeric_sum_combine(AjFunction *function, AjColumn *state,
					const AjUpdate *update, const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 row = update->rows[i];
		const AjDecimal term = get_decimal(other, row);

		add_count(state, update->groups[i],
				  aj_count_multiply(other[AJ_SUM_COUNT].values[row],
									update->weights[i]));
		if (!add_decimal(state, update->groups[i], term, update->weights[i]))
		{
			MemoryContext caller = MemoryContextSwitchTo(function->scratch);

			add_to_rest(function, state, update, i, decimal_to_numeric(term));
			MemoryContextSwitchTo(caller);
		}
		if (!aj_column_is_null(&other[AJ_SUM_REST], row))
			add_to_rest(function, state, update, i,
						other[AJ_SUM_REST].values[row]);
	}
}

static NullableDatum
numeric_sum_finish(const AjFunction *function, const AjColumn *state,
				   uint32 group)
{
	const int64 count = aj_finish_bigint(state[AJ_SUM_COUNT].values[group]);
	Datum sum;

	if (count == 0)
		return AJ_NULL_RESULT;
	sum = decimal_to_numeric(get_decimal(state, group));
	if (!state[AJ_SUM_REST].nulls[group])
		sum = DirectFunctionCall2(numeric_add, sum,
								  state[AJ_SUM_REST].values[group]);
	return (NullableDatum){sum, false};
}

static NullableDatum
numeric_average_finish(const AjFunction *function, const AjColumn *state,
					   uint32 group)
{
	return average(numeric_sum_finish(function, state, group), state, group);
}

const AjFunctionMethods aj_integer_sum = {
	.nwords = AJ_SUM_PLACES,
	.add = integer_add,
	.combine = integer_combine,
	.finish = integer_finish,
};

const AjFunctionMethods aj_integer_average = {
	.nwords = AJ_SUM_PLACES,
	.add = integer_add,
	.combine = integer_combine,
	.finish = integer_average_finish,
};

const AjFunctionMethods aj_numeric_sum = {
	.nwords = AJ_SUM_REST,
	.has_value = true,
	.add = numeric_sum_add,
	.combine = numeric_sum_combine,
	.finish = numeric_sum_finish,
};

const AjFunctionMethods aj_numeric_average = {
	.nwords = AJ_SUM_REST,
	.has_value = true,
	.add = numeric_sum_add,
	.combine = numeric_sum_combine,
	.finish = numeric_average_finish,
};
