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
	AJ_SUM_SCALE,
	AJ_SUM_REST
} AjSumColumn;

/* As many digits as 127 bits always hold. */
#define AJ_MAX_DIGITS 9

/* With no more groups than this, a batch is added up apart and then given to each. */
#define AJ_FEW_GROUPS 64
#define AJ_LANES 4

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
	const bool has_runs = aj_has_long_runs(update->groups, update->size);

	for (int i = 0; i < update->size;)
	{
		const uint32 group = update->groups[i];
		uint128 sum = get_sum(state, group);
		uint64 count = 0;

		do
		{
			sum += (uint128) (int64) args[update->rows[i]] * update->weights[i];
			count = aj_count_add(count, update->weights[i]);
		} while (++i < update->size && has_runs && update->groups[i] == group);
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

static inline bool
extend_scale(AjDecimal *decimal, int scale)
{
	while (decimal->scale < scale)
	{
		const int step = Min(scale - decimal->scale, AJ_MAX_SMALL_SCALE);

		if (__builtin_mul_overflow(decimal->units, aj_powers_of_ten[step],
								   &decimal->units))
			return false;
		decimal->scale += step;
	}
	return true;
}

/* False if the value has no such form. */
static inline bool
read_decimal(Datum value, AjDecimal *decimal)
{
	AjStoredNumeric stored;

	if (!aj_numeric_open(value, &stored) || stored.ndigits > AJ_MAX_DIGITS)
		return false;
	*decimal = (AjDecimal){0, AJ_DECIMALS_PER_DIGIT * stored.places};
	for (int i = 0; i < stored.ndigits; i++)
		decimal->units =
			decimal->units * AJ_NUMERIC_BASE + aj_numeric_digit(&stored, i);
	if (stored.is_negative)
		decimal->units = -decimal->units;

	/* The decimals beyond the scale are zero. */
	for (; decimal->scale > stored.scale; decimal->scale--)
		decimal->units /= 10;
	return extend_scale(decimal, stored.scale);
}

static inline AjDecimal
get_decimal(const AjColumn *state, uint32 row)
{
	return (AjDecimal){get_sum(state, row),
					   (int) state[AJ_SUM_SCALE].values[row]};
}

static Datum
decimal_to_numeric(AjDecimal decimal)
{
	if (decimal.units == (int64) decimal.units &&
		decimal.scale <= AJ_MAX_SMALL_SCALE)
		return aj_decimal_write((int64) decimal.units, decimal.scale,
								palloc(AJ_SMALL_NUMERIC_BYTES));
	return DirectFunctionCall2(
		numeric_mul, integer_to_numeric(decimal.units),
		NumericGetDatum(int64_div_fast_to_numeric(1, decimal.scale)));
}

/* False, with the state unchanged, if the sum would not fit. */
static inline bool
add_decimal(AjColumn *state, uint32 group, AjDecimal term, uint64 weight)
{
	AjDecimal sum = get_decimal(state, group);

	if (!extend_scale(&sum, term.scale) || !extend_scale(&term, sum.scale) ||
		(weight != 1 &&
		 __builtin_mul_overflow(term.units, (int128) weight, &term.units)) ||
		__builtin_add_overflow(sum.units, term.units, &sum.units))
		return false;
	set_sum(state, group, sum.units);
	state[AJ_SUM_SCALE].values[group] = sum.scale;
	return true;
}

/* The term may lie in the function's scratch space. */
static void
add_to_rest(AjFunction *function, AjColumn *state, uint32 group, Datum term,
			uint64 weight, MemoryContext context)
{
	AjColumn *rest = &state[AJ_SUM_REST];
	MemoryContext caller = MemoryContextSwitchTo(function->scratch);

	CHECK_FOR_INTERRUPTS();
	if (weight != 1)
		term =
			DirectFunctionCall2(numeric_mul, term, integer_to_numeric(weight));
	if (!rest->nulls[group])
		term = DirectFunctionCall2(numeric_add, rest->values[group], term);
	aj_state_set_value(rest, group, term, function->type, context);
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
			add_to_rest(function, state, update->groups[i], value,
						update->weights[i], update->context);
	}
}

static inline void
add_term(AjFunction *function, AjColumn *state, uint32 group, AjDecimal term,
		 uint64 weight, MemoryContext context)
{
	MemoryContext caller;

	if (likely(add_decimal(state, group, term, weight)))
		return;
	caller = MemoryContextSwitchTo(function->scratch);
	add_to_rest(function, state, group, decimal_to_numeric(term), weight,
				context);
	MemoryContextSwitchTo(caller);
}

/* Do the terms have one scale and no weights, and is any sum of them sure to fit in a word? */
static bool
are_plain_terms(const AjUpdate *update, const AjVector *args)
{
	uint64 bits = 0;

	for (int i = 0; i < update->size; i++)
		bits |= update->weights[i];
	return bits == 1 && args->scale != AJ_MIXED_SCALES &&
		   args->most <= PG_INT64_MAX / AJ_MAX_BATCH_SIZE;
}

/*
 * Returns false unless the groups are few.  Each has several sums, so that the additions for
 * neighbouring tuples do not wait for one another.
 */
static bool
add_to_few_groups(AjFunction *function, AjColumn *state, const AjUpdate *update,
				  const AjVector v)
{
	int64 sums[AJ_FEW_GROUPS][AJ_LANES];
	int64 counts[AJ_FEW_GROUPS][AJ_LANES];
	const uint32 *groups = update->groups;
	uint32 bits = 0;

	for (int i = 0; i < v.size; i++)
		bits |= groups[i];
	if (bits >= AJ_FEW_GROUPS || v.size < AJ_LANES * (bits + 1))
		return false;
	memset(sums, 0, sizeof(*sums) * (bits + 1));
	memset(counts, 0, sizeof(*counts) * (bits + 1));
	for (Size i = 0; i < v.size; i++)
	{
		const int64 is_there = !v.nulls[i];

		sums[groups[i]][i % AJ_LANES] += v.units[i] & -is_there;
		counts[groups[i]][i % AJ_LANES] += is_there;
	}
	for (uint32 group = 0; group <= bits; group++)
	{
		for (int lane = 1; lane < AJ_LANES; lane++)
		{
			sums[group][0] += sums[group][lane];
			counts[group][0] += counts[group][lane];
		}
		if (counts[group][0] == 0)
			continue;
		add_count(state, group, counts[group][0]);
		add_term(function, state, group, (AjDecimal){sums[group][0], v.scale},
				 1, update->context);
	}
	return true;
}

/* Adds a plain term, unless its group's sum has another scale or is about to overflow. */
static inline bool
add_plain_term(AjColumn *state, uint32 group, int64 units, int scale)
{
	const Datum count = state[AJ_SUM_COUNT].values[group];
	int128 sum;

	if (((count != 0) & (state[AJ_SUM_SCALE].values[group] != scale)) |
		(count == AJ_TOO_MANY) |
		__builtin_add_overflow(get_sum(state, group), units, &sum))
		return false;
	state[AJ_SUM_COUNT].values[group] = count + 1;
	state[AJ_SUM_SCALE].values[group] = scale;
	set_sum(state, group, sum);
	return true;
}

static void
numeric_sum_add_vector(AjFunction *function, AjColumn *state,
					   const AjUpdate *update, const AjVector *args)
{
	const AjVector v = *args;
	const uint32 *groups = update->groups;
	const bool are_plain = are_plain_terms(update, args);
	AjColumn words[AJ_SUM_REST];

	if (are_plain && add_to_few_groups(function, state, update, v))
		return;
	memcpy(words, state, sizeof(words));
	for (int i = 0; i < v.size; i++)
	{
		if (v.nulls[i] ||
			(are_plain &&
			 likely(add_plain_term(words, groups[i], v.units[i], v.scale))))
			continue;
		add_count(state, groups[i], update->weights[i]);
		add_term(function, state, groups[i],
				 (AjDecimal){v.units[i], v.scales[i]}, update->weights[i],
				 update->context);
	}
}

static void
numeric_sum_add_quotients(AjFunction *function, AjColumn *state,
						  const AjUpdate *update, const AjVector *a,
						  const AjVector *b)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		MemoryContext caller;
		AjDecimal term;

		if (a->nulls[i] || b->nulls[i])
			continue;
		add_count(state, group, update->weights[i]);
		if (aj_decimal_divide(a->units[i], a->scales[i], b->units[i],
							  b->scales[i], &term))
		{
			add_term(function, state, group, term, update->weights[i],
					 update->context);
			continue;
		}
		caller = MemoryContextSwitchTo(function->scratch);
		add_to_rest(
			function, state, group,
			DirectFunctionCall2(
				numeric_div,
				decimal_to_numeric((AjDecimal){a->units[i], a->scales[i]}),
				decimal_to_numeric((AjDecimal){b->units[i], b->scales[i]})),
			update->weights[i], update->context);
		MemoryContextSwitchTo(caller);
	}
}

static void
numeric_sum_combine(AjFunction *function, AjColumn *state,
					const AjUpdate *update, const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const uint32 row = update->rows[i];

		add_count(state, group,
				  aj_count_multiply(other[AJ_SUM_COUNT].values[row],
									update->weights[i]));
		add_term(function, state, group, get_decimal(other, row),
				 update->weights[i], update->context);
		if (!aj_column_is_null(&other[AJ_SUM_REST], row))
			add_to_rest(function, state, group, other[AJ_SUM_REST].values[row],
						update->weights[i], update->context);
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
	.nwords = AJ_SUM_SCALE,
	.is_exact = true,
	.add = integer_add,
	.combine = integer_combine,
	.finish = integer_finish,
};

const AjFunctionMethods aj_integer_average = {
	.nwords = AJ_SUM_SCALE,
	.is_exact = true,
	.add = integer_add,
	.combine = integer_combine,
	.finish = integer_average_finish,
};

const AjFunctionMethods aj_numeric_sum = {
	.nwords = AJ_SUM_REST,
	.has_value = true,
	.is_exact = true,
	.add = numeric_sum_add,
	.add_vector = numeric_sum_add_vector,
	.add_quotients = numeric_sum_add_quotients,
	.combine = numeric_sum_combine,
	.finish = numeric_sum_finish,
};

const AjFunctionMethods aj_numeric_average = {
	.nwords = AJ_SUM_REST,
	.has_value = true,
	.is_exact = true,
	.add = numeric_sum_add,
	.add_vector = numeric_sum_add_vector,
	.add_quotients = numeric_sum_add_quotients,
	.combine = numeric_sum_combine,
	.finish = numeric_average_finish,
};
