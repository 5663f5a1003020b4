/*-------------------------------------------------------------------------
 *
 * inexact.c
 *	  Sums and averages of floats, in double precision.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/float.h"

#include "aggregate/function.h"

/*
 * The columns of a state.  Stock's average also adds up squared deviations, and
 * fails if those overflow, so an average keeps the range of its values.
 */
typedef enum AjFloatColumn
{
	AJ_FLOAT_COUNT,
	AJ_FLOAT_SUM,
	AJ_FLOAT_OVERFLOWED,
	AJ_FLOAT_LEAST,
	AJ_FLOAT_GREATEST,
	AJ_FLOAT_COLUMNS
} AjFloatColumn;

static inline bool
averages(const AjFunction *function)
{
	return function->methods == &aj_float_average;
}

static inline float8
get_float(const AjColumn *state, AjFloatColumn column, uint32 row)
{
	return DatumGetFloat8(state[column].values[row]);
}

/* Must come before the values are counted. */
static inline void
widen_range(AjColumn *state, uint32 group, float8 least, float8 greatest)
{
	const bool first = state[AJ_FLOAT_COUNT].values[group] == 0;

	if (first || least < get_float(state, AJ_FLOAT_LEAST, group))
		state[AJ_FLOAT_LEAST].values[group] = Float8GetDatum(least);
	if (first || greatest > get_float(state, AJ_FLOAT_GREATEST, group))
		state[AJ_FLOAT_GREATEST].values[group] = Float8GetDatum(greatest);
}

/* The first term is not added to zero, which would change the sign of -0. */
static inline void
add_term(AjColumn *state, uint32 group, float8 term, uint64 count,
		 uint64 weight)
{
	Datum *total = &state[AJ_FLOAT_COUNT].values[group];
	const float8 before =
		*total == 0 ? -0.0 : get_float(state, AJ_FLOAT_SUM, group);
	const float8 sum = before + term * (float8) weight;

	if (unlikely(isinf(sum)) && !isinf(before) && !isinf(term))
		state[AJ_FLOAT_OVERFLOWED].values[group] = true;
	state[AJ_FLOAT_SUM].values[group] = Float8GetDatum(sum);
	*total = aj_count_add(*total, aj_count_multiply(count, weight));
}

/* Where the terms come in stock's order, rounding as it does gives its very sum of reals. */
static inline void
round_sum(AjColumn *state, uint32 group)
{
	const float8 sum = get_float(state, AJ_FLOAT_SUM, group);

	state[AJ_FLOAT_OVERFLOWED].values[group] |=
		isinf((float4) sum) && !isinf(sum);
	state[AJ_FLOAT_SUM].values[group] = Float8GetDatum((float4) sum);
}

static void
float_add(AjFunction *function, AjColumn *state, const AjUpdate *update,
		  const Datum *args)
{
	const bool is_single = function->type.length == sizeof(float4);
	const bool keeps_range = averages(function);
	const bool rounds = is_single && !keeps_range && function->keeps_order;

	for (int i = 0; i < update->size; i++)
	{
		const Datum arg = args[update->rows[i]];
		const float8 value =
			is_single ? DatumGetFloat4(arg) : DatumGetFloat8(arg);

		if (keeps_range)
			widen_range(state, update->groups[i], value, value);
		add_term(state, update->groups[i], value, 1, update->weights[i]);
		if (rounds)
			round_sum(state, update->groups[i]);
	}
}

static void
float_combine(AjFunction *function, AjColumn *state, const AjUpdate *update,
			  const AjColumn *other)
{
	for (int i = 0; i < update->size; i++)
	{
		const uint32 group = update->groups[i];
		const uint32 row = update->rows[i];
		const uint64 count = other[AJ_FLOAT_COUNT].values[row];

		if (count == 0)
			continue;
		if (averages(function))
			widen_range(state, group, get_float(other, AJ_FLOAT_LEAST, row),
						get_float(other, AJ_FLOAT_GREATEST, row));
		add_term(state, group, get_float(other, AJ_FLOAT_SUM, row), count,
				 update->weights[i]);
		state[AJ_FLOAT_OVERFLOWED].values[group] |=
			other[AJ_FLOAT_OVERFLOWED].values[row];
	}
}

static NullableDatum
float_finish(const AjFunction *function, const AjColumn *state, uint32 group)
{
	const int64 count = aj_finish_bigint(state[AJ_FLOAT_COUNT].values[group]);
	const float8 sum = get_float(state, AJ_FLOAT_SUM, group);

	if (count == 0)
		return AJ_NULL_RESULT;
	if (state[AJ_FLOAT_OVERFLOWED].values[group])
		float_overflow_error();
	if (averages(function))
	{
		float8 range = get_float(state, AJ_FLOAT_GREATEST, group) -
					   get_float(state, AJ_FLOAT_LEAST, group);

		if (isfinite(sum) && isinf(range * range))
			float_overflow_error();
		return (NullableDatum){Float8GetDatum((sum + 0.0) / (float8) count),
							   false};
	}
	if (function->type.length == sizeof(float8))
		return (NullableDatum){Float8GetDatum(sum), false};
	if (isinf((float4) sum) && !isinf(sum))
		float_overflow_error();
	return (NullableDatum){Float4GetDatum((float4) sum), false};
}

const AjFunctionMethods aj_float_sum = {
	.nwords = AJ_FLOAT_LEAST,
	.add = float_add,
	.combine = float_combine,
	.finish = float_finish,
};

const AjFunctionMethods aj_float_average = {
	.nwords = AJ_FLOAT_COLUMNS,
	.add = float_add,
	.combine = float_combine,
	.finish = float_finish,
};
